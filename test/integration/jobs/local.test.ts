import { expect, onTestFinished, test } from 'vitest';
import type { JobEvent } from '../../../jobs/events.js';
import type * as Local from '../../../jobs/local.js';
import { fileDatabase } from '../../support/database.js';
import { filesOf, mirrorLarge, statusOf, targetOf } from '../../support/mirrors.js';

// The built module, since it forks the built child.
const { startLocalJobs }: typeof Local = await import(new URL('../../../dist/jobs/local.js', import.meta.url).href);
const db = await fileDatabase();
await mirrorLarge(db, 't');
const WAIT = { timeout: 30_000, interval: 100 };

function start(options: Local.LocalJobsOptions) {
  const events: JobEvent[] = [];
  const target = targetOf({ url: `${db.url}?application_name=jobs`, dataDir: db.dataDir });
  const jobs = startLocalJobs(target, { pollMs: 50, onEvent: (event) => events.push(event), ...options });
  onTestFinished(jobs.stop);
  return { ...jobs, count: (kind: JobEvent['kind']) => events.filter((event) => event.kind === kind).length };
}

const SESSIONS = "FROM pg_stat_activity WHERE application_name = 'jobs' AND datname = current_database()";

test('a long log is folded before the interval is over, and stopping leaves no session', async () => {
  await db.query('DELETE FROM t WHERE id = 1');
  const jobs = start({ intervalMs: 3_600_000, maxLiveRows: 5 });
  await expect.poll(() => jobs.count('refreshed'), WAIT).toBe(1);
  await db.query('DELETE FROM t WHERE id = 2');
  expect((await statusOf(db, 't'))?.logLength).toBe(1);
  await db.query('DELETE FROM t WHERE id % 200 = 0');
  await expect.poll(() => jobs.count('refreshed'), WAIT).toBe(2);
  expect(await statusOf(db, 't')).toMatchObject({ rows: 1988, logLength: 0 });
  await jobs.stop();
  await expect.poll(() => db.query(`SELECT ${SESSIONS}`), WAIT).toEqual([]);
  expect(jobs.count('failed')).toBe(0);
});

test('the interval folds a short log, outlives a lost connection, and collects a dropped table', async () => {
  const jobs = start({ intervalMs: 200 });
  await db.query('DELETE FROM t WHERE id = 3');
  await expect.poll(() => jobs.count('refreshed'), WAIT).toBe(1);
  await db.query(`SELECT pg_terminate_backend(pid) ${SESSIONS}`);
  await db.query('DROP TABLE t');
  await expect.poll(() => filesOf(db), WAIT).toEqual([]);
});
