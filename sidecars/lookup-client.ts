import type { Sql } from '../kernels/sql.js';
import type { HeapRead, Lookup } from '../protocol/calls.js';

export type ReadHeap = (lookup: Lookup & HeapRead, addresses: readonly number[]) => Promise<Uint8Array>;

/** What a search needs done before its SQL can be written. Each ends when the run is cancelled. */
export interface LookupClient {
  query(sql: Sql): Promise<readonly (readonly unknown[])[]>;
  /** Sends the rows of a query to PostgreSQL. */
  ask(lookup: Lookup, lines: Sql): Promise<Uint8Array>;
  /** Sends texts, each numbered by its position. */
  askAbout(lookup: Lookup, texts: readonly string[]): Promise<Uint8Array>;
  /** Without it, DuckDB reads all the rows. */
  readonly read: ReadHeap | undefined;
}
