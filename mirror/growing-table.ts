// A table in DuckDB's memory that runs share, and only append to. Each run adds the rows that it misses, and picks out
// those that its snapshot sees. So the table's name stays the same from write to write, and a prepared plan can read it.
//
// Each has a catalog of its own, because DuckDB plans a statement again once any table beside one of its own has been
// created or dropped. It also has a connection of its own, so a run goes on writing its SQL while its rows are appended.
import type { DuckDBConnection } from '@duckdb/node-api';
import { duck, type Sql, sqlName } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Engine } from './engine.js';
import { firstLease, type Lease } from './lease.js';
import type { Workspace } from './workspace.js';

/** What a table is taken to need. One that has outgrown this by far is replaced, and all are within a minute. */
const USUAL_BYTES: number = 2 * 2 ** 20;

export interface TableDefinition<Index> {
  /** Equal keys must mean equal columns. */
  readonly key: string;
  /** A SELECT that has the table's columns. None of its rows is read. */
  columns(index: Index): Sql;
  newIndex(): Index;
}

export class GrowingTable<Index> {
  readonly name: Sql;
  readonly lease: Lease;
  /** What its users know of its rows. It includes those that are still being appended. */
  readonly index: Index;
  /** Resolves once the table has all the rows that have been appended so far. After one failure it rejects for good. */
  #complete: Promise<DuckDBConnection>;

  constructor(
    engine: Engine,
    { columns, newIndex }: TableDefinition<Index>,
    /** Takes the table out of its cache, so that the next run begins another. */
    readonly retire: () => void,
  ) {
    this.index = newIndex();
    const select = columns(this.index);
    const memory = engine.leaseMemory();
    const connected = engine.connect();
    this.name = sqlName(`${memory.name}.recent`);
    const create = duck`CREATE TABLE ${this.name} AS ${select} LIMIT 0`;
    // Either may fail first, and a rejection that has no handler yet would end the process.
    this.#complete = Promise.all([connected, memory.catalog]).then(([connection]) => connection);
    this.lease = firstLease(() => {
      connected.then((connection) => connection.closeSync()).catch(() => {});
      memory.release();
    });
    this.append((connection) => connection.run(create.text));
  }

  get complete(): Promise<unknown> {
    return this.#complete;
  }

  /** Has `work` run after the appends before it. The caller then passes `complete` to its workspace's `waitFor`. */
  append(work: (connection: DuckDBConnection) => Promise<unknown>): void {
    const lease = this.lease.share();
    this.#complete = this.#complete.then((connection) => work(connection).then(() => connection));
    this.#complete.catch(this.retire).finally(() => lease.release());
  }
}

export function growingTables<Index>(name: string): CacheSpec<GrowingTable<Index>> {
  return { name, pool: 'recent', bytesOf: () => USUAL_BYTES, dispose: ({ lease }) => lease.release() };
}

/** The cached table of this key, if there is one. It lasts at least until the workspace is released. */
export function findGrowingTable<Index>(
  workspace: Workspace,
  spec: CacheSpec<GrowingTable<Index>>,
  key: string,
): GrowingTable<Index> | undefined {
  const cached = workspace.caches.get(spec, key);
  if (cached) workspace.hold(cached.lease.share());
  return cached;
}

/** Like `findGrowingTable`, but begins a new table if there is none. */
export function openGrowingTable<Index>(
  workspace: Workspace,
  spec: CacheSpec<GrowingTable<Index>>,
  definition: TableDefinition<Index>,
): GrowingTable<Index> {
  return findGrowingTable(workspace, spec, definition.key) ?? beginGrowingTable(workspace, spec, definition);
}

/** For a caller that has just found none. */
export function beginGrowingTable<Index>(
  workspace: Workspace,
  spec: CacheSpec<GrowingTable<Index>>,
  definition: TableDefinition<Index>,
): GrowingTable<Index> {
  const { caches, engine } = workspace;
  const { key } = definition;
  const table: GrowingTable<Index> = new GrowingTable(engine, definition, () => {
    if (caches.peek(spec, key) === table) caches.delete(spec, key);
  });
  workspace.hold(table.lease.share());
  caches.set(spec, key, table);
  return table;
}
