// A table in DuckDB's memory that runs share, and only append to. Each run adds the rows that it misses, and picks out
// those that its snapshot sees. So the table's name stays the same from write to write, and a prepared plan can read it.
//
// Each has a catalog of its own, because DuckDB plans a statement again once any table beside one of its own has been
// created or dropped.
import pLimit, { type LimitFunction } from 'p-limit';
import { duck, type Sql, sqlName } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Lease } from './lease.js';
import type { Workspace } from './workspace.js';

/** What a table is taken to need. One that has outgrown this by far is replaced, and all are within a minute. */
const USUAL_BYTES: number = 2 * 2 ** 20;

export class GrowingTable<Index> {
  private readonly inTurn: LimitFunction = pLimit(1);

  constructor(
    /** Resolves once the table exists. */
    readonly name: Promise<Sql>,
    readonly lease: Lease,
    /** What its users know of the rows that it has. They change this only inside `append`, after the rows are in. */
    readonly index: Index,
  ) {}

  /** Runs `work` once the appends before it have ended. It must not wait for a backend, since other runs wait for it. */
  append(work: (table: Sql) => Promise<void>): Promise<void> {
    return this.inTurn(async () => work(await this.name));
  }
}

export function growingTables<Index>(name: string): CacheSpec<GrowingTable<Index>> {
  return { name, pool: 'recent', bytesOf: () => USUAL_BYTES, dispose: ({ lease }) => lease.release() };
}

export interface TableDefinition<Index> {
  /** Equal keys must mean equal columns. */
  readonly key: string;
  /** A SELECT that has the table's columns. None of its rows is read. */
  columns(): Sql;
  newIndex(): Index;
}

/** The cached table of this key, or else a new one. It lasts at least until the workspace is released. */
export function openGrowingTable<Index>(
  workspace: Workspace,
  spec: CacheSpec<GrowingTable<Index>>,
  { key, columns, newIndex }: TableDefinition<Index>,
): GrowingTable<Index> {
  const { caches, engine } = workspace;
  const cached = caches.get(spec, key);
  if (cached) {
    workspace.hold(cached.lease.share());
    return cached;
  }
  const lease = engine.leaseMemory();
  workspace.hold(lease.share());
  const created = lease.catalog.then(async (catalog) => {
    const name = sqlName(`${catalog}.recent`);
    await workspace.run(duck`CREATE TABLE ${name} AS ${columns()} LIMIT 0`);
    return name;
  });
  const table = new GrowingTable(created, lease, newIndex());
  caches.set(spec, key, table);
  created.catch(() => caches.peek(spec, key) === table && caches.delete(spec, key));
  return table;
}
