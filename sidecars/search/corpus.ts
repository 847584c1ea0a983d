// One text column of one leaf, as the snapshot sees it: its indexes, its words, and the statistics of BM25.
import { LRUCache } from 'lru-cache';
import { at } from '../../kernels/value.js';
import { leavingRows, type OpenPart, removalsOf } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { within, without } from '../../mirror/removal.js';
import type { Answers } from './answers.js';
import { Bm25 } from './bm25.js';
import type { CommonWords } from './common.js';
import type { Errands } from './errands.js';
import { FUZZY, isLiteral, type Term, WILDCARD } from './program.js';
import { type IndexTables, isAmong, isLike } from './tables.js';

/** A term that stands for more words than this is scored as one word. */
export const MOST_EXPANSIONS = 512;
/** A word that more of a segment's rows have is frequent. The counts of so many of those are kept at hand. */
const FREQUENT_ROWS = 768;
const MOST_FREQUENT_WORDS = 8192;
const ENTRY_BYTES = 48;

/** The index of a part, or else of live rows. */
export interface Segment extends IndexTables {
  readonly part: OpenPart | undefined;
  /** It has no more. */
  readonly rows: number;
  readonly common?: CommonWords & { readonly table: string };
}

/** What a term stands for. A word is a phrase of one. */
export type Expansion =
  | { readonly kind: 'phrases'; readonly phrases: readonly (readonly string[])[] }
  /** A condition on `word` for each segment. */
  | { readonly kind: 'broad'; readonly conditions: readonly string[] };

type Counts = ReadonlyMap<string, number>;

/** By the SQL, which names only tables that never change. */
const facts: LRUCache<string, Counts> = new LRUCache({
  maxSize: 2 ** 26,
  sizeCalculation: (counts: Counts, sql: string): number => counts.size * ENTRY_BYTES + sql.length,
  max: 20_000,
  // Bounds how long the words of a deleted row can linger in memory.
  ttl: 10 * 60_000,
  ttlAutopurge: true,
});

export function visible(table: string, { part }: Pick<Segment, 'part'>): string {
  return without(table, part ? removalsOf(part) : []);
}

export function hasRemovals({ part }: Segment): boolean {
  return part !== undefined && removalsOf(part).length > 0;
}

/** The rows of one of the segment's tables that the snapshot no longer sees. */
function goneFrom(table: string, { part }: Segment): readonly string[] {
  if (!part) return [];
  const leaving = leavingRows({ ...part, stored: { from: table, values: [] } });
  return [...part.lost.map((test) => within(table, test)), ...leaving.map(({ from }) => from)];
}

export class Corpus {
  /** For each segment. A word that it lacks has 0 once it has been counted. */
  private readonly counts: readonly Map<string, number>[];
  private readonly expansions: Map<string, Expansion> = new Map();

  constructor(
    readonly segments: readonly Segment[],
    /** Without scores, counts only guide the plan, and may include removed rows. */
    readonly scored: boolean,
    private readonly errands: Errands | undefined,
    private readonly answers: Answers,
  ) {
    this.counts = segments.map(() => new Map());
  }

  /** Undefined if the search is not scored. */
  async bm25(): Promise<Bm25 | undefined> {
    if (!this.scored) return undefined;
    const sums: Counts[] = [];
    for (const segment of this.segments) {
      const gone = goneFrom(segment.documents, segment).map((rows) => ` UNION ALL SELECT -1, -length FROM ${rows}`);
      const items = "unnest(['documents', 'words']), unnest([sum(documents), sum(length)])";
      sums.push(await this.fact(`SELECT ${items} FROM (FROM ${segment.totals}${gone.join('')})`));
    }
    const sumOf = (name: string): number => total(sums.map((each) => each.get(name) ?? 0));
    return new Bm25(sumOf('documents'), sumOf('words'));
  }

  /** Those of the words that are frequent in some segment. */
  async frequentAmong(words: readonly string[]): Promise<ReadonlySet<string>> {
    const known: Counts[] = [];
    for (const segment of this.segments) known.push(await this.frequent(segment));
    return new Set(words.filter((word) => known.some((counts) => counts.has(word))));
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
      const frequent = this.scored && hasRemovals(segment) ? undefined : await this.frequent(segment);
      const isAtHand = frequent && wanted.every((word) => frequent.has(word));
      const found = isAtHand ? frequent : await this.fact(this.counting(segment, isAmong(wanted)));
      for (const word of wanted) counts.set(word, found.get(word) ?? 0);
    }
  }

  /** How many rows have the word, in one segment or in all. */
  having(word: string, segment?: number): number {
    const counts = segment === undefined ? this.counts : [at(this.counts, segment)];
    return total(counts.map((each) => each.get(word) ?? 0));
  }

  async rowsIn(table: string): Promise<number> {
    return (await this.fact(`SELECT 'rows', count(*) FROM ${table}`)).get('rows') ?? 0;
  }

  async expand(term: Term): Promise<Expansion> {
    if (isLiteral(term)) return { kind: 'phrases', phrases: [term.text.split(' ')] };
    const expansion = this.expansions.get(term.form + term.text) ?? (await this.wordsOf(term));
    this.expansions.set(term.form + term.text, expansion);
    return expansion;
  }

  private async wordsOf(term: Term): Promise<Expansion> {
    const conditions: string[] = [];
    const found: Counts[] = [];
    for (const segment of this.segments) {
      const condition = await this.conditionFor(term, segment);
      conditions.push(condition);
      found.push(await this.fact(`${this.counting(segment, condition)} LIMIT ${MOST_EXPANSIONS + 1}`));
    }
    const words = [...new Set(found.flatMap((counts) => [...counts.keys()]))].sort();
    if (words.length > MOST_EXPANSIONS) return { kind: 'broad', conditions };
    for (const [index, counts] of this.counts.entries()) {
      for (const word of words) counts.set(word, at(found, index).get(word) ?? 0);
    }
    return { kind: 'phrases', phrases: words.map((word) => [word]) };
  }

  /** Regular expressions and edits are PostgreSQL's to judge. */
  private async conditionFor(term: Term, { dictionary }: Segment): Promise<string> {
    const { form, text } = term;
    if (form === WILDCARD) return isLike(text);
    const near = form === FUZZY ? `WHERE abs(length(word) - ${[...text].length - 1}) <= ${Number(text[0])}` : '';
    return `word IN (FROM ${await this.answers.accepted(term, `FROM ${dictionary} ${near}`)})`;
  }

  private async frequent({ rows, dictionary }: Segment): Promise<Counts> {
    if (rows <= FREQUENT_ROWS) return new Map();
    return this.fact(`SELECT word, documents FROM ${dictionary} WHERE documents > ${FREQUENT_ROWS}
      ORDER BY documents DESC LIMIT ${MOST_FREQUENT_WORDS}`);
  }

  private counting(segment: Segment, words: string): string {
    const stored = `SELECT word, documents FROM ${segment.dictionary} WHERE ${words}`;
    const removed = this.scored ? goneFrom(`(FROM ${segment.postings} WHERE ${words})`, segment) : [];
    const gone = removed.map((rows) => ` UNION ALL SELECT word, -1 FROM ${rows}`);
    if (gone.length === 0) return stored;
    return `SELECT word, sum(documents) FROM (${stored}${gone.join('')}) GROUP BY word HAVING sum(documents) > 0`;
  }

  /** `sql` gives names and numbers. Without errands, only what is known already is found. */
  private async fact(sql: string): Promise<Counts> {
    const known = facts.get(sql);
    if (known || !this.errands) return known ?? new Map();
    const counts = new Map((await this.errands.query(sql)).map(([name, count]) => [String(name), Number(count)]));
    facts.set(sql, counts);
    return counts;
  }
}
