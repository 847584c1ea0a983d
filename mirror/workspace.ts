// One connection, with the temporary tables, spool files and attached files that one run holds.
import { rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { DuckDBConnection } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { at, type Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import { csvHeader, loadCsv, storedColumn } from './csv.js';
import type { Engine, Lease } from './engine.js';

export class Workspace {
  readonly #tables: string[] = [];
  readonly #spoolFiles: string[] = [];
  readonly #leases: Lease[] = [];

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
  spoolPath(): string {
    const path = this.engine.spoolPath();
    this.#spoolFiles.push(path);
    return path;
  }

  /** The catalog of a generation file, which stays attached at least until `release`. */
  async attach(file: string): Promise<string> {
    const lease = this.engine.lease(file);
    this.#leases.push(lease);
    try {
      return await lease.catalog;
    } catch {
      throw new Decline('mirror-file', "a file of the mirror is missing from the server's data directory, or damaged");
    }
  }

  /** Gives up all that the run held. The workspace can then serve another. */
  async release(): Promise<void> {
    for (const lease of this.#leases.splice(0)) lease.release();
    for (const path of this.#spoolFiles.splice(0)) rmSync(path, { force: true });
    const drops = this.#tables.splice(0).map((name) => `DROP TABLE IF EXISTS ${name}`);
    if (drops.length > 0) await this.connection.run(drops.join('; '));
  }

  async close(): Promise<void> {
    await this.release().finally(() => this.connection.closeSync());
  }
}

/** Loads pieces of CSV, each of whole lines, into one temporary table. With `fromHeap`, see `CsvSource`. */
export async function ingestPieces(
  workspace: Workspace,
  pieces: readonly Uint8Array[],
  types: readonly PgType[],
  fromHeap: boolean,
): Promise<Rows> {
  const path = workspace.spoolPath();
  await writeFile(path, Buffer.concat([Buffer.from(csvHeader(types.length + Number(fromHeap))), ...pieces]));
  const from = workspace.tableName();
  const longestLine = pieces.reduce((most, piece) => Math.max(most, piece.length), 0);
  const source = { files: [path], longestLine, fromHeap, types };
  const encodings = await loadCsv(workspace.connection, `CREATE TEMP TABLE ${from}`, source);
  return { from, values: types.map((type, index) => storedColumn(type, at(encodings, index), index)) };
}

/** Loads the protocol's CSV, of at least one column, into a temporary table. */
export function ingest(workspace: Workspace, csv: Uint8Array, types: readonly PgType[]): Promise<Rows> {
  return ingestPieces(workspace, [csv], types, false);
}
