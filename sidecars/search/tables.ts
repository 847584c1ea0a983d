// The tables that index one text column of one part. They are made from each row's listing, which sift.postings() writes.
import { duck, quote, type Sql, tableIn } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';

export interface IndexTables {
  /**
   * `word`, its `frequency` and `positions` in a row, and the row's `length` in words, `address` and `place`. The place is
   * the rowid in the part's file. Those are dense, so DuckDB joins on them without hashing, three times as fast.
   */
  readonly postings: Sql;
  /** `word`, and how many `documents` have it. */
  readonly dictionary: Sql;
  /** `address` and `length`, for each row whose text is not NULL. */
  readonly documents: Sql;
  /** One row: how many `documents` there are, and their total `length`. */
  readonly totals: Sql;
}

/** Sorts after any letter. */
const LAST_CHARACTER = '\u{10FFFF}';
const LENGTH = "CAST(regexp_extract(listing, '^[0-9]+') AS INTEGER)";

/** `listings` has `address`, `place` and `listing`. One split of each is four times as fast as one of each entry too. */
function postingsOf(listings: Sql): Sql {
  const split = duck`SELECT place, address, string_split(replace(listing, ';', ','), ',') AS items FROM ${listings}`;
  const every = (first: number): Sql => duck`unnest(items[${first}:-1:3])`;
  return duck`SELECT word, place, address, CAST(frequency AS INTEGER) AS frequency, length, positions
    FROM (SELECT ${every(2)} AS word, place, address, ${every(3)} AS frequency, length, ${every(4)} AS positions
      FROM (SELECT *, CAST(items[1] AS INTEGER) AS length FROM (${split})))`;
}

function documentsOf(listings: Sql): Sql {
  return duck`SELECT address, ${LENGTH} AS length FROM ${listings}`;
}

export function dictionaryOf(postings: Sql): Sql {
  return duck`SELECT word, count(*) AS documents FROM ${postings} GROUP BY word`;
}

function totalsOf(documents: Sql): Sql {
  return duck`SELECT count(*) AS documents, coalesce(sum(length), 0) AS length FROM ${documents}`;
}

export function tablesIn(catalog: string): IndexTables {
  return {
    postings: tableIn(catalog, 'postings'),
    dictionary: tableIn(catalog, 'dictionary'),
    documents: tableIn(catalog, 'documents'),
    totals: tableIn(catalog, 'totals'),
  };
}

/**
 * The SELECT of one table that can serve as all the `IndexTables`; see `tablesOver`. Each document is there as a
 * posting of the empty word.
 */
export function oneTableOf(listings: Sql): Sql {
  return duck`${postingsOf(listings)} UNION ALL SELECT '', place, address, 0, ${LENGTH}, '' FROM ${listings}`;
}

export function tablesOver(table: Sql): IndexTables {
  const [postings, documents] = [duck`(FROM ${table} WHERE word <> '')`, duck`(FROM ${table} WHERE word = '')`];
  return { postings, documents, dictionary: duck`(${dictionaryOf(postings)})`, totals: duck`(${totalsOf(documents)})` };
}

export function isAmong(words: readonly string[]): Sql {
  return words.length === 1 ? duck`word = ${quote(at(words, 0))}` : duck`word IN (${words.map(quote)})`;
}

/** What every word that fits the LIKE pattern starts with. */
export function prefixOf(pattern: string): string {
  return pattern.replace(/[%_].*/s, '');
}

export function isLike(pattern: string): Sql {
  const prefix = prefixOf(pattern);
  const range = duck`word BETWEEN ${quote(prefix)} AND ${quote(prefix + LAST_CHARACTER)}`;
  return pattern === `${prefix}%` ? range : duck`${range} AND word LIKE ${quote(pattern)}`;
}

/**
 * The statements that write an index. Its tables are sorted by word, so that DuckDB skips all but the searched words.
 */
export function indexStatements(catalog: string, listings: Sql): readonly Sql[] {
  const { postings, dictionary, documents, totals } = tablesIn(catalog);
  return [
    duck`CREATE TABLE ${postings} AS ${postingsOf(listings)} ORDER BY word, place`,
    duck`CREATE TABLE ${dictionary} AS ${dictionaryOf(postings)} ORDER BY word`,
    duck`CREATE TABLE ${documents} AS ${documentsOf(listings)} ORDER BY address`,
    duck`CREATE TABLE ${totals} AS ${totalsOf(documents)}`,
  ];
}
