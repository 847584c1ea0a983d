// A DuckDB connection, with the temporary tables, spool files and attached files that its current run holds. The server
// reuses a workspace for one run after another.
import { rmSync, writeFileSync } from 'node:fs';
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { duck, joinSql, type Sql, sqlName, tableIn } from '../kernels/sql.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import type { Caches } from './caches.js';
import { type CsvSource, csvHeader, loadCsv, storedColumn } from './csv.js';
import type { Engine } from './engine.js';
import type { Lease } from './lease.js';
import { type CreateTable, leaseTable, type TableContent } from './shared-tables.js';

/** The shared tables and attached files that some SQL reads. They last until each of the leases is released. */
export interface HeldTables {
  readonly leases: readonly Lease[];
  readonly files: readonly string[];
}

export class Workspace {
  readonly #tables: Sql[] = [];
  readonly #spoolFiles: string[] = [];
  readonly #attached = new Set<string>();
  readonly #leases: Lease[] = [];
  /** What the next statement must wait for. Undefined outside `overlappingAppends`. */
  #appends: Promise<unknown>[] | undefined;
  /** What waits for the current run to end. Undefined between runs. */
  #deferred: (() => void)[] | undefined = [];
  /** Tells this connection from the engine's others. */
  readonly id: string;

  constructor(
    readonly engine: Engine,
    readonly connection: DuckDBConnection,
  ) {
    this.id = engine.freshName('connection');
  }

  static async open(engine: Engine): Promise<Workspace> {
    return new Workspace(engine, await engine.connect());
  }

  get caches(): Caches {
    return this.engine.caches;
  }

  /** Marks the start of a run on a workspace that was released. */
  reuse(): this {
    this.#deferred ??= [];
    return this;
  }

  /** Does something that would block while the connection runs a statement: at once, or when the current run ends. */
  whenIdle(action: () => void): void {
    if (this.#deferred) this.#deferred.push(action);
    else action();
  }

  /** While `work` runs, rows are appended to shared tables in the background, and only its statements wait for them. */
  async overlappingAppends<T>(work: () => Promise<T>): Promise<T> {
    const appends: Promise<unknown>[] = [];
    this.#appends = appends;
    try {
      return await work();
    } finally {
      this.#appends = undefined;
      // An append may be reading files that only this run holds.
      await Promise.allSettled(appends);
    }
  }

  /** Makes sure that no later statement runs before another connection has appended its rows. */
  async waitFor(append: Promise<unknown>): Promise<void> {
    if (!this.#appends) return void (await append);
    // A failure is reported by `ready`, which may be called much later or never.
    append.catch(() => {});
    this.#appends.push(append);
  }

  /** To be awaited before each statement. Rejects if an append has failed. */
  async ready(): Promise<void> {
    if (this.#appends) await Promise.all(this.#appends);
  }

  /** Runs statements, with their bound values as parameters. */
  async run(sql: Sql): Promise<void> {
    const { text, values } = sql.parameterised();
    await this.ready();
    await this.connection.run(text, values.length > 0 ? values : undefined);
  }

  /** The rows of a query that gives few. */
  async query(select: Sql): Promise<DuckDBValue[][]> {
    await this.ready();
    return (await this.connection.runAndReadAll(select.text)).getRows();
  }

  /** A name for a temporary table, which `release` drops. */
  tableName(): Sql {
    const name = sqlName(this.engine.freshName('temp.w'));
    this.#tables.push(name);
    return name;
  }

  /** A name for a file, which `release` deletes. */
  spoolPath(extension = ''): string {
    const path = this.engine.spoolPath() + extension;
    this.#spoolFiles.push(path);
    return path;
  }

  get spoolFiles(): readonly string[] {
    return this.#spoolFiles;
  }

  /** After a sign of corruption: finds which of the files that this run attached is at fault. Never rejects. */
  async inspectFiles(): Promise<void> {
    for (const file of [...this.#attached]) await this.engine.inspect(file);
  }

  /** The catalog of a generation file, which stays attached at least until `release`. */
  async attach(file: string): Promise<string> {
    const lease = this.engine.lease(file);
    this.#leases.push(lease);
    this.#attached.add(file);
    try {
      return await lease.catalog;
    } catch {
      throw new Decline('mirror-file', "a file of the mirror is missing from the server's data directory, or damaged");
    }
  }

  /** A table of a generation file, which this attaches. */
  async tableOf(file: string, table: string): Promise<Sql> {
    return tableIn(await this.attach(file), table);
  }

  /** A table that runs with the same `content` share, and that stays at least until `release`. */
  cachedTable<T>(content: TableContent, create: CreateTable<T>): Promise<T> {
    const { created, lease } = leaseTable(this.engine, content, create);
    this.#leases.push(lease);
    return created;
  }

  /** Takes over a lease, and releases it with all the others. */
  hold(lease: Lease): void {
    this.#leases.push(lease);
  }

  /** Keeps what this run has opened alive beyond it, for SQL that will be run again. The caller releases the leases. */
  shareTables(): HeldTables {
    return { leases: this.#leases.map((lease) => lease.share()), files: [...this.#attached] };
  }

  /** Holds what an earlier run has shared until `release`, as if this run had opened it. */
  holdTables({ leases, files }: HeldTables): void {
    for (const lease of leases) this.#leases.push(lease.share());
    for (const file of files) this.#attached.add(file);
  }

  /** Gives up all that the run held. The workspace can then serve another. */
  async release(): Promise<void> {
    this.#attached.clear();
    for (const lease of this.#leases.splice(0)) lease.release();
    for (const path of this.#spoolFiles.splice(0)) rmSync(path, { force: true });
    const drops = this.#tables.splice(0).map((name) => duck`DROP TABLE IF EXISTS ${name}`);
    if (drops.length > 0) await this.run(joinSql(drops, '; '));
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    for (const action of deferred) action();
  }

  async close(): Promise<void> {
    await this.release().finally(() => this.connection.closeSync());
  }
}

/** Writes pieces of CSV, each of whole lines, where `loadCsv` can read them. */
export function spoolCsv(
  workspace: Workspace,
  pieces: readonly Uint8Array[],
  fields: number,
): Pick<CsvSource, 'files' | 'longestLine'> {
  const path = workspace.spoolPath();
  writeFileSync(path, Buffer.concat([Buffer.from(csvHeader(fields)), ...pieces]));
  return { files: [path], longestLine: pieces.reduce((most, piece) => Math.max(most, piece.length), 0) };
}

export function storedRows(from: Sql, types: readonly PgType[], encodings: readonly Encoding[]): Rows {
  return { from, values: types.map((type, index) => storedColumn(type, at(encodings, index), index)) };
}

/** Loads the protocol's CSV, of at least one column, into a temporary table. */
export async function ingest(workspace: Workspace, csv: Uint8Array, types: readonly PgType[]): Promise<Rows> {
  const table = workspace.tableName();
  const source = { ...spoolCsv(workspace, [csv], types.length), fromHeap: false, types };
  return storedRows(table, types, await loadCsv(workspace.connection, duck`CREATE TEMP TABLE ${table}`, source));
}
