// Chooses the columns in which the server keeps a table's live rows. A dashboard's queries read different columns of the
// same new rows. If all share one copy, with the columns of all, then only the first query after a write fetches its row.
import type { PgType } from '../protocol/type.js';
import type { CacheSpec, Caches } from './caches.js';
import type { EncodedColumn } from './row-versions.js';

/** By the table's name. */
const SHARED_COLUMNS: CacheSpec<readonly EncodedColumn[]> = {
  name: 'shared_columns',
  pool: 'metadata',
  bytesOf: (columns) => 256 * columns.length,
};

/** A column that no query reads any more is still fetched until the list is begun again, this long after it last grew. */
const LIFETIME_MS: number = 60 * 60_000;
const MOST_COLUMNS = 32;

/** Documents and arrays take long to fetch and to decode, so only the queries that read them pay for them. */
export function isBulky({ name, element }: PgType): boolean {
  return element !== undefined || /^(jsonb?|bytea|tsvector)$/.test(name);
}

function isSame(a: EncodedColumn, b: EncodedColumn): boolean {
  return a.name === b.name && JSON.stringify([a.type, a.encoding]) === JSON.stringify([b.type, b.encoding]);
}

/** Adds a query's columns to those that the table's queries share, and returns them all. Undefined if it cannot share. */
export function shareColumns(
  caches: Caches,
  table: string,
  columns: readonly EncodedColumn[],
): readonly EncodedColumn[] | undefined {
  if (columns.some(({ type }) => isBulky(type))) return undefined;
  const known = caches.get(SHARED_COLUMNS, table) ?? [];
  const added = columns.filter((column) => !known.some((each) => isSame(each, column)));
  if (added.length === 0) return known;
  const all = [...known.filter(({ name }) => !added.some((each) => each.name === name)), ...added];
  if (all.length > MOST_COLUMNS) return undefined;
  caches.set(
    SHARED_COLUMNS,
    table,
    all.sort((a, b) => (a.name < b.name ? -1 : 1)),
    LIFETIME_MS,
  );
  return all;
}
