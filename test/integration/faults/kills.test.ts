// kill -9 at each step of a refresh: answers stay right, writes go on, and the next refresh leaves nothing behind.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { watch } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { filesIn } from '../../../mirror/manifest.js';
import { crashCluster, startCluster } from '../../../tools/sandbox/cluster.js';
import { type Serving, SIFT_ENTRY, startServing } from '../../../tools/sandbox/command.js';
import { Database } from '../../../tools/sandbox/database.js';
import { childrenOf, isAlive } from '../../../tools/sandbox/processes.js';
import { expectPushed, expectSame } from '../../support/compare.js';
import { filesOf, manifestOf, mirrorLarge, refresh, statusOf } from '../../support/mirrors.js';
import { Gate } from './gate.js';

const cluster = await startCluster({ settings: { autovacuum: 'off' } });
const db = await Database.create(cluster.address);
const gate = await Gate.open(db.url);
afterAll(async () => {
  gate.close();
  await db.close().finally(cluster.stop);
});
await mirrorLarge(db, 't');

const SQL = 'SELECT n, count(*), sum(id) FROM t GROUP BY n';
const WAIT = { timeout: 30_000, interval: 50 };
const WRITE = 'UPDATE t SET n = n + 1 WHERE id % 400 = 0';
const INVALIDATE = `ALTER TABLE t DISABLE TRIGGER ALL; ${WRITE}`;
const gated = { ...db.env, DATABASE_URL: gate.url };

async function newFile() {
  const watcher = watch(join(db.dataDir, filesOf(db)[0] ?? '', '..'));
  const known = filesOf(db);
  await new Promise<void>((seen) =>
    watcher.on('change', (_kind, name) => /\.duckdb$/.test(`${name}`) && !known.join().includes(`${name}`) && seen()),
  );
  watcher.close();
}

/** Each with the change that makes a refresh come by. */
const STEPS: [string, string, () => Promise<void>][] = [
  ['renewing the triggers', INVALIDATE, () => gate.hold(/sift\.start_capture/)],
  ['copying the heap', INVALIDATE, () => gate.hold(/sift\.read_pages/)],
  ['writing a file', INVALIDATE, newFile],
  ['storing the manifest', WRITE, () => gate.hold(/sift\.publish_manifest/)],
  ['committing the manifest', WRITE, () => gate.hold(/COMMIT/)],
  ['rotating the log', WRITE, () => gate.hold(/sift\.release_log/)],
];

async function expectUnharmed() {
  await expectSame(db, SQL);
  await db.query(WRITE);
  await expectSame(db, SQL);
}

async function expectRecovery() {
  await refresh(db, 't');
  await expectPushed(db, SQL);
  const named = filesIn(await manifestOf(db, 't')).map(({ file }) => file);
  expect(filesOf(db).sort()).toEqual(named.sort());
}

describe('while a server answers', () => {
  beforeAll(async () => {
    const server = await db.serve('--no-refresh');
    return () => server.stop();
  });

  test.each(STEPS)('the refresh is killed while %s', async (_step, change, reach) => {
    await db.query(change);
    const reached = reach();
    const child = spawn(process.execPath, [SIFT_ENTRY, 'refresh'], { env: gated, stdio: 'ignore' });
    const ended = once(child, 'exit');
    await reached;
    child.kill('SIGKILL');
    expect(await ended).toEqual([null, 'SIGKILL']);
    await expectUnharmed();
    await expectRecovery();
  });

  test.each(STEPS)('PostgreSQL is killed while %s', async (_step, change, reach) => {
    await db.query(change);
    const reached = reach();
    const failed = expect(refresh({ url: gate.url, dataDir: db.dataDir }, 't')).rejects.toThrow();
    await reached;
    await crashCluster(cluster.address);
    db.forgetSessions();
    await failed;
    await expectUnharmed();
    await expectRecovery();
  });
});

describe('with no help but a restart', () => {
  async function serveUntil(change: string, reach: () => Promise<void>): Promise<Serving> {
    await db.query(change);
    const [server] = await Promise.all([startServing([], gated), reach()]);
    return server;
  }

  test.each(STEPS)('the server is killed while %s, and its refresher ends too', async (_step, change, reach) => {
    const server = await serveUntil(change, reach);
    const refreshers = childrenOf(server.pid);
    expect(refreshers).not.toEqual([]);
    await server.stop('SIGKILL');
    await expect.poll(() => refreshers.some(isAlive), WAIT).toBe(false);
    await expectUnharmed();
  });

  test('a killed refresher is replaced, and finishes the work', async () => {
    const server = await serveUntil(INVALIDATE, () => gate.hold(/COMMIT/));
    for (const pid of server.jobPids()) process.kill(pid, 'SIGKILL');
    await expectUnharmed();
    await expect.poll(async () => (await statusOf(db, 't'))?.problem, WAIT).toBeUndefined();
    await expect.poll(() => expectPushed(db, SQL), WAIT).toBeDefined();
    await server.stop();
  });
});
