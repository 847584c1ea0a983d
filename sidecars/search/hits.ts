// The SQL for the rows of one leaf that match a program, with their BM25 scores.
import { quote } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import { without } from '../../mirror/removal.js';
import type { Host } from '../../translate/emit/scope.js';
import { countOf, frequenciesIn, isAmong, type Segment, totalsIn, wordsFor } from './corpus.js';
import { type Clause, PHRASE, type Term, termsIn, WORD } from './program.js';

const K1 = 1.2;
const B = 0.75;
/** A term that stands for more words than this is scored as one word. */
const MOST_EXPANSIONS = 512;
/** Adding and subtracting it rounds to a multiple of 2^-40. Sums of those are exact, and so the same in any order. */
const GRID = '6144::DOUBLE';

/** A SELECT of `place`, `address` and `score`, one for each row. It may include rows that the snapshot does not see. */
export interface Hits {
  readonly sql: string;
  /** No fewer than the visible ones. */
  readonly most: number;
}

/** For each segment; undefined where no row matches. */
type Found = readonly (Hits | undefined)[];

function double(value: number): string {
  return `${value.toExponential()}::DOUBLE`;
}

export function visible(table: string, { part }: Pick<Segment, 'part'>): string {
  return without(table, part ? [...part.leaving, ...part.lost] : []);
}

function summed(selects: readonly string[]): string {
  return `SELECT place, min(address) AS address, sum(score) AS score
    FROM (${selects.join(' UNION ALL ')}) GROUP BY place`;
}

function union(options: readonly Hits[]): Hits | undefined {
  if (options.length <= 1) return options[0];
  return { sql: summed(options.map(({ sql }) => sql)), most: total(options.map(({ most }) => most)) };
}

/** DuckDB builds its hash table from a join's right side, and then skips in the left. So the rarest come last. */
function intersection(wanted: readonly Hits[], unwanted: readonly Hits[]): Hits {
  const sorted = wanted.toSorted((a, b) => b.most - a.most);
  const tables = sorted.map(({ sql }, index) =>
    index === 0 ? `(${sql}) w0` : `JOIN (${sql}) w${index} USING (place)`,
  );
  const exclusions = unwanted.map(({ sql }, index) => `ANTI JOIN (${sql}) x${index} USING (place)`);
  const score = sorted.map((_, index) => `w${index}.score`).join(' + ');
  return {
    sql: `SELECT place, w0.address, ${score} AS score FROM ${[...tables, ...exclusions].join(' ')}`,
    most: at(sorted, sorted.length - 1).most,
  };
}

/** Gives `place`, `address`, `length`, and the phrase's `frequency`. */
function occurrences(postings: string, words: readonly string[]): string {
  const tables = words.map((word, index) => {
    const table = `(FROM ${postings} WHERE ${isAmong([word])}) p${index}`;
    return index === 0 ? table : `JOIN ${table} USING (place)`;
  });
  const positions = (index: number): string => `CAST(string_split(p${index}.positions, ' ') AS INTEGER[])`;
  const follows = words.slice(1).map((_, index) => `list_contains(${positions(index + 1)}, start + ${index + 1})`);
  const starts = `list_filter(${positions(0)}, lambda start: ${follows.join(' AND ')})`;
  return `(SELECT place, p0.address, p0.length, len(${starts}) AS frequency FROM ${tables.join(' ')})`;
}

function isLiteral({ form }: Term): boolean {
  return form === WORD || form === PHRASE;
}

export class Searcher {
  constructor(
    private readonly host: Host,
    /** For each field, the same parts in the same order. */
    private readonly fields: readonly (readonly Segment[])[],
    private readonly root: Clause,
    private readonly scores: boolean,
  ) {}

  find(clause: Clause = this.root): Found {
    if (clause.kind === 'term') return this.term(clause, at(this.fields, clause.field));
    if (clause.kind === 'not') throw new RangeError('NOT stands alone in a search program');
    const wanted = clause.operands.flatMap((each) => (each.kind === 'not' ? [] : [this.find(each)]));
    const unwanted = clause.operands.flatMap((each) => (each.kind === 'not' ? [this.find(each.operand)] : []));
    return at(this.fields, 0).map((_, segment) => {
      const here = (all: readonly Found[]): readonly Hits[] => all.flatMap((found) => found[segment] ?? []);
      if (clause.kind === 'any') return union(here(wanted));
      return here(wanted).length < wanted.length ? undefined : intersection(here(wanted), here(unwanted));
    });
  }

  /** Without scores, counts only guide the plan, and may include removed rows. */
  private frequencies(segment: Segment, words: string, most?: number): ReadonlyMap<string, number> {
    return frequenciesIn(this.host, this.scores ? segment : { ...segment, part: undefined }, words, most);
  }

  private term(term: Term, segments: readonly Segment[]): Found {
    if (term === this.root && term.form === WORD && !this.scores) {
      const select = ({ postings }: Segment): string =>
        `SELECT place, address, 0 AS score FROM ${postings} WHERE ${isAmong([term.text])}`;
      return segments.map((segment) => ({ sql: select(segment), most: Infinity }));
    }
    if (isLiteral(term)) {
      // One statement counts all the words that the program spells out.
      const literals = termsIn(this.root).filter((each) => each.field === term.field && isLiteral(each));
      const words = isAmong([...new Set(literals.flatMap(({ text }) => text.split(' ')))]);
      return this.counted(
        term,
        segments,
        segments.map((segment) => this.frequencies(segment, words)),
      );
    }
    const conditions = segments.map((segment) => wordsFor(this.host, term, segment));
    const counts = segments.map((each, index) => this.frequencies(each, at(conditions, index), MOST_EXPANSIONS + 1));
    const isBroad = new Set(counts.flatMap((each) => [...each.keys()])).size > MOST_EXPANSIONS;
    return isBroad ? this.asOneWord(term, segments, conditions) : this.counted(term, segments, counts);
  }

  private counted(term: Term, segments: readonly Segment[], counts: readonly ReadonlyMap<string, number>[]): Found {
    const rarity = (word: string): number => this.rarity(segments, total(counts.map((each) => each.get(word) ?? 0)));
    return segments.map(({ postings }, index) => {
      const here = at(counts, index);
      if (term.form === PHRASE) {
        const phrase = term.text.split(' ');
        const most = Math.min(...phrase.map((word) => here.get(word) ?? 0));
        if (most === 0) return undefined;
        const score = this.score(term, segments, double(total(phrase.map(rarity))));
        return {
          sql: `SELECT place, address, ${score} FROM ${occurrences(postings, phrase)} WHERE frequency > 0`,
          most,
        };
      }
      const present = term.form === WORD ? [term.text].filter((word) => here.has(word)) : [...here.keys()].sort();
      const most = total(present.map((word) => here.get(word) ?? 0));
      if (present.length === 0) return undefined;
      if (present.length === 1) {
        const score = this.score(term, segments, double(rarity(at(present, 0))));
        return { sql: `SELECT place, address, ${score} FROM ${postings} WHERE ${isAmong(present)}`, most };
      }
      const rarities = present.map((word) => `(${quote(word)}, ${double(rarity(word))})`);
      const select = `SELECT place, address, ${this.score(term, segments, 'rarity')}
        FROM ${postings} JOIN (VALUES ${rarities.join(', ')}) rarities (word, rarity) USING (word)
        WHERE ${isAmong(present)}`;
      return { sql: summed([select]), most };
    });
  }

  private asOneWord(term: Term, segments: readonly Segment[], conditions: readonly string[]): Found {
    const merged = segments.map(
      (
        { postings },
        index,
      ) => `(SELECT place, min(address) AS address, sum(frequency) AS frequency, min(length) AS length
        FROM ${postings} WHERE ${at(conditions, index)} GROUP BY place)`,
    );
    const counts = this.scores
      ? segments.map((segment, index) => countOf(this.host, visible(at(merged, index), segment)))
      : [];
    const score = this.score(term, segments, double(this.rarity(segments, total(counts))));
    return merged.map((rows, index) => ({
      sql: `SELECT place, address, ${score} FROM ${rows}`,
      most: counts[index] ?? Infinity,
    }));
  }

  /** The inverse document frequency, in the form that is never negative. */
  private rarity(segments: readonly Segment[], having: number): number {
    if (!this.scores) return 0;
    return Math.log(1 + (totalsIn(this.host, segments).documents - having + 0.5) / (having + 0.5));
  }

  /** The select item, over `frequency` and `length`. */
  private score({ weight }: Term, segments: readonly Segment[], rarity: string): string {
    if (!this.scores) return '0 AS score';
    const perWord = (K1 * B) / (totalsIn(this.host, segments).averageLength || 1);
    const saturation = `frequency + ${double(K1 * (1 - B))} + ${double(perWord)} * length`;
    return `${double(weight * (K1 + 1))} * ${rarity} * frequency / (${saturation}) + ${GRID} - ${GRID} AS score`;
  }
}
