// One text column of one leaf, as the snapshot sees it: its indexes, its words, and the statistics of BM25.

import { duck, EMPTY, joinSql, type Sql } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { leavingFrom, type OpenPart, removalsOf } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { within, without } from '../../mirror/removal.js';
import type { Answers } from './answers.js';
import { Bm25 } from './bm25.js';
import type { CommonWords } from './common.js';
import { FUZZY, isLiteral, type Term, WILDCARD } from './program.js';
import { type IndexTables, isAmong, isLike } from './tables.js';
import { added, type Counts, type Tallies, type Tally } from './tallies.js';

/** A term that stands for more words than this is scored as one word. */
export const MOST_EXPANSIONS = 512;
/** A word that more of a segment's rows have is frequent. The counts of so many of those are kept at hand. */
const FREQUENT_ROWS = 768;
const MOST_FREQUENT_WORDS = 8192;

/** Its tables have only the words that the search can need. */
interface Excerpt extends Pick<IndexTables, 'postings' | 'dictionary'> {
  readonly kind: 'excerpt';
  /** The `documents` and `words` of all the rows. */
  readonly totals: Counts;
  /** What the dictionary holds. */
  readonly counts: Counts;
}

/** The index of a part, or else of live rows. */
export type Segment = (Excerpt | (IndexTables & { readonly kind: 'whole' })) & {
  readonly part: OpenPart | undefined;
  /** No word is in more. */
  readonly rows: number;
  readonly common?: CommonWords & { readonly table: Sql };
};

/** What a term stands for. A word is a phrase of one. */
export type Expansion =
  | { readonly kind: 'phrases'; readonly phrases: readonly (readonly string[])[] }
  /** A condition on `word` for each segment. */
  | { readonly kind: 'broad'; readonly conditions: readonly Sql[] };

const LENGTHS: Tally = (rows) =>
  duck`SELECT unnest(['documents', 'words']), unnest([count(*), coalesce(sum(length), 0)]) FROM ${rows}`;
const WORDS: Tally = (rows) => duck`SELECT word, count(*) FROM ${rows} GROUP BY word`;

export function visible(table: Sql, { part }: Pick<Segment, 'part'>): Sql {
  return without(table, part ? removalsOf(part) : []);
}

/** The rows of one of the segment's tables that the snapshot no longer sees. */
function goneFrom(table: Sql, { part }: Segment): readonly Sql[] {
  if (!part) return [];
  return [...part.lost.map((test) => within(table, test)), ...leavingFrom(table, part)];
}

export class Corpus {
  /** For each segment. A word that it lacks has 0 once it has been counted. */
  private readonly counts: readonly Map<string, number>[];
  private readonly expansions: Map<string, Expansion> = new Map();

  constructor(
    readonly segments: readonly Segment[],
    /** Without scores, counts only guide the plan, and may include removed rows. */
    readonly scored: boolean,
    readonly tallies: Tallies,
    private readonly answers: Answers,
  ) {
    this.counts = segments.map(() => new Map());
  }

  /** Undefined if the search is not scored. */
  async bm25(): Promise<Bm25 | undefined> {
    if (!this.scored) return undefined;
    const sums: Counts[] = [];
    for (const segment of this.segments) sums.push(await this.totalsOf(segment));
    const sumOf = (name: string): number => total(sums.map((each) => each.get(name) ?? 0));
    return new Bm25(sumOf('documents'), sumOf('words'));
  }

  /** Those of the words that are frequent in some segment. */
  async frequentAmong(words: readonly string[]): Promise<ReadonlySet<string>> {
    const known: Counts[] = [];
    for (const segment of this.segments) known.push(await this.frequent(segment));
    return new Set(words.filter((word) => known.some((counts) => counts.has(word))));
  }

  /** The words that start so have at least this many postings. */
  async leastPostings(prefix: string): Promise<number> {
    let least = 0;
    for (const segment of this.segments) {
      for (const [word, count] of await this.frequent(segment)) if (word.startsWith(prefix)) least += count;
    }
    return least;
  }

  /** No word that is not frequent has more postings. */
  async mostPostings(): Promise<number> {
    let most = 0;
    for (const segment of this.segments) {
      const isListedInFull = (await this.frequent(segment)).size < MOST_FREQUENT_WORDS;
      most += isListedInFull ? Math.min(segment.rows, FREQUENT_ROWS) : segment.rows;
    }
    return most;
  }

  /** Lets `having` answer for the words. */
  async count(words: readonly string[]): Promise<void> {
    for (const [index, segment] of this.segments.entries()) {
      const counts = at(this.counts, index);
      const wanted = [...new Set(words)].filter((word) => !counts.has(word)).sort();
      if (wanted.length === 0) continue;
      const found = await this.countsOf(segment, wanted);
      for (const word of wanted) counts.set(word, found.get(word) ?? 0);
    }
  }

  /** How many rows have the word, in one segment or in all. It has been counted, or a pattern was expanded to it. */
  having(word: string, segment?: number): number {
    const counts = segment === undefined ? this.counts : [at(this.counts, segment)];
    return total(counts.map((each) => each.get(word) ?? 0));
  }

  /** How many rows of each segment have any word of a broad term. */
  async havingAny(conditions: readonly Sql[]): Promise<readonly number[]> {
    const counts: number[] = [];
    for (const [index, segment] of this.segments.entries()) {
      const rows = visible(
        duck`(SELECT place, address FROM ${segment.postings} WHERE ${at(conditions, index)})`,
        segment,
      );
      counts.push((await this.tallies.of(duck`SELECT 'rows', count(DISTINCT place) FROM ${rows}`)).get('rows') ?? 0);
    }
    return counts;
  }

  async expand(term: Term): Promise<Expansion> {
    if (isLiteral(term)) return { kind: 'phrases', phrases: [term.text.split(' ')] };
    const expansion = this.expansions.get(term.form + term.text) ?? (await this.wordsOf(term));
    this.expansions.set(term.form + term.text, expansion);
    return expansion;
  }

  private async totalsOf(segment: Segment): Promise<Counts> {
    if (segment.kind === 'excerpt') return segment.totals;
    const stored = await this.tallies.of(
      duck`SELECT unnest(['documents', 'words']), unnest([documents, length]) FROM ${segment.totals}`,
    );
    return this.lessGone(stored, LENGTHS, segment.documents, segment);
  }

  private async countsOf(segment: Segment, words: readonly string[]): Promise<Counts> {
    if (segment.kind === 'excerpt') return segment.counts;
    const frequent = await this.frequent(segment);
    const stored = words.every((word) => frequent.has(word))
      ? new Map(words.map((word) => [word, frequent.get(word) ?? 0]))
      : await this.tallies.of(duck`SELECT word, documents FROM ${segment.dictionary} WHERE ${isAmong(words)}`);
    const postings = duck`(FROM ${segment.postings} WHERE ${isAmong(words)})`;
    return this.scored && stored.size > 0 ? this.lessGone(stored, WORDS, postings, segment) : stored;
  }

  /** What the generation has lost is counted apart from what the change log removes, since it stays the same for longer. */
  private async lessGone(stored: Counts, tally: Tally, table: Sql, { part }: Segment): Promise<Counts> {
    if (!part) return stored;
    const lost = part.lost.map((test) => tally(within(table, test)));
    const left = lost.length > 0 ? added(stored, await this.tallies.of(joinSql(lost, ' UNION ALL ')), -1) : stored;
    return added(left, await this.tallies.ofLeaving(tally, table, part), -1);
  }

  private async wordsOf(term: Term): Promise<Expansion> {
    const conditions: Sql[] = [];
    const found: Counts[] = [];
    for (const segment of this.segments) {
      const condition = await this.conditionFor(term, segment);
      conditions.push(condition);
      found.push(await this.tallies.of(duck`${this.counting(segment, condition)} LIMIT ${MOST_EXPANSIONS + 1}`));
    }
    const words = [...new Set(found.flatMap((counts) => [...counts.keys()]))].sort();
    if (words.length > MOST_EXPANSIONS) return { kind: 'broad', conditions };
    for (const [index, counts] of this.counts.entries()) {
      for (const word of words) counts.set(word, at(found, index).get(word) ?? 0);
    }
    return { kind: 'phrases', phrases: words.map((word) => [word]) };
  }

  /** Regular expressions and edits are PostgreSQL's to judge. */
  private async conditionFor(term: Term, { dictionary }: Segment): Promise<Sql> {
    const { form, text } = term;
    if (form === WILDCARD) return isLike(text);
    const near = form === FUZZY ? duck`WHERE abs(length(word) - ${[...text].length - 1}) <= ${Number(text[0])}` : EMPTY;
    return duck`word IN (FROM ${await this.answers.accepted(term, duck`FROM ${dictionary} ${near}`)})`;
  }

  private async frequent({ rows, dictionary }: Segment): Promise<Counts> {
    if (rows <= FREQUENT_ROWS) return new Map();
    return this.tallies.of(duck`SELECT word, documents FROM ${dictionary} WHERE documents > ${FREQUENT_ROWS}
      ORDER BY documents DESC LIMIT ${MOST_FREQUENT_WORDS}`);
  }

  /** In one statement, so that a LIMIT meets only words that the snapshot sees. */
  private counting(segment: Segment, words: Sql): Sql {
    const stored = duck`SELECT word, documents FROM ${segment.dictionary} WHERE ${words}`;
    const removed = this.scored ? goneFrom(duck`(FROM ${segment.postings} WHERE ${words})`, segment) : [];
    const gone = removed.map((rows) => duck` UNION ALL SELECT word, -1 FROM ${rows}`);
    if (gone.length === 0) return stored;
    return duck`SELECT word, sum(documents) FROM (${stored}${joinSql(gone, '')}) GROUP BY word HAVING sum(documents) > 0`;
  }
}
