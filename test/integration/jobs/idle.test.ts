import { rmSync, truncateSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { DEFAULT_TIMING } from '../../../jobs/due.js';
import type { JobContext } from '../../../jobs/job.js';
import { maintain } from '../../../jobs/maintain.js';
import { Poll } from '../../../jobs/poll.js';
import { TaskHistoryStore } from '../../../jobs/task-history.js';
import { WISHES } from '../../../mirror/layout.js';
import { currentWishFiles } from '../../../sidecars/wishes.js';
import { databaseIdentity, withExtension } from '../../../sync/database/session.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { fileDatabase } from '../../support/database.js';
import { add, filesOf, manifestOf, statusOf, targetOf } from '../../support/mirrors.js';
import { eventually } from './support.js';

const db = await fileDatabase();
await db.query(`CREATE TYPE mood AS ENUM ('sad', 'glad');
  CREATE TABLE bystander AS SELECT 1 AS id;
  CREATE TABLE t (id int, mood mood) PARTITION BY RANGE (id);
  CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (100);
  INSERT INTO t SELECT generate_series(0, 99), 'sad'`);
for (const name of ['bystander', 't']) await add(db, name);

/** With no interval, each mirror's refresh is due at every poll. */
const context: JobContext = {
  target: targetOf(db),
  timing: { ...DEFAULT_TIMING, intervalMs: 0 },
  report: () => {},
  signal: new AbortController().signal,
};

/** `use` gets a function that polls once, runs the jobs unless told not to, and returns the names of their mirrors. */
function withPoll(use: (turn: (runs?: boolean) => Promise<string[]>) => Promise<void>) {
  return withExtension(context.target, async (session) => {
    const poll = new Poll(session, await databaseIdentity(session), context);
    const turn = async (runs = true) => {
      const jobs = (await poll.dueJobs()).filter((job) => job.kind === 'maintain');
      if (runs) for (const job of jobs) await maintain(context, job, {});
      return jobs.map(({ name }) => name);
    };
    await eventually(turn).toEqual([]);
    await use(turn);
  });
}

const basePath = async (leaf: string) => join(db.dataDir, (await manifestOf(db, leaf)).base[0]?.file ?? 'none');

test('idle mirrors get no job, whatever else the database does, and not from a new process either', async () => {
  await withPoll(async (turn) => {
    await db.query('CREATE TABLE unrelated AS SELECT 1 AS id; ANALYZE t; CREATE TEMP TABLE scratch (id int)');
    expect(await turn()).toEqual([]);
  });
  await withExtension(context.target, async (session) => {
    const jobs = await new Poll(session, await databaseIdentity(session), context).dueJobs();
    expect(jobs).toEqual([{ kind: 'sweep' }]);
  });
});

test.each<[string, string | (() => Promise<void>)]>([
  ['a write', 'DELETE FROM t WHERE id = 1'],
  ['a write that was rolled back', 'BEGIN; DELETE FROM t WHERE id = 3; ROLLBACK'],
  ['a request', "SELECT sift.refresh('t')"],
  ['a new column', 'ALTER TABLE t ADD n int DEFAULT 1'],
  ['a renamed column', 'ALTER TABLE t RENAME n TO m'],
  ['a renamed label', "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"],
  ['a rewrite', 'VACUUM FULL t1'],
  ['a disabled trigger', 'ALTER TABLE t1 DISABLE TRIGGER ALL'],
  ['a new partition', 'CREATE TABLE t2 PARTITION OF t DEFAULT; INSERT INTO t VALUES (100)'],
  ['a detached partition', 'ALTER TABLE t DETACH PARTITION t2'],
  ['a lost manifest', "SELECT sift.amend_manifest('t1', '')"],
  ['an emptied log', "SELECT sift.reset_log(sift.log_name('t'::regclass)::regclass)"],
  ['a dropped log', "CALL sift.drop_log('t'::regclass)"],
  ['a missing file', async () => rmSync(await basePath('t1'))],
  ['a file cut short', async () => truncateSync(await basePath('t1'), 100)],
])('%s wakes only its own mirror, which is mended and goes idle again', (_, change) =>
  withPoll(async (turn) => {
    await (typeof change === 'string' ? db.query(change) : change());
    expect(await turn()).toEqual(['public.t']);
    expect(await statusOf(db, 't')).toMatchObject({ problem: undefined, logLength: 0 });
    await eventually(turn).toEqual([]);
  }),
);

test('a wish wakes its mirror, and so does its lapse', async () => {
  await db.query('CREATE TABLE wished AS SELECT id, id % 7 AS kind FROM generate_series(1, 100000) AS id');
  await add(db, 'wished');
  const server = await db.serve('--no-refresh');
  const client = await db.session('sift.transparent = on', 'sift.min_cost = 0', 'sift.result_cache = off');
  const folder = dirname(await basePath('wished'));
  const wanted = async () => (await manifestOf(db, 'wished')).sidecars?.wanted;
  await withPoll(async (turn) => {
    const before = await wanted();
    const ask = () => client.query('SELECT kind, sum(id) FROM wished GROUP BY 1').then(() => currentWishFiles(folder));
    await eventually(ask).toContainEqual(expect.stringContaining(WISHES));
    await server.stop();
    expect(await turn()).toEqual(['public.wished']);
    expect(await wanted()).not.toBe(before);
    await eventually(turn).toEqual([]);

    for (const path of currentWishFiles(folder)) utimesSync(path, 0, 0);
    expect(await turn()).toEqual(['public.wished']);
    expect(await wanted()).toBe(before);
  });
});

test('a mirror is not idle while old files wait for a snapshot', () =>
  withPoll(async (turn) => {
    const old = (await manifestOf(db, 't1')).base[0]?.file;
    const reader = await db.connect();
    await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    await db.query('UPDATE t SET m = 2');
    for (let round = 0; round < 3; round++) expect(await turn()).toEqual(['public.t']);
    await reader.query('COMMIT');
    await eventually(turn).toEqual([]);
    expect(filesOf(db)).not.toContain(old);
  }));

test('a locked log is not taken for an empty one, and wakes no other mirror', () =>
  withPoll(async (turn) => {
    const locker = await db.connect();
    await locker.query("BEGIN; CALL sift.drop_log('t'::regclass)");
    expect(await turn(false)).toEqual(['public.t']);
    await locker.query('ROLLBACK');
    expect(await turn()).toEqual([]);
  }));

test('a scheduled time that finds the mirror idle is not made up for later, but a purge runs', async () => {
  const { oid } = await resolveTable(context.target, 't');
  const histories = new TaskHistoryStore(db.dataDir, await withExtension(context.target, databaseIdentity));
  const makeDue = (task: string) => histories.update(oid, ({ began }) => ({ began: { ...began, [task]: 0 } }));
  const firstPoll = () =>
    withExtension(context.target, async (session) =>
      new Poll(session, await databaseIdentity(session), context).dueJobs(),
    );
  await db.query(`SELECT sift.add('t', '{"refreshSchedule": "1d"}')`);
  await withPoll(async () => {});
  makeDue('refresh');
  expect(await firstPoll()).toEqual([{ kind: 'sweep' }]);
  await db.query('DELETE FROM t WHERE id = 2');
  expect(await firstPoll()).toEqual([{ kind: 'sweep' }]);

  await db.sift('refresh', 't');
  makeDue('purge');
  expect(await firstPoll()).toContainEqual(expect.objectContaining({ kind: 'maintain', oid }));
});
