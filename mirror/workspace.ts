// One connection, with the temporary tables, spool files and attached files that one run holds.
import { rmSync, writeFileSync } from 'node:fs';
import type { DuckDBConnection } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import { type CsvSource, csvHeader, loadCsv, storedColumn } from './csv.js';
import type { Engine, FileLease } from './engine.js';

export class Workspace {
  readonly #tables: string[] = [];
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

  /** A name for a temporary table, which `release` drops. */
  tableName(): string {
    const name = this.engine.freshName('temp.w');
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

  /**
   * A table that other runs with the same `content` share. `create` makes it, with a statement that starts as it is
   * given, unless it is still there. It stays at least until `release`.
   */
  cachedTable<T>(
    content: readonly (string | Uint8Array)[],
    create: (start: string, table: string) => Promise<T>,
  ): Promise<T> {
    const table = this.engine.freshName('memory.main.k');
    const lease = this.engine.tempTables.lease(content, table, () => create(`CREATE TABLE ${table}`, table));
    this.#leases.push(lease);
    return lease.made;
  }

  /** Gives up all that the run held. The workspace can then serve another. */
  async release(): Promise<void> {
    this.#attached.clear();
    for (const lease of this.#leases.splice(0)) lease.release();
    for (const path of this.#spoolFiles.splice(0)) rmSync(path, { force: true });
    const drops = this.#tables.splice(0).map((name) => `DROP TABLE IF EXISTS ${name}`);
    if (drops.length > 0) await this.connection.run(drops.join('; '));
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

export function storedRows(from: string, types: readonly PgType[], encodings: readonly Encoding[]): Rows {
  return { from, values: types.map((type, index) => storedColumn(type, at(encodings, index), index)) };
}

/** Loads the protocol's CSV, of at least one column, into a temporary table. */
export async function ingest(workspace: Workspace, csv: Uint8Array, types: readonly PgType[]): Promise<Rows> {
  const table = workspace.tableName();
  const source = { ...spoolCsv(workspace, [csv], types.length), fromHeap: false, types };
  return storedRows(table, types, await loadCsv(workspace.connection, `CREATE TEMP TABLE ${table}`, source));
}
