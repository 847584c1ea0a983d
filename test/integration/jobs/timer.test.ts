import { existsSync, mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { filesIn } from '../../../mirror/manifest.js';
import { Paused } from '../../../sync/database/pause.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { purgeNow } from '../../../sync/files/purge.js';
import { fileDatabase } from '../../support/database.js';
import {
  add,
  createLarge,
  filesOf,
  manifestOf,
  mirrorLarge,
  refresh,
  statusOf,
  targetOf,
} from '../../support/mirrors.js';
import { eventually, holdBuilds, startWork } from './support.js';

const db = await fileDatabase();
afterEach(async () => void (await db.query('DROP TABLE IF EXISTS a, b')));

const baseOf = async (table: string) => (await manifestOf(db, table)).base.map(({ file }) => file);

test('each mirror keeps its own schedule, given as flags', async () => {
  await createLarge(db, 'a');
  await mirrorLarge(db, 'b');
  const refused = await db.trySift('add', 'a', '--refresh-schedule', 'often');
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--refresh-schedule must be an interval') });
  await db.sift('add', 'a', '--compact-schedule', '* * * * * *', '--collect-schedule', '1s');
  const old = await baseOf('a');
  await db.query("SELECT sift.refresh('a'), sift.refresh('b')");
  startWork(db);
  await eventually(() => db.query('SELECT FROM sift.requests')).toEqual([]);

  await db.query('DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 1');
  await eventually(() => baseOf('a')).not.toEqual(old);
  await eventually(() => filesOf(db)).not.toContain(old[0]);
  expect((await statusOf(db, 'b'))?.logLength).toBe(1);
  await db.query(`SELECT sift.add('b', '{"refreshSchedule": "1s"}')`);
  await eventually(() => db.query('SELECT FROM sift.requests')).toEqual([]);
  await db.query('DELETE FROM b WHERE id = 2');
  await eventually(async () => (await statusOf(db, 'b'))?.rows).toBe(1998);
});

test('the sidecar schedule restores a sidecar, and otherwise leaves the log alone', async () => {
  await db.query('CREATE TABLE a AS SELECT id FROM generate_series(1, 20000) id');
  await add(db, 'a', { definition: { sidecarSchedule: '1s' } });
  await db.query('DELETE FROM a WHERE id = 1');
  const jobs = startWork(db);
  await eventually(() => jobs.of('refreshed').length).toBe(1);
  rmSync(join(db.dataDir, (await manifestOf(db, 'a')).sidecars?.file ?? 'none'));
  await eventually(() => jobs.of('refreshed').at(-1)?.task).toBe('sidecars');
  await jobs.stop();
  await db.query('DELETE FROM a WHERE id = 2');
  expect(await refresh(db, 'a', { onlyForSidecars: true })).toMatchObject({ unchanged: 1 });
});

test('the scheduled purge rebuilds a base that lost a row, spares one that only grew, and clears old spool', async () => {
  for (const name of ['a', 'b']) await mirrorLarge(db, name, { definition: { purgeWithin: '2s' } });
  const [a, b] = [await baseOf('a'), await baseOf('b')];
  await db.query("DELETE FROM a WHERE id = 1; INSERT INTO b VALUES (0, 0, 'new')");
  const leftover = join(db.dataDir, 'spool/elsewhere.1.0/s0');
  mkdirSync(dirname(leftover));
  writeFileSync(leftover, 'rows');
  utimesSync(leftover, 0, 0);
  const jobs = startWork(db, { intervalMs: 500 });
  await eventually(() => filesOf(db)).not.toContain(a[0]);
  expect((await manifestOf(db, 'a')).delta).toBeUndefined();
  await eventually(() => existsSync(leftover)).toBe(false);
  await jobs.stop();
  await refresh(db, 'b');
  expect(await refresh(db, 'b', { purge: true })).toMatchObject({ unchanged: 1 });
  expect(await baseOf('b')).toEqual(b);
});

test('compact --purge leaves no older file and no wish, and fails while a snapshot keeps them', async () => {
  await mirrorLarge(db, 'a');
  const folder = dirname((await baseOf('a'))[0] ?? '');
  const wishes = join(db.dataDir, folder, 'wishes');
  mkdirSync(wishes);
  writeFileSync(join(wishes, 'r.json'), 'a literal');
  await db.query('DELETE FROM a WHERE id = 1');
  const reader = await db.connect();
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  const purging = purgeNow(targetOf(db), await resolveTable(targetOf(db), 'a'), { retryForMs: 0 });
  await expect(purging).rejects.toThrow('its old files remain');
  await reader.query('COMMIT');

  await db.query('DELETE FROM a WHERE id = 2');
  expect(await db.sift('compact', '--purge', 'a')).toContain('public.a: purged');
  const manifest = await manifestOf(db, 'a');
  expect(filesOf(db).filter((file) => file.startsWith(`${folder}/`))).toEqual(
    filesIn(manifest).map(({ file }) => file),
  );
  expect(manifest.base.map(({ rows }) => rows)).toEqual([1998]);
  expect(existsSync(wishes)).toBe(false);
});

test('long builds, more than there are places, hold up no refresh', async () => {
  await mirrorLarge(db, 'a');
  const names = [1, 2, 3, 4, 5].map((n) => `slow${n}`);
  const builds = await holdBuilds(db);
  for (const name of names) await db.query(`CREATE TABLE ${name} AS SELECT 1 AS id; SELECT sift.add('${name}')`);
  const jobs = startWork(db, { longMs: 2000 });
  await eventually(() => new Set(jobs.of('progress').map(({ table }) => table)).size).toBeGreaterThanOrEqual(2);
  await db.query("DELETE FROM a WHERE id = 1; SELECT sift.refresh('a')");
  await eventually(async () => (await statusOf(db, 'a'))?.rows).toBe(1999);
  expect(jobs.of('postponed').length).toBeGreaterThan(0);

  await builds.open();
  await eventually(() => db.query('SELECT FROM sift.requests')).toEqual([]);
  expect(jobs.of('failed')).toEqual([]);
  await db.query(`DROP TABLE ${names}`);
});

test('a pause stops running builds, holds for new processes, and ends with resume', async () => {
  const builds = await holdBuilds(db);
  await db.query(
    "CREATE TABLE slow_job AS SELECT 1 AS id; CREATE TABLE slow_command AS SELECT 1 AS id; SELECT sift.add('slow_job')",
  );
  const command = add(db, 'slow_command').catch((error) => error);
  const first = startWork(db);
  await eventually(builds.waiting).toBe(2);
  await db.sift('pause');
  expect(await command).toBeInstanceOf(Paused);
  await eventually(() => first.of('paused')).toEqual([{ kind: 'paused', table: 'public.slow_job' }]);
  await first.stop();
  await builds.open();

  await db.query('REFRESH MATERIALIZED VIEW sift.pauses');
  const second = startWork(db);
  await expect(refresh(db, 'slow_job')).rejects.toThrow('paused');
  expect((await db.trySift('resume', 'slow_job')).stderr).toContain('without names');
  expect(second.of('refreshed')).toEqual([]);
  await db.sift('resume');
  await eventually(() => second.of('refreshed').length).toBe(2);
});
