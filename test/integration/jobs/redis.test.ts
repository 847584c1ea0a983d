import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { DEFAULT_TIMING } from '../../../jobs/due.js';
import { QueueDispatcher } from '../../../jobs/queues.js';
import { JobRunner } from '../../../jobs/runner.js';
import { databaseIdentity, SyncSession } from '../../../sync/database/session.js';
import { startWorking } from '../../../tools/sandbox/command.js';
import { RedisServer } from '../../../tools/sandbox/redis.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { createLarge, manifestOf, mirrorLarge, statusOf, targetOf } from '../../support/mirrors.js';
import { eventually, holdBuilds, pendingRequests, startWork } from './support.js';

const db = await fileDatabase();
const redis = await RedisServer.create();
await redis.start();
afterAll(() => redis.kill());
await mirrorLarge(db, 't');
await db.serve('--no-refresh');

const SMALL = { fileUnits: 2, batchUnits: 1, parallelism: 1 };

async function startWorker() {
  const worker = startWork(db, { redisUrl: redis.url, sizes: SMALL, pollMs: 200 });
  const scheduler = () => worker.of('scheduling').at(-1)?.by;
  await eventually(scheduler).toBe('redis');
  return { ...worker, scheduler };
}

async function openQueue(name: string) {
  const connection = new Redis(redis.url);
  onTestFinished(() => connection.disconnect());
  return new Queue(name, { connection, prefix: `sift:${await SyncSession.with(targetOf(db), databaseIdentity)}` });
}

async function expectRefresh(id: number) {
  await db.query(`DELETE FROM t WHERE id = ${id}; SELECT sift.refresh('t')`);
  await eventually(async () => (await statusOf(db, 't'))?.logLength).toBe(0);
}

test('workers split a leaf by pages under one snapshot, with one job that shows its progress', async () => {
  const workers = await Promise.all([startWorker(), startWorker()]);
  const [jobs, builds] = [await openQueue('jobs'), await holdBuilds(db)];
  await createLarge(db, 'slow_big', 16_000);
  await db.query(`SELECT sift.add('slow_big', '{"refreshAfter": 100000}')`);
  await eventually(builds.waiting).toBe(2);
  // Ranges that have yet to begin must not see this.
  await db.query('UPDATE slow_big SET n = n + 1 WHERE id % 100 = 0; DELETE FROM slow_big WHERE id % 333 = 0');
  expect(
    (await jobs.getJobs(['active', 'waiting'])).filter(({ data }) => data.name === 'public.slow_big'),
  ).toHaveLength(1);
  await builds.open();
  await eventually(() => pendingRequests(db)).toBe(0);

  for (const worker of workers) expect(worker.of('copied').length).toBeGreaterThan(0);
  const { base } = await manifestOf(db, 'slow_big');
  expect(base.length).toBeGreaterThan(2);
  expect(base.reduce((sum, { rows }) => sum + rows, 0)).toBe(16_000);
  await expectPushed(db, 'SELECT n, count(*), sum(id) FROM slow_big GROUP BY 1');
  const connection = jobs.opts.connection as Redis;
  expect((await connection.xrange(jobs.toKey('events'), '-', '+')).flat(2)).toContain('progress');
  expect(workers.flatMap((worker) => worker.of('failed'))).toEqual([]);
});

test('workers take a leaf each, and the build outlives the one that leaves', async () => {
  const workers = await Promise.all([startWorker(), startWorker()]);
  const builds = await holdBuilds(db);
  await db.query(`CREATE TABLE parts (id int, pad text) PARTITION BY HASH (id);
    CREATE TABLE slow_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 10);
    CREATE TABLE slow_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 10);
    INSERT INTO parts SELECT id, 'pad' FROM generate_series(1, 6000) id; SELECT sift.add('parts')`);
  await eventually(builds.waiting).toBe(2);
  expect(await (await openQueue('ranges')).getActiveCount()).toBe(2);
  await workers[0].stop();
  await builds.open();
  await eventually(() => pendingRequests(db)).toBe(0);
  await expectPushed(db, 'SELECT count(*), sum(id) FROM parts');
});

test('a failing job is retried with backoff, and its cause stays out of Redis', async () => {
  const worker = await startWorker();
  const jobs = await openQueue('jobs');
  await db.query(`CREATE TABLE bad AS SELECT 0 AS id; SELECT sift.add('bad', '{"where": "1 / id > 0"}')`);
  await eventually(async () => (await jobs.getFailed())[0]?.attemptsMade).toBe(3);
  expect(JSON.stringify(await jobs.getFailed())).not.toContain('division');
  expect(worker.of('failed').filter(({ message }) => message.includes('division')).length).toBeGreaterThanOrEqual(3);
  await db.query(`SELECT sift.add('bad', '{"where": null}')`);
  await eventually(() => pendingRequests(db)).toBe(0);
});

test('jobs go on while Redis is down, and return to it when it is back, empty', async () => {
  const worker = await startWorker();
  await redis.kill();
  await eventually(worker.scheduler).toBe('timer');
  await expectRefresh(1);
  await redis.start();
  await eventually(worker.scheduler).toBe('redis');
  await expectRefresh(2);
  expect(worker.scheduler()).toBe('redis');
  expect(JSON.stringify(worker.events)).not.toContain(redis.password);
});

test("sift worker takes over a killed worker's job", async () => {
  const builds = await holdBuilds(db);
  const doomed = await startWorking({ ...db.env, SIFT_REDIS_URL: redis.url });
  onTestFinished(async () => void (await doomed.stop('SIGKILL')));
  await eventually(doomed.output).toContain('"by":"redis"');
  await db.query("CREATE TABLE slow_one AS SELECT 1 AS id; SELECT sift.add('slow_one')");
  await eventually(builds.waiting).toBe(1);
  await doomed.stop('SIGKILL');
  await builds.open();
  await startWorker();
  await eventually(() => pendingRequests(db)).toBe(0);
});

test('sift worker works with a wrong password, logs no secret, and stops cleanly', async () => {
  const worker = await startWorking({ ...db.env, SIFT_REDIS_URL: redis.url.replace(redis.password, 'not-the-secret') });
  onTestFinished(async () => void (await worker.stop('SIGKILL')));
  await eventually(worker.output).toContain('WRONGPASS');
  await expectRefresh(3);
  expect(await worker.stop()).toBe(0);
  expect(worker.output()).not.toMatch(new RegExp(`not-the-secret|${new URL(db.url).password}`));
});

test('a worker moves to other queues when a failover changes the identity of its database', async () => {
  const [stop, connection] = [new AbortController(), new Redis(redis.url)];
  const context = { target: targetOf(db), timing: DEFAULT_TIMING, report: () => {}, signal: stop.signal };
  const dispatcher = new QueueDispatcher(context, redis.url, new JobRunner(context));
  onTestFinished(async () => {
    stop.abort();
    connection.disconnect();
    await dispatcher.close();
  });
  for (const identity of ['before', 'after']) {
    const hasScheduler = () => {
      dispatcher.takeTurn(identity);
      return connection.exists(`sift:${identity}:turns:repeat`);
    };
    await eventually(hasScheduler).toBe(1);
  }
});
