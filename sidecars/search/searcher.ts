// Turns a program into the hits of each segment of one leaf.
import { quote } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import { type Bm25, double } from './bm25.js';
import { frequencyColumn, lengthColumn } from './common.js';
import { type Corpus, type Segment, visible } from './corpus.js';
import { type Hits, intersection, listed, NO_SCORE, summed, union } from './hits.js';
import { type Clause, isLiteral, type Term, termsIn } from './program.js';
import { isAmong } from './tables.js';

/** For each segment; undefined where no row matches. */
export type Found = readonly (Hits | undefined)[];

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

/** The hits of one term in the segments of its field. */
class TermSearch {
  constructor(
    private readonly weight: number,
    private readonly corpus: Corpus,
    private readonly bm25: Bm25 | undefined,
  ) {}

  /** The corpus has counted their words. */
  phrases(phrases: readonly (readonly string[])[]): Found {
    const { corpus } = this;
    return corpus.segments.map((segment, index) => {
      const most = (phrase: readonly string[]): number => Math.min(...phrase.map((word) => corpus.having(word, index)));
      const hits: Hits[] = [];
      const words: string[] = [];
      for (const phrase of phrases.filter((each) => most(each) > 0)) {
        const whole = phrase.length > 1 ? this.phrase(segment, phrase) : this.common(segment, at(phrase, 0));
        if (whole) hits.push({ ...whole, most: most(phrase) });
        else words.push(...phrase);
      }
      if (words.length > 0) hits.push(listed(this.words(segment, words), total(words.map((word) => most([word])))));
      return union(hits);
    });
  }

  async asOneWord(conditions: readonly string[]): Promise<Found> {
    const { corpus, bm25 } = this;
    const items = 'place, min(address) AS address, sum(frequency) AS frequency, min(length) AS length';
    const merged = corpus.segments.map(
      ({ postings }, index) => `(SELECT ${items} FROM ${postings} WHERE ${at(conditions, index)} GROUP BY place)`,
    );
    const counts: number[] = [];
    for (const [index, segment] of corpus.segments.entries()) {
      counts.push(bm25 ? await corpus.rowsIn(visible(at(merged, index), segment)) : Infinity);
    }
    const factor = double(bm25?.factor(this.weight, [total(counts)]) ?? 0);
    return merged.map((rows, index) => listed(this.select(factor, rows), at(counts, index)));
  }

  private factor(phrase: readonly string[]): string {
    const having = phrase.map((word) => this.corpus.having(word));
    return double(this.bm25?.factor(this.weight, having) ?? 0);
  }

  private select(factor: string, from: string): string {
    return `SELECT place, address, ${this.bm25?.sql(factor, 'frequency', 'length') ?? NO_SCORE} AS score FROM ${from}`;
  }

  private phrase({ postings }: Segment, phrase: readonly string[]): Hits {
    return listed(this.select(this.factor(phrase), `${occurrences(postings, phrase)} WHERE frequency > 0`), Infinity);
  }

  private common({ common }: Segment, word: string): Hits | undefined {
    if (!common?.words.includes(word)) return undefined;
    const frequency = frequencyColumn(common.field, common.words.indexOf(word));
    const score = this.bm25?.sql(this.factor([word]), frequency, lengthColumn(common.field)) ?? NO_SCORE;
    return { kind: 'counted', table: common.table, frequency, score, most: Infinity };
  }

  private words({ postings }: Segment, words: readonly string[]): string {
    if (words.length === 1) return this.select(this.factor(words), `${postings} WHERE ${isAmong(words)}`);
    const factors = words.map((word) => `(${quote(word)}, ${this.factor([word])})`);
    const from = `${postings} JOIN (VALUES ${factors.join(', ')}) factors (word, factor) USING (word)`;
    return summed([this.select('factor', `${from} WHERE ${isAmong(words)}`)]);
  }
}

/** Each of `fields` has the same parts in the same order. */
export async function findHits(fields: readonly Corpus[], root: Clause): Promise<Found> {
  const scorers: (Bm25 | undefined)[] = [];
  for (const [field, corpus] of fields.entries()) {
    const literals = termsIn(root).filter((term) => term.field === field && isLiteral(term));
    await corpus.count(literals.flatMap(({ text }) => text.split(' ')));
    scorers.push(await corpus.bm25());
  }

  const findTerm = async (term: Term): Promise<Found> => {
    const corpus = at(fields, term.field);
    const search = new TermSearch(term.weight, corpus, scorers[term.field]);
    const expansion = await corpus.expand(term);
    return expansion.kind === 'broad' ? search.asOneWord(expansion.conditions) : search.phrases(expansion.phrases);
  };
  const findEach = async (clauses: readonly Clause[]): Promise<readonly Found[]> => {
    const found: Found[] = [];
    for (const clause of clauses) found.push(await find(clause));
    return found;
  };
  const find = async (clause: Clause): Promise<Found> => {
    if (clause.kind === 'term') return findTerm(clause);
    const [wanted, unwanted] = [await findEach(clause.wanted), await findEach(clause.unwanted)];
    return at(fields, 0).segments.map((_, segment) => {
      const here = (all: readonly Found[]): readonly Hits[] => all.flatMap((found) => found[segment] ?? []);
      if (clause.kind === 'any') return union(here(wanted));
      return here(wanted).length < wanted.length ? undefined : intersection(here(wanted), here(unwanted));
    });
  };
  return find(root);
}
