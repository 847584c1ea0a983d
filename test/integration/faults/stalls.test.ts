// A refresh that stops moving, for whatever reason, must not keep its snapshot or its locks.
import { spawn } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Engine } from '../../../mirror/engine.js';
import { Preempted } from '../../../sync/database/contention.js';
import { withGuardedSession } from '../../../sync/database/guarded-session.js';
import { SyncSession } from '../../../sync/database/session.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { refreshMirror } from '../../../sync/refresh/refresh.js';
import { SIFT_ENTRY } from '../../../tools/sandbox/command.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, FOLDED, refresh, targetOf } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await db.query(`CREATE TABLE t WITH (autovacuum_enabled = off) AS
  SELECT id, repeat(md5(id::text), 30) AS text FROM generate_series(1, 40000) id`);
await add(db, 't');
const table = await resolveTable(targetOf(db), 't');
const WAIT = { timeout: 30_000, interval: 20 };
const impatient = { ...targetOf(db), stallMs: 600 };

const jobs = (condition = 'true') =>
  db.query(`SELECT FROM pg_stat_activity a WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND backend_type = 'client backend' AND ${condition}
    AND (backend_xmin IS NOT NULL OR EXISTS (SELECT FROM pg_locks WHERE pid = a.pid AND locktype <> 'virtualxid'))`);

test('a disk that fills amid the COPY of a fold fails the refresh, and leaves no session behind', async () => {
  await db.query('UPDATE t SET id = -id WHERE id <= 3000');
  const requireRoom = Engine.prototype.requireRoom;
  vi.spyOn(Engine.prototype, 'requireRoom').mockImplementationOnce(function (this: Engine) {
    requireRoom.call(Object.create({ dataDir: this.dataDir, options: { minFreeBytes: Infinity } }));
  });
  await expect(refresh(db, 't')).rejects.toThrow('SIFT_MIN_FREE_DISK');
  await expect.poll(jobs, WAIT).toEqual([]);
  expect(await refresh(db, 't')).toEqual(FOLDED);
  await expectPushed(db, 'SELECT sum(id) FROM t');
});

test('DDL does not wait for a refresh whose process is stopped', async () => {
  await db.query('UPDATE t SET id = -id WHERE abs(id) = 1');
  const child = spawn(process.execPath, [SIFT_ENTRY, 'compact', 't'], { env: db.env, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const holding =
    "EXISTS (SELECT FROM pg_locks WHERE pid = a.pid AND relation = 't'::regclass) AND query ~ 'read_pages'";
  await expect.poll(() => jobs(holding), { ...WAIT, interval: 2 }).not.toEqual([]);
  child.kill('SIGSTOP');
  // Far less than the time after which a silent session is ended in any case.
  await db.query("SET lock_timeout = '5s'; ALTER TABLE t ADD note text");
  child.kill('SIGCONT');
  await expect.poll(() => child.exitCode, WAIT).toBe(0);
  await expectPushed(db, 'SELECT sum(id), count(note) FROM t');
});

test('PostgreSQL ends a session whose client reads no more of a COPY', async () => {
  const stuck = withGuardedSession(impatient, { relations: [table.oid] }, undefined, async (session) => {
    await session.run('BEGIN ISOLATION LEVEL REPEATABLE READ');
    await session.copyOut("COPY (SELECT sift.read_pages('public.t', 0, 1000000)) TO STDOUT", async (data) => {
      await expect.poll(() => jobs("wait_event = 'ClientWrite'"), WAIT).toHaveLength(1);
      await expect.poll(jobs, WAIT).toEqual([]);
      for await (const _ of data);
    });
  });
  await expect(stuck).rejects.toThrow(Preempted);
});

test('a session outlives work elsewhere, but not work that hangs', async () => {
  await SyncSession.with(impatient, async (session) => {
    await session.run('SELECT pg_advisory_lock(1)');
    await db.query('SELECT pg_sleep(1.5)');
    expect(await jobs()).toHaveLength(1);
    session.quietLimitMs = 0;
    await expect.poll(jobs, WAIT).toEqual([]);
  });
});

test('a refresh that hangs in a live process loses its snapshot, and is tried again', async () => {
  await db.query('UPDATE t SET id = -id WHERE abs(id) = 2');
  const connect = Engine.prototype.connect;
  vi.spyOn(Engine.prototype, 'connect').mockImplementationOnce(async function (this: Engine) {
    const connection = await connect.call(this);
    const run = connection.run.bind(connection);
    vi.spyOn(connection, 'run').mockImplementationOnce(async (sql) => {
      expect(await jobs('backend_xmin IS NOT NULL AND xact_start < query_start')).toHaveLength(1);
      await expect.poll(() => jobs("state = 'idle in transaction'"), WAIT).toEqual([]);
      return run(sql);
    });
    return connection;
  });
  expect(await refreshMirror(impatient, table, { sizes: { quietMs: { least: 0, perPage: 0 } } })).toEqual(FOLDED);
});
