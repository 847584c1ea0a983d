// Tables in DuckDB's memory that are made from live rows or the change log, and cached under a digest of their content.
// A dashboard's queries arrive together, and those that come between two writes need the same tables.
import { createHash } from 'node:crypto';
import { duck, type Sql, sqlName } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Engine } from './engine.js';
import { firstLease, type Lease } from './lease.js';
import { total } from './manifest.js';

/** DuckDB gives even a table of one row a block of this size. */
export const LEAST_TABLE_BYTES: number = 256 * 1024;

/** All that a table is made from. Equal contents must give equal tables. */
export type TableContent = readonly (string | Uint8Array)[];

/** Creates `table`, with a statement that begins with `start`, and resolves to whatever its readers need to know. */
export type CreateTable<T> = (start: Sql, table: Sql) => Promise<T>;

export interface SharedTable<T> {
  readonly created: Promise<T>;
  /** The table is dropped when the last lease on it is released. */
  readonly lease: Lease;
  readonly bytes: number;
}

const TABLES: CacheSpec<SharedTable<unknown>> = {
  name: 'tables',
  pool: 'recent',
  bytesOf: ({ bytes }) => bytes,
  dispose: ({ lease }) => lease.release(),
};

/** Calls `create` only if no table of this content is cached. The caller must release the lease. */
export function leaseTable<T>(engine: Engine, content: TableContent, create: CreateTable<T>): SharedTable<T> {
  const { caches } = engine;
  const digest = content.reduce((hash, piece) => hash.update(`${piece.length} `).update(piece), createHash('sha256'));
  const key = digest.digest('base64');
  const cached = caches.get(TABLES, key) as SharedTable<T> | undefined;
  if (cached) return { ...cached, lease: cached.lease.share() };

  const name = sqlName(engine.freshName('memory.main.k'));
  const table = {
    created: create(duck`CREATE TABLE ${name}`, name),
    lease: firstLease(() => engine.dropTable(name)),
    bytes: total(content.map(({ length }) => length)) + LEAST_TABLE_BYTES,
  };
  caches.set(TABLES, key, { ...table, lease: table.lease.share() });
  table.created.catch(() => caches.peek(TABLES, key)?.created === table.created && caches.delete(TABLES, key));
  return table;
}
