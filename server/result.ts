// Gets a fragment's rows as the protocol's CSV.
import type { DuckDBMaterializedResult, DuckDBValue } from '@duckdb/node-api';
import type { Fragment } from '../translate/fragment.js';
import { type Channel, execute, spool } from './statements.js';

export interface Statement {
  /** As the shim sent it, before any rewrite. */
  readonly fragment: Fragment;
  readonly sql: string;
  /** Whether it reads so few rows that any plan will do. */
  readonly tiny: boolean;
}

export interface Result {
  readonly count: number;
  readonly body: Iterable<Uint8Array>;
}

/** Up to this many values, a trip through JavaScript is quicker than one through a file. */
const FEW_VALUES = 4000;

/** The fragments whose last result was small. */
const small: WeakSet<Fragment> = new WeakSet();

function field(value: DuckDBValue): string {
  return value === null ? '' : `"${String(value).replaceAll('"', '""')}"`;
}

function resultOf(result: DuckDBMaterializedResult): Result {
  const chunks = Array.from({ length: result.chunkCount }, (_, index) => result.getChunk(index));
  const lines = chunks.flatMap((chunk) => chunk.getRows().map((row) => `${row.map(field).join()}\n`));
  return { count: lines.length, body: [Buffer.from(lines.join(''))] };
}

/** A result in memory is not bounded by DuckDB's memory limit, so this gives up past `most` rows. */
async function fetchFew(channel: Channel, { sql, tiny }: Statement, most: number): Promise<Result | undefined> {
  const result = await execute(channel, tiny ? sql : `${sql} LIMIT ${most + 1}`, tiny);
  return result.rowCount > most ? undefined : resultOf(result);
}

export async function fetchResult(channel: Channel, statement: Statement): Promise<Result> {
  const { fragment, sql } = statement;
  const columns = fragment.program.columns.length;
  const most = Math.floor(FEW_VALUES / Math.max(columns, 1));
  const result = (small.has(fragment) && (await fetchFew(channel, statement, 4 * most))) || (await spool(channel, sql));
  if (result.count <= most) small.add(fragment);
  else small.delete(fragment);
  return columns === 0 ? { count: result.count, body: [] } : result;
}
