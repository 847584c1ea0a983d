// Gets a fragment's rows as the protocol's CSV.
import type { DuckDBMaterializedResult } from '@duckdb/node-api';
import { duck, joinSql, quote, type Sql } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import type { Emitted } from '../../translate/emit/fragment.js';
import type { Fragment } from '../../translate/fragment.js';
import type { Plan } from '../../translate/plan.js';
import { operatorsOf } from '../../translate/traverse.js';
import { chunksIn, execute, type RunContext, StatementFailure, spool } from './statements.js';

export interface Statement {
  /** As the shim sent it, before any rewrite. */
  readonly fragment: Fragment;
  readonly sql: Sql;
  /** The same rows, each as its line of CSV. */
  readonly linesSql: Sql;
  /** Whether it reads so few rows that any plan will do. */
  readonly skipsOptimiser: boolean;
  /** It gives about so many rows at the most. */
  readonly mostRows: number;
}

export interface Result {
  readonly count: number;
  readonly body: Iterable<Uint8Array>;
}

/** Up to this many values, a trip through JavaScript is quicker than one through a file. */
const FEW_VALUES = 4000;

/** The fragments whose last result was small. */
const small: WeakSet<Fragment> = new WeakSet();

/** Types whose text needs no quotes. Each function less is some time less to plan. */
const PLAIN_TYPES = /^(bool|int[248]|float[48]|numeric|date|timestamp(tz)?)$/;

export function statementsOf({ outputs, select }: Emitted, { program }: Fragment): Pick<Statement, 'sql' | 'linesSql'> {
  // A line never starts with U+FEFF, which DuckDB's Node API would drop from a value of its own.
  const fields = outputs.map((text, index) =>
    PLAIN_TYPES.test(at(program.columns, index).type.name) ? text : duck`'"' || replace(${text}, '"', '""') || '"'`,
  );
  const line = duck`concat(${fields.length > 0 ? joinSql(fields, duck`, ',', `) : quote('')}, '\n')`;
  return { sql: select(outputs), linesSql: select([line]) };
}

function makesRows(plan: Plan): boolean {
  if (plan.kind === 'values') return plan.rows.length > 1;
  return plan.kind === 'function' || (plan.kind === 'aggregate' && plan.sets !== undefined);
}

/** `joinRowBound` is the product of the numbers of rows that its scans give. */
export function mostRowsOf({ program }: Fragment, joinRowBound: number): number {
  return operatorsOf(program).some(makesRows) ? Infinity : joinRowBound;
}

function resultOf(result: DuckDBMaterializedResult): Result {
  const lines = chunksIn(result).flatMap((chunk) => chunk.getColumnValues(0));
  return { count: result.rowCount, body: [Buffer.from(lines.join(''))] };
}

/** A result in memory is not bounded by DuckDB's memory limit, so this gives up past `most` rows. */
async function fetchFew(context: RunContext, statement: Statement, most: number): Promise<Result | undefined> {
  const { linesSql, skipsOptimiser, mostRows } = statement;
  try {
    const result = await execute(
      context,
      mostRows <= most ? linesSql : duck`${linesSql} LIMIT ${most + 1}`,
      skipsOptimiser,
    );
    return result.rowCount > most ? undefined : resultOf(result);
  } catch (error) {
    // With no optimiser, an expression also meets the rows that a later filter drops.
    if (skipsOptimiser && error instanceof StatementFailure) return undefined;
    throw error;
  }
}

export async function fetchResult(context: RunContext, statement: Statement): Promise<Result> {
  const { fragment, sql } = statement;
  const columns = fragment.program.columns.length;
  const most = Math.floor(FEW_VALUES / Math.max(columns, 1));
  const result = (small.has(fragment) && (await fetchFew(context, statement, 4 * most))) || (await spool(context, sql));
  if (result.count <= most) small.add(fragment);
  else small.delete(fragment);
  return columns === 0 ? { count: result.count, body: [] } : result;
}
