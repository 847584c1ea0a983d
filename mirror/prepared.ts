// Runs small statements from cached plans. DuckDB plans an optimised statement again each time that it runs, which takes
// longer than reading a rollup. A statement that was prepared without the optimiser keeps its plan, and on a few rows it
// needs no better one.
import type { DuckDBConnection, DuckDBMaterializedResult, DuckDBPreparedStatement } from '@duckdb/node-api';
import type { Sql } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Workspace } from './workspace.js';

interface Prepared {
  readonly statement: DuckDBPreparedStatement;
  readonly workspace: Workspace;
}

/** By the connection and the SQL. A plan keeps its files open, and so their space from being freed. */
const PREPARED: CacheSpec<Prepared> = {
  name: 'prepared_statements',
  pool: 'recent',
  // DuckDB does not tell a plan's size, so this is a generous guess from the length of its SQL.
  bytesOf: (_, key) => 64 * 1024 + 20 * key.length,
  dispose: ({ statement, workspace }) => workspace.whenIdle(() => statement.destroySync()),
};

export async function prepareUnoptimised(connection: DuckDBConnection, sql: string): Promise<DuckDBPreparedStatement> {
  try {
    await connection.run('SET SESSION enable_optimizer = false');
    return await connection.prepare(sql);
  } finally {
    await connection.run('SET SESSION enable_optimizer = true');
  }
}

/** Statements that differ only in their bound values share a plan. */
export async function runKeptPlan(workspace: Workspace, select: Sql): Promise<DuckDBMaterializedResult> {
  const { text, values } = select.parameterised();
  const { statement } = await workspace.caches.getOrLoad(PREPARED, `${workspace.id} ${text}`, async () => ({
    statement: await prepareUnoptimised(workspace.connection, text),
    workspace,
  }));
  for (const [index, value] of values.entries()) statement.bindVarchar(index + 1, value);
  return statement.run();
}
