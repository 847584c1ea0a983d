// One text column of one leaf, as the snapshot sees it: its indexes, and the statistics of BM25.
import { LRUCache } from 'lru-cache';
import { quote } from '../../kernels/sql.js';
import { at, type Rows } from '../../kernels/value.js';
import { leavingRows, type OpenPart } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { within } from '../../mirror/removal.js';
import type { Lookup } from '../../protocol/calls.js';
import type { Host } from '../../translate/emit/scope.js';
import { BOOL, INT8, STRING } from '../../translate/types.js';
import { type Analyzer, FUZZY, type Term, WILDCARD } from './program.js';
import { dictionaryOf, documentsOf, type IndexTables, postingsOf, totalsOf } from './tables.js';

/** Sorts after any letter. */
const LAST_CHARACTER = '\u{10FFFF}';

/** The index of a part, or else of live rows. */
export interface Segment extends IndexTables {
  readonly part: OpenPart | undefined;
}

export interface Totals {
  readonly documents: number;
  readonly averageLength: number;
}

/** By the SQL, which names only tables that never change. */
const facts: LRUCache<string, string> = new LRUCache({
  maxSize: 2 ** 24,
  sizeCalculation: (text: string, sql: string): number => text.length + sql.length,
});

/** `sql` gives one text, except in a run that is only described. */
function fact(host: Host, sql: string): string {
  const text = facts.get(sql) ?? host.texts(sql)[0];
  if (text !== undefined) facts.set(sql, text);
  return text ?? '';
}

/** Has PostgreSQL work on each line's text. Gives `listing`, and the line's number as `address` and `place`. */
function answered(host: Host, lookup: Lookup, lines: string): string {
  const { from, values } = host.ask(lookup, lines, [INT8, BOOL, STRING]);
  const number = at(values, 0).sql;
  return `(SELECT ${number} AS address, ${number} AS place, ${at(values, 2).sql} AS listing FROM ${from})`;
}

/** For rows that no sidecar holds. */
export function indexOnTheSpot(host: Host, { stem }: Analyzer, { from, values }: Rows, position: number): IndexTables {
  const { sql } = at(values, position);
  const lines = `SELECT address, ${sql} FROM ${from} WHERE ${sql} IS NOT NULL`;
  const listings = answered(host, { kind: 'postings', stem: stem || undefined }, lines);
  const [postings, documents] = [host.materialise(postingsOf(listings)), `(${documentsOf(listings)})`];
  return { postings, documents, dictionary: `(${dictionaryOf(postings)})`, totals: `(${totalsOf(documents)})` };
}

/** The rows of one of the segment's tables that the snapshot no longer sees. */
function goneFrom(table: string, { part }: Segment): readonly string[] {
  if (!part) return [];
  const leaving = leavingRows({ ...part, stored: { from: table, values: [] } });
  return [...part.lost.map((test) => within(table, test)), ...leaving.map(({ from }) => from)];
}

export function isAmong(words: readonly string[]): string {
  return words.length === 1 ? `word = ${quote(at(words, 0))}` : `word IN (${words.map(quote).join(', ')})`;
}

/** A condition on `word`, for a term that stands for many. Regular expressions and edits are PostgreSQL's to judge. */
export function wordsFor(host: Host, { form, text }: Term, { dictionary }: Segment): string {
  if (form === WILDCARD) {
    const prefix = text.replace(/[%_].*/s, '');
    return `word BETWEEN ${quote(prefix)} AND ${quote(prefix + LAST_CHARACTER)} AND word LIKE ${quote(text)}`;
  }
  const near = form === FUZZY ? `WHERE abs(length(word) - ${[...text].length - 1}) <= ${Number(text[0])}` : '';
  const accepted = answered(
    host,
    { kind: 'words', operation: form, text },
    `SELECT 0, word FROM ${dictionary} ${near}`,
  );
  return `word IN (FROM ${host.materialise(`SELECT listing FROM ${accepted}`)})`;
}

/** How many visible rows have each of the words. */
export function frequenciesIn(host: Host, segment: Segment, words: string, most?: number): ReadonlyMap<string, number> {
  const stored = `SELECT word, documents FROM ${segment.dictionary} WHERE ${words}`;
  const gone = goneFrom(`(FROM ${segment.postings} WHERE ${words})`, segment).map(
    (rows) => `SELECT word, -1 FROM ${rows}`,
  );
  const counts =
    gone.length === 0
      ? stored
      : `SELECT word, sum(documents) AS documents FROM (${[stored, ...gone].join(' UNION ALL ')})
          GROUP BY word HAVING sum(documents) > 0`;
  const limit = most === undefined ? '' : ` LIMIT ${most}`;
  const lines = fact(host, `SELECT coalesce(string_agg(documents || ' ' || word, ','), '') FROM (${counts}${limit})`);
  return new Map([...lines.matchAll(/(\d+) ([^,]+)/g)].map(([, count, word = '']) => [word, Number(count)]));
}

export function countOf(host: Host, rows: string): number {
  return Number(fact(host, `SELECT count(*) FROM ${rows}`));
}

export function totalsIn(host: Host, segments: readonly Segment[]): Totals {
  const sums = segments.map((segment) => {
    const gone = goneFrom(segment.documents, segment).map((rows) => ` UNION ALL SELECT -1, -length FROM ${rows}`);
    const sql = `SELECT sum(documents) || ' ' || sum(length) FROM (FROM ${segment.totals}${gone.join('')})`;
    return fact(host, sql).split(' ').map(Number);
  });
  const documents = total(sums.map(([count = 0]) => count));
  return { documents, averageLength: total(sums.map(([, length = 0]) => length)) / documents };
}
