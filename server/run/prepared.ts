// DuckDB plans an optimised statement again each time that it runs, which takes longer than reading a rollup. A
// statement that was prepared without the optimiser keeps its plan, and on a few rows it needs no better one.
import type { DuckDBConnection, DuckDBMaterializedResult, DuckDBPreparedStatement } from '@duckdb/node-api';
import { LRUCache } from 'lru-cache';
import type { Sql } from '../../kernels/sql.js';

const MOST_STATEMENTS = 128;
/** A plan holds its files open, and so keeps their space from being freed. */
const KEPT_MS = 60_000;

type Statements = LRUCache<string, DuckDBPreparedStatement>;

const byConnection: WeakMap<DuckDBConnection, Statements> = new WeakMap();

/** The connection must be idle. */
export function dropStalePlans(connection: DuckDBConnection): void {
  byConnection.get(connection)?.purgeStale();
}

async function unoptimised(connection: DuckDBConnection, sql: string): Promise<DuckDBPreparedStatement> {
  const dispose = (statement: DuckDBPreparedStatement): void => statement.destroySync();
  const statements: Statements =
    byConnection.get(connection) ?? new LRUCache({ max: MOST_STATEMENTS, ttl: KEPT_MS, dispose });
  byConnection.set(connection, statements);
  const known = statements.get(sql);
  if (known) return known;
  try {
    await connection.run('SET SESSION enable_optimizer = false');
    const statement = await connection.prepare(sql);
    statements.set(sql, statement);
    return statement;
  } finally {
    await connection.run('SET SESSION enable_optimizer = true');
  }
}

export async function runKeptPlan(connection: DuckDBConnection, select: Sql): Promise<DuckDBMaterializedResult> {
  const { text, values } = select.parameterised();
  const statement = await unoptimised(connection, text);
  for (const [index, value] of values.entries()) statement.bindVarchar(index + 1, value);
  return statement.run();
}
