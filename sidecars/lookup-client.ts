// How a sidecar kind asks DuckDB and PostgreSQL for what it must know before it can write a run's SQL.
import type { Sql } from '../kernels/sql.js';
import type { HeapRead, Lookup } from '../protocol/calls.js';

export type ReadHeap = (lookup: Lookup & HeapRead, addresses: readonly number[]) => Promise<Uint8Array>;

/** Each of its calls ends when the run is cancelled. */
export interface LookupClient {
  query(sql: Sql): Promise<readonly (readonly unknown[])[]>;
  /** Sends the rows of a query to PostgreSQL. */
  ask(lookup: Lookup, lines: Sql): Promise<Uint8Array>;
  /** Sends texts, each numbered by its position. */
  askAbout(lookup: Lookup, texts: readonly string[]): Promise<Uint8Array>;
  /** Has PostgreSQL read rows from the heap by their addresses. Absent if all rows must come from the mirror. */
  readonly read: ReadHeap | undefined;
}
