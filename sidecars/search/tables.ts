// The tables that index one text column of one part. They are made from each row's listing, which sift.postings() writes.
import { quote } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';

export interface IndexTables {
  /**
   * `word`, its `frequency` and `positions` in a row, and the row's `length` in words, `address` and `place`. The place is
   * the rowid in the part's file. Those are dense, so DuckDB joins on them without hashing, three times as fast.
   */
  readonly postings: string;
  /** `word`, and how many `documents` have it. */
  readonly dictionary: string;
  /** `address` and `length`, for each row whose text is not NULL. */
  readonly documents: string;
  /** One row: how many `documents` there are, and their total `length`. */
  readonly totals: string;
}

/** Sorts after any letter. */
const LAST_CHARACTER = '\u{10FFFF}';
const LENGTH = "CAST(regexp_extract(listing, '^[0-9]+') AS INTEGER)";

/** `listings` has `address`, `place` and `listing`. One split of each is four times as fast as one of each entry too. */
function postingsOf(listings: string): string {
  const split = `SELECT place, address, string_split(replace(listing, ';', ','), ',') AS items FROM ${listings}`;
  const every = (first: number): string => `unnest(items[${first}:-1:3])`;
  return `SELECT word, place, address, CAST(frequency AS INTEGER) AS frequency, length, positions
    FROM (SELECT ${every(2)} AS word, place, address, ${every(3)} AS frequency, length, ${every(4)} AS positions
      FROM (SELECT *, CAST(items[1] AS INTEGER) AS length FROM (${split})))`;
}

function documentsOf(listings: string): string {
  return `SELECT address, ${LENGTH} AS length FROM ${listings}`;
}

export function dictionaryOf(postings: string): string {
  return `SELECT word, count(*) AS documents FROM ${postings} GROUP BY word`;
}

function totalsOf(documents: string): string {
  return `SELECT count(*) AS documents, coalesce(sum(length), 0) AS length FROM ${documents}`;
}

export function tablesIn(catalog: string): IndexTables {
  return {
    postings: `${catalog}.postings`,
    dictionary: `${catalog}.dictionary`,
    documents: `${catalog}.documents`,
    totals: `${catalog}.totals`,
  };
}

/** The rows of one table that serves as all of these. Each document is there as a posting of no word. */
export function oneTableOf(listings: string): string {
  return `${postingsOf(listings)} UNION ALL SELECT '', place, address, 0, ${LENGTH}, '' FROM ${listings}`;
}

export function tablesOver(table: string): IndexTables {
  const [postings, documents] = [`(FROM ${table} WHERE word <> '')`, `(FROM ${table} WHERE word = '')`];
  return { postings, documents, dictionary: `(${dictionaryOf(postings)})`, totals: `(${totalsOf(documents)})` };
}

export function isAmong(words: readonly string[]): string {
  return words.length === 1 ? `word = ${quote(at(words, 0))}` : `word IN (${words.map(quote).join(', ')})`;
}

/** What every word that fits the LIKE pattern starts with. */
export function prefixOf(pattern: string): string {
  return pattern.replace(/[%_].*/s, '');
}

export function isLike(pattern: string): string {
  const prefix = prefixOf(pattern);
  const range = `word BETWEEN ${quote(prefix)} AND ${quote(prefix + LAST_CHARACTER)}`;
  return pattern === `${prefix}%` ? range : `${range} AND word LIKE ${quote(pattern)}`;
}

/** Sorted by word, so that DuckDB skips all but the searched ones. */
export function indexStatements(catalog: string, listings: string): readonly string[] {
  const { postings, dictionary, documents, totals } = tablesIn(catalog);
  return [
    `CREATE TABLE ${postings} AS ${postingsOf(listings)} ORDER BY word, place`,
    `CREATE TABLE ${dictionary} AS ${dictionaryOf(postings)} ORDER BY word`,
    `CREATE TABLE ${documents} AS ${documentsOf(listings)} ORDER BY address`,
    `CREATE TABLE ${totals} AS ${totalsOf(documents)}`,
  ];
}
