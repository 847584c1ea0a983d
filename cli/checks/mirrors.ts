// Checks the mirrors, their options and their change logs, and whatever keeps them from being refreshed or cleaned up.
import { z } from 'zod';
import { isPaused, readPauses } from '../../sync/database/pause.js';
import { isStandby, type SyncSession } from '../../sync/database/session.js';
import { type MirrorStatus, REFRESHER } from '../../sync/status/mirrors.js';
import { formatCount, shellWord } from '../format.js';
import { type Diagnosis, ok, problem, type Thresholds, warning } from './diagnosis.js';

const LOCKED = /locked by another transaction/;

function refreshCommand(name: string): string {
  return `\`sift refresh ${shellWord(name)}\``;
}

function diagnose({ name, problem: fault }: MirrorStatus): Diagnosis[] {
  if (fault === undefined) return [];
  const message = `queries on ${name} use the normal plan, because ${fault}`;
  if (LOCKED.test(fault)) return [warning('mirrors', message, 'Look again when that transaction has ended.')];
  return [problem('mirrors', message, `${refreshCommand(name)} rebuilds it, or says what is in the way.`)];
}

export function checkMirrors(mirrors: readonly MirrorStatus[]): Diagnosis[] {
  if (mirrors.length === 0) return [warning('mirrors', 'no table is mirrored', 'Run `sift add --all`.')];
  const findings = mirrors.flatMap(diagnose);
  return findings.length > 0 ? findings : [ok('mirrors', `${formatCount(mirrors.length)} valid`)];
}

export function checkOptions(mirrors: readonly MirrorStatus[]): Diagnosis[] {
  return mirrors.flatMap(({ name, optionFaults }) =>
    optionFaults.map((fault) =>
      problem(
        'options',
        `${name} has an option that is not valid, so the jobs use its default: ${fault}`,
        'Give the option again, with `sift add` or `sift.add()`.',
      ),
    ),
  );
}

export async function checkLogs(session: SyncSession, { logLength }: Thresholds): Promise<Diagnosis[]> {
  const long = await session.rows(
    z.object({ mirror: z.string(), length: z.number(), fill: z.number() }),
    `SELECT mirror, log_length::float8 AS length, coalesce(log_fill, 0) AS fill FROM sift.status
     WHERE log_length >= $1 OR log_fill >= 0.5 ORDER BY 1`,
    logLength,
  );
  if (long.length === 0) return [ok('logs', 'none is long')];
  return long.map(({ mirror, length, fill }) =>
    problem(
      'logs',
      `the change log of ${mirror} has ${formatCount(length, 'change')}, and takes ${Math.round(fill * 100)}% of its limit`,
      `Run ${refreshCommand(mirror)}. If it grows back, refresh more often, and end long transactions.`,
    ),
  );
}

export async function checkRefresher(
  session: SyncSession,
  mirrors: readonly MirrorStatus[],
  { staleMs }: Thresholds,
): Promise<Diagnosis[]> {
  if (await isStandby(session)) return [];
  const connected = await session.value(
    z.boolean(),
    'SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1)',
    REFRESHER,
  );
  if (connected) return [ok('refresher', 'connected')];
  const fix = 'Run `sift serve` without --no-refresh, start `sift worker`, or have cron run `sift refresh`.';
  const stale = mirrors.filter(
    ({ logLength, refreshedAt }) => logLength > 0 && Date.now() - (refreshedAt?.getTime() ?? 0) >= staleMs,
  );
  if (stale.length === 0) return [warning('refresher', 'none is connected', fix)];
  const names = stale.map(({ name }) => name).join(', ');
  return [problem('refresher', `none is connected, and these have changes but no recent refresh: ${names}`, fix)];
}

export async function checkPauses(session: SyncSession, mirrors: readonly MirrorStatus[]): Promise<Diagnosis[]> {
  const pauses = await readPauses(session);
  const names = mirrors.filter(({ oid }) => isPaused(pauses, oid)).map(({ name }) => name);
  return names.length === 0
    ? []
    : [warning('pauses', `refreshes are paused for ${names.join(', ')}`, 'Run `sift resume`.')];
}

export async function checkSnapshots(session: SyncSession, { snapshotMs }: Thresholds): Promise<Diagnosis[]> {
  const holders = await session.rows(
    z.object({ who: z.string(), minutes: z.int(), remedy: z.string() }),
    `SELECT who, (extract(epoch FROM now() - since) / 60)::int AS minutes, remedy FROM (
       SELECT format('session %s of %I', pid, usename), xact_start, format('SELECT pg_terminate_backend(%s)', pid)
       FROM pg_stat_activity
       WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'
         AND coalesce(backend_xmin, backend_xid) IS NOT NULL AND application_name NOT LIKE 'sift%'
       UNION ALL
       SELECT format('prepared transaction %L', gid), prepared, format('COMMIT PREPARED or ROLLBACK PREPARED %L', gid)
       FROM pg_prepared_xacts WHERE database = current_database()) AS holders (who, since, remedy)
     WHERE since <= now() - $1 * interval '1 ms' ORDER BY since LIMIT 5`,
    snapshotMs,
  );
  if (holders.length === 0) return [ok('snapshots', 'none is old')];
  return holders.map(({ who, minutes, remedy }) =>
    warning(
      'snapshots',
      `${who} has been open for ${formatCount(minutes, 'minute')}, and keeps old files and log space from being freed`,
      `Let it finish, or: ${remedy}`,
    ),
  );
}
