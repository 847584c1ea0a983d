// PostgreSQL's estimates decide which queries are offered to DuckDB. So a leaf whose statistics are missing, or
// contradict the rows that its mirror has just counted, is analysed now, as autovacuum would do later or never.
import { z } from 'zod';
import { type Manifest, rowCount } from '../../mirror/manifest.js';
import { isContention, type RetryOptions } from './contention.js';
import { withPausableSession } from './guarded-session.js';
import type { SyncSession, SyncTarget } from './session.js';
import type { Table } from './tables.js';

/** A leaf with fewer rows is not analysed, since any plan for it is quick. */
const FEWEST_ROWS = 10_000;
const TOLERATED_FACTOR = 2;

/** The leaf's number of rows as the planner estimates it. Undefined if the leaf has no statistics. */
function estimatedRows(session: SyncSession, leaf: Table): Promise<number | undefined> {
  return session.value(
    z.number().optional(),
    `SELECT reltuples::float8 / relpages * pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class
     WHERE oid = $1 AND relpages > 0 AND EXISTS (SELECT FROM pg_statistic WHERE starelid = $1)`,
    leaf.oid,
  );
}

/**
 * Analyses the leaf if the planner's estimate is far from the manifest's count. It never waits for a lock, and gives
 * way to whoever waits for its own. The refresh that writes the next generation then tries again.
 */
export async function correctStatistics(
  target: SyncTarget,
  control: SyncSession,
  mirror: Table,
  leaf: Table,
  manifest: Manifest,
  { signal }: RetryOptions,
): Promise<void> {
  const analyse = async (session: SyncSession): Promise<void> => {
    await session.run("SET client_connection_check_interval = '50ms'");
    await session.run(`ANALYZE (SKIP_LOCKED) ${leaf.name}`);
  };
  try {
    const [counted, estimated] = [rowCount(manifest), (await estimatedRows(control, leaf)) ?? 0];
    const isTooLow = estimated * TOLERATED_FACTOR < counted;
    // A partial mirror has not counted every row.
    const isTooHigh = estimated > counted * TOLERATED_FACTOR && manifest.predicate === undefined;
    if (Math.max(counted, estimated) < FEWEST_ROWS || !(isTooLow || isTooHigh)) return;
    const guard = { watcher: control, mirror: mirror.oid, relations: [leaf.oid], analyzes: true };
    await withPausableSession(target, guard, signal, analyse);
  } catch (error) {
    if (!isContention(error)) throw error;
  }
}
