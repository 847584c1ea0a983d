// Runs statements that come again from what DuckDB has kept of them. It plans an optimised statement again each time
// that it runs, so preparing one saves only its parsing. A statement that was prepared without the optimiser keeps its
// plan too, and on a few rows, such as a rollup's, it needs no better one.
import type { DuckDBConnection, DuckDBMaterializedResult, DuckDBPreparedStatement } from '@duckdb/node-api';
import type { Sql } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Workspace } from './workspace.js';

/** A way to have DuckDB run a statement. */
export type StatementRunner = (workspace: Workspace, sql: Sql) => Promise<DuckDBMaterializedResult>;

type Prepare = (connection: DuckDBConnection, sql: string) => Promise<DuckDBPreparedStatement>;

interface Prepared {
  readonly statement: DuckDBPreparedStatement;
  readonly workspace: Workspace;
}

/** By the connection and the SQL. A plan keeps its files open, and so their space from being freed. */
const KEPT_PLANS: CacheSpec<Prepared> = {
  name: 'prepared_statements',
  pool: 'recent',
  // DuckDB does not tell a plan's size, so this is a generous guess from the length of its SQL.
  bytesOf: (_, key) => 64 * 1024 + 20 * key.length,
  dispose: ({ statement, workspace }) => workspace.whenIdle(() => statement.destroySync()),
};

const PARSED: CacheSpec<Prepared> = { ...KEPT_PLANS, name: 'parsed_statements' };

const SEEN: CacheSpec<true> = { name: 'seen_statements', pool: 'calls', bytesOf: () => 0 };

export async function prepareUnoptimised(connection: DuckDBConnection, sql: string): Promise<DuckDBPreparedStatement> {
  try {
    await connection.run('SET SESSION enable_optimizer = false');
    return await connection.prepare(sql);
  } finally {
    await connection.run('SET SESSION enable_optimizer = true');
  }
}

/** Statements that differ only in their bound values are prepared once. */
function preparing(cache: CacheSpec<Prepared>, prepare: Prepare): StatementRunner {
  return async (workspace, select) => {
    const { text, values } = select.parameterised();
    const { statement } = await workspace.caches.getOrLoad(cache, `${workspace.id} ${text}`, async () => ({
      statement: await prepare(workspace.connection, text),
      workspace,
    }));
    for (const [index, value] of values.entries()) statement.bindVarchar(index + 1, value);
    return statement.run();
  };
}

export const runOnce: StatementRunner = ({ connection }, sql) => connection.run(sql.text);
export const runKeptPlan: StatementRunner = preparing(KEPT_PLANS, prepareUnoptimised);
const runParsed: StatementRunner = preparing(PARSED, (connection, text) => connection.prepare(text));

/**
 * Notes that a statement is about to run with the optimiser, and says how. Preparing it costs one more planning, so
 * that is done only for one that has come before.
 */
export function optimisingRunner({ caches, id }: Workspace, select: Sql): StatementRunner {
  const key = `${id} ${select.parameterised().text}`;
  const isRepeated = caches.get(SEEN, key);
  caches.set(SEEN, key, true);
  return isRepeated ? runParsed : runOnce;
}
