// Files, disks and processes that go bad: no wrong answer, no failed write, and DuckDB again afterwards.
import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ask, FORCED } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import { explain } from '../../../equiv/execution.js';
import { runSift, startServing } from '../../../tools/sandbox/command.js';
import { executionOf, expectDeclined, expectPushed, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { BUILT, FOLDED, manifestOf, mirrorLarge, refresh } from '../../support/mirrors.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');
const SQL = 'SELECT n, sum(id), max(length(label)) FROM t GROUP BY n';
const WRITE = 'UPDATE t SET n = n + 1 WHERE id % 400 = 0';
const WAIT = { timeout: 30_000, interval: 100 };

async function serve(variables: NodeJS.ProcessEnv = {}, args = ['--no-refresh']) {
  const server = await startServing(args, { ...db.env, ...variables });
  onTestFinished(() => server.stop('SIGKILL').then(() => {}));
  return server;
}

async function expectPushedSoon(sql: string) {
  await expect.poll(async () => (await executionOf(db, sql)).why, WAIT).toBe('');
  await expectPushed(db, sql);
}

test('a file that is corrupt but has its size is found, and rebuilt', async () => {
  const server = await serve();
  await db.query(`ALTER TABLE t SET (fillfactor = 100);
    INSERT INTO t SELECT g, 1, md5(g::text) || md5((-g)::text) FROM generate_series(3000, 20000) g`);
  const positions = { 'in a block of values': (size: number) => size >> 1, 'in its header': () => 10 };
  for (const position of Object.values(positions)) {
    await db.query(WRITE);
    await refresh(db, 't', { compact: true });
    const file = (await manifestOf(db, 't')).base[0]?.file ?? '';
    const path = join(db.dataDir, file);
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.fill(85, position(bytes.length), position(bytes.length) + 8));

    const everything = 'SELECT sum(id), sum(n), count(DISTINCT label) FROM t';
    await expectDeclined(db, everything, /damaged/);
    await expect.poll(server.output, WAIT).toContain(file);
    expect(existsSync(path)).toBe(false);
    expect(await refresh(db, 't')).toEqual(BUILT);
    await expectPushed(db, everything);
  }
});

test('queries and refreshes leave the last of the disk alone', async () => {
  const scarce = { SIFT_MIN_FREE_DISK: '1000TB' };
  await serve(scarce);
  await db.query(WRITE);
  await expectDeclined(db, SQL, /SIFT_MIN_FREE_DISK/);
  const { code, stderr } = await runSift(['refresh'], { ...db.env, ...scarce });
  expect([code, stderr]).toEqual([1, expect.stringContaining('SIFT_MIN_FREE_DISK')]);
  expect(await refresh(db, 't')).toEqual(FOLDED);
});

test('a hung server is given up on, and answers again when it wakes', async () => {
  const server = await serve();
  const client = await db.connect(...FORCED);
  const question = { sql: SQL };
  expect((await explain(client, question)).pushed).toBe(true);
  process.kill(server.queryPid(), 'SIGSTOP');
  await db.query(WRITE);
  const expected = await ask(await db.session(), question);
  expect(difference(expected, await ask(client, question), question)).toBeUndefined();
  expect((await explain(client, question)).why).toMatch(/did not answer in time/);
  process.kill(server.queryPid(), 'SIGCONT');
  await expectPushedSoon(SQL);
});

test('a log that overflowed while nothing refreshed is rebuilt once the server is back', async () => {
  await mirrorLarge(db, 'flooded', { definition: { logLimit: 4 } });
  await db.query('DO $$BEGIN FOR i IN 1..2000 LOOP UPDATE flooded SET n = n + 1 WHERE id = i; END LOOP; END$$');
  await expectSame(db, 'SELECT sum(n) FROM flooded');
  await serve({}, []);
  await expectPushedSoon('SELECT sum(n) FROM flooded');
});

test('a full disk fails the refresh and nothing else', async ({ skip }) => {
  const place = { url: db.url, dataDir: `${db.dataDir}_small` };
  mkdirSync(place.dataDir);
  const mounted = spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=16m', 'tmpfs', place.dataDir]).status === 0;
  skip(!mounted, 'mounting a small file system needs root');
  onTestFinished(() => void spawnSync('umount', ['--lazy', place.dataDir]));
  await db.sift('move', place.dataDir);
  await refresh(place, 't');
  const server = await serve({ SIFT_DATA_DIR: place.dataDir, SIFT_MIN_FREE_DISK: '0' });
  await expectPushedSoon(SQL);

  const ballast = join(place.dataDir, 'ballast');
  const fill = () => expect(() => appendFileSync(ballast, Buffer.alloc(16 << 20))).toThrow(/ENOSPC/);
  fill();
  await expectDeclined(db, 'SELECT id FROM t WHERE n > 1', /disk is full/);
  await db.query(WRITE);
  await expectDeclined(db, 'SELECT id FROM t WHERE n > 1', /disk is full/);
  await expectSame(db, SQL);
  await expect(refresh(place, 't')).rejects.toThrow(/no space left/i);

  // Room for the spool, but not for DuckDB's file.
  writeFileSync(ballast, readFileSync(ballast).subarray(64 << 10));
  await expect(refresh(place, 't')).rejects.toThrow(/no space left/i);
  await expectSame(db, SQL);

  rmSync(ballast);
  expect(await refresh(place, 't')).toEqual(FOLDED);
  await expectPushed(db, SQL);
  expect(server.output()).not.toContain('"error"');
});
