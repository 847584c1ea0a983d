// One connection, with the temporary tables, spool files and attached files that one run holds.
import { rmSync, writeFileSync } from 'node:fs';
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { duck, joinSql, type Sql, sqlName, tableIn } from '../kernels/sql.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import { type CsvSource, csvHeader, loadCsv, storedColumn } from './csv.js';
import type { Engine, FileLease } from './engine.js';

export class Workspace {
  readonly #tables: Sql[] = [];
  readonly #spoolFiles: string[] = [];
  readonly #attached = new Set<string>();
  readonly #leases: Pick<FileLease, 'release'>[] = [];

  constructor(
    readonly engine: Engine,
    readonly connection: DuckDBConnection,
  ) {}

  static async open(engine: Engine): Promise<Workspace> {
    return new Workspace(engine, await engine.connect());
  }

  /** Runs statements, with their bound values as parameters. */
  async run(sql: Sql): Promise<void> {
    const { text, values } = sql.parameterised();
    await this.connection.run(text, values.length > 0 ? values : undefined);
  }

  /** The rows of a query that gives few. */
  async query(select: Sql): Promise<DuckDBValue[][]> {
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

  /**
   * A table that other runs with the same `content` share. `create` makes it, with a statement that starts as it is
   * given, unless it is still there. It stays at least until `release`.
   */
  cachedTable<T>(
    content: readonly (string | Uint8Array)[],
    create: (start: Sql, table: Sql) => Promise<T>,
  ): Promise<T> {
    const table = sqlName(this.engine.freshName('memory.main.k'));
    const lease = this.engine.tempTables.lease(content, table, () => create(duck`CREATE TABLE ${table}`, table));
    this.#leases.push(lease);
    return lease.made;
  }

  /** Gives up all that the run held. The workspace can then serve another. */
  async release(): Promise<void> {
    this.#attached.clear();
    for (const lease of this.#leases.splice(0)) lease.release();
    for (const path of this.#spoolFiles.splice(0)) rmSync(path, { force: true });
    const drops = this.#tables.splice(0).map((name) => duck`DROP TABLE IF EXISTS ${name}`);
    if (drops.length > 0) await this.run(joinSql(drops, '; '));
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
