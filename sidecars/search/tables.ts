// The tables that index one text column of one part. They are made from each row's listing, which sift.postings() writes.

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

const LENGTH = "CAST(split_part(listing, ';', 1) AS INTEGER)";

/** `listings` has `address`, `place` and `listing`. */
export function postingsOf(listings: string): string {
  return `SELECT split_part(entry, ',', 1) AS word, place, address, CAST(split_part(entry, ',', 2) AS INTEGER) AS frequency,
      length, split_part(entry, ',', 3) AS positions
    FROM (SELECT place, address, ${LENGTH} AS length, unnest(string_split(listing, ';')[2:]) AS entry FROM ${listings})`;
}

export function documentsOf(listings: string): string {
  return `SELECT address, ${LENGTH} AS length FROM ${listings}`;
}

export function dictionaryOf(postings: string): string {
  return `SELECT word, count(*) AS documents FROM ${postings} GROUP BY word`;
}

export function totalsOf(documents: string): string {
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
