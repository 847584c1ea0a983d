// Gets a fragment's rows as the protocol's CSV.
import type { DuckDBMaterializedResult, DuckDBValue } from '@duckdb/node-api';
import type { Fragment } from '../translate/fragment.js';
import { type Channel, execute, spool } from './statements.js';

export interface Result {
  readonly count: number;
  readonly body: Iterable<Uint8Array>;
}

/** Up to this many values, a trip through JavaScript is quicker than one through a file. */
const FEW_VALUES = 2000;

/** The fragments whose last result was small. */
const small: WeakSet<Fragment> = new WeakSet();

function field(value: DuckDBValue): string {
  return value === null ? '' : `"${String(value).replaceAll('"', '""')}"`;
}

function csvOf(result: DuckDBMaterializedResult): Uint8Array {
  const chunks = Array.from({ length: result.chunkCount }, (_, index) => result.getChunk(index));
  return Buffer.from(chunks.flatMap((chunk) => chunk.getRows().map((row) => `${row.map(field).join()}\n`)).join(''));
}

/** A result in memory is not bounded by DuckDB's memory limit, so this gives up past `most` rows. */
async function fetchFew(channel: Channel, select: string, most: number): Promise<Result | undefined> {
  const result = await execute(channel, `${select} LIMIT ${most + 1}`);
  return result.rowCount > most ? undefined : { count: result.rowCount, body: [csvOf(result)] };
}

export async function fetchResult(channel: Channel, fragment: Fragment, select: string): Promise<Result> {
  const columns = fragment.program.columns.length;
  const most = Math.floor(FEW_VALUES / Math.max(columns, 1));
  const result = (small.has(fragment) && (await fetchFew(channel, select, 4 * most))) || (await spool(channel, select));
  if (result.count <= most) small.add(fragment);
  else small.delete(fragment);
  return columns === 0 ? { count: result.count, body: [] } : result;
}
