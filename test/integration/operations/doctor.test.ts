import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createRole, fileDatabase, testDatabase } from '../../support/database.js';
import { add, filesOf, mirrorLarge, refresh, statusOf } from '../../support/mirrors.js';
import { diagnose } from './support.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');

test('status --json --check fails while the server is down, and passes once it answers', async () => {
  const down = await db.trySift('status', '--json', '--check');
  expect(down.code).toBe(1);
  expect(JSON.parse(down.stdout)).toMatchObject({
    ok: false,
    mirrors: [{ name: 'public.t', rows: 2000, logLength: 0 }],
    findings: expect.arrayContaining([
      {
        check: 'server',
        level: 'problem',
        message: expect.stringContaining('nothing listens'),
        fix: 'Run `sift serve`.',
      },
    ]),
  });

  const server = await db.serve();
  await expect.poll(async () => (await diagnose(db)).refresher, { timeout: 20_000 }).toMatch(/^ok/);
  expect(await db.trySift('status', '--check')).toMatchObject({ code: 0 });
  expect(await db.sift('doctor')).toMatch(/^(ok .*\n){9,}$/);
  await server.stop();
});

test('a server that hangs, has another data directory, or has another password', async () => {
  const server = await db.serve('--no-refresh');
  process.kill(server.queryPid(), 'SIGSTOP');
  const hung = await diagnose(db).finally(() => process.kill(server.queryPid(), 'SIGCONT'));
  expect(hung.server).toMatch(/^problem: .*did not answer in time => .*restart/);

  const elsewhere = await diagnose({ url: db.url, dataDir: join(db.dataDir, 'elsewhere') });
  expect(elsewhere.mirrors).toMatch(/^unchecked/);
  expect(elsewhere['data-directory']).toMatch(/^problem: .* is another => Unset SIFT_DATA_DIR.*\n.*does not exist/);

  await db.query("ALTER USER MAPPING FOR PUBLIC SERVER sift OPTIONS (SET salt 'another')");
  expect((await diagnose(db)).server).toMatch(/^problem: .*password.* => Restart/);
  await server.stop();
});

test('a long log, no refresher, a pause, an old snapshot, low disk and an open data directory', async () => {
  const reader = await db.connect();
  const { rows } = await reader.query('SELECT pg_backend_pid() AS pid');
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  onTestFinished(() => reader.end());
  await db.query('DELETE FROM t WHERE id IN (1, 500, 1000)');
  const calm = await diagnose(db);
  expect([calm.logs, calm.snapshots, calm.disk, calm['data-directory']].join('')).toMatch(/^(ok.*\n){4}$/);
  expect(calm.refresher).toMatch(/^warning: none is connected/);

  for (const path of [db.dataDir, join(db.dataDir, 'mirrors')]) chmodSync(path, 0o755);
  await db.sift('pause');
  const found = await diagnose(db, { logLength: 3, staleMs: 0, snapshotMs: 0, freeBytes: 1e18 });
  await db.sift('resume');
  expect(found.pauses).toMatch(/^warning: .*public.t => Run `sift resume`/);
  expect(found.logs).toMatch(/^problem: .*public.t has 3 changes.* => Run `sift refresh public.t`/);
  expect(found.refresher).toMatch(/^problem: .*public.t => Run `sift serve`/);
  expect(found.snapshots).toContain(`pg_terminate_backend(${rows[0].pid})`);
  expect(found.disk).toMatch(/^problem: .* => Free some space/);
  expect(found['data-directory']).toMatch(/^problem: .* => chmod 700 .*mirrors/);
});

test('no preload, settings, and foreign tables that have gone astray', async () => {
  await db.query(`CREATE TABLE "Gone" (n int)`);
  await add(db, '"Gone"');
  await db.query(`CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast; DROP TABLE "Gone";
    ALTER EVENT TRIGGER sift_follow_change DISABLE; ALTER TABLE t ADD extra int;
    ALTER DATABASE ${db.name} RESET session_preload_libraries; ALTER DATABASE ${db.name} SET sift.enabled = off`);
  const found = await diagnose(db);
  expect(found.preload).toMatch(/^problem: .* => Run `sift init`/);
  expect(found.settings).toContain(`ALTER DATABASE ${db.name} RESET sift.enabled`);
  expect(found['foreign-tables']).toMatch(
    /ENABLE ALWAYS\n.*DROP FOREIGN TABLE fast."Gone"\nproblem.*follow_heap_tables/,
  );
  expect(found.mirrors).toMatch(/^problem: .*columns that have changed => `sift refresh public.t`/);
  await db.query('ALTER EVENT TRIGGER sift_follow_change ENABLE ALWAYS');
});

test('doctor says what it could not check', async () => {
  const bare = await testDatabase({ init: false });
  expect(await bare.trySift('doctor')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^problem +shim: .*\n +Run `sift init`.\nunchecked +preload, server/),
  });
  const found = await diagnose({
    url: Object.assign(new URL(db.url), { password: 'wrong' }).href,
    dataDir: db.dataDir,
  });
  expect(found.database).toMatch(/^problem: .*password authentication failed.* => Check the user/);
  expect(Object.values(found).join('')).toMatch(/unchecked[\s\S]*ok: .* free/);
});

test('sift.status agrees with the command, for monitors only, and neither waits for locks nor keeps them', async () => {
  await db.query(`CREATE TABLE p (id int) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (5000); CREATE TABLE p2 PARTITION OF p DEFAULT;
    INSERT INTO p SELECT generate_series(1, 6000)`);
  await add(db, 'p');
  await db.query('DELETE FROM p WHERE id IN (1, 2); INSERT INTO p VALUES (7)');
  await refresh(db, 'p');
  await db.query('DELETE FROM p WHERE id = 3');

  const monitor = await db.connect(`ROLE ${await createRole(db, 'monitor', 'IN ROLE pg_monitor')}`);
  const read = async () => (await monitor.query("SELECT * FROM sift.status WHERE mirror = 'public.p'")).rows[0];
  const { bytes, refreshedAt } = (await statusOf(db, 'p')) ?? {};
  await monitor.query('BEGIN');
  const row = await read();
  expect(row).toMatchObject({ leaves: 2, rows: '5999', bytes: `${bytes}`, log_length: '1', problem: null });
  expect(row.refreshed_at).toEqual(refreshedAt);
  expect(row.log_fill).toBeGreaterThan(0);

  await db.query("BEGIN; SET LOCAL lock_timeout = '1s'; TRUNCATE p2");
  expect(await read()).toMatchObject({ problem: 'its partition public.p2 is locked by another transaction' });
  await db.query('COMMIT');
  await monitor.query('COMMIT');
  expect((await read()).problem).toBe((await statusOf(db, 'p'))?.problem);
  expect((await read()).problem).toContain('truncated');

  const stranger = await db.connect(`ROLE ${await createRole(db, 'stranger')}`);
  for (const sql of ['TABLE sift.status', "SELECT sift.mirror_status('p'::regclass)", 'SELECT sift.ping()']) {
    await expect(stranger.query(sql)).rejects.toMatchObject({ code: '42501' });
  }
});

test('add --dry-run changes nothing, and is near the real size', async () => {
  await db.query(`CREATE TABLE wide (id int, n int, label text) WITH (fillfactor = 60); CREATE TABLE empty (n int);
    INSERT INTO wide SELECT id, id % 1000, 'the label numbered ' || id % 5000 FROM generate_series(1, 300000) id`);
  const files = filesOf(db);
  const printed = await db.sift('add', '--dry-run', 'wide', 'empty');
  expect(printed).toContain('public.empty: about 0 rows');
  expect(filesOf(db)).toEqual(files);
  expect(await statusOf(db, 'wide')).toBeUndefined();

  await add(db, 'wide');
  const [, rows = '', megabytes] = /wide: about ([\d,]+) rows in ([\d.]+) MB/.exec(printed) ?? [];
  expect(Number(rows.replace(',', '')) / 300_000).toBeCloseTo(1, 1);
  expect(Math.abs(Math.log2((Number(megabytes) * 1e6) / Number((await statusOf(db, 'wide'))?.bytes)))).toBeLessThan(1);
});
