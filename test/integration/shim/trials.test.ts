// A trial of the normal plan must go unnoticed. Each query here is new and costs enough to get one on its first run.
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { executionOf } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query('CREATE TABLE t AS SELECT id, id % 2 AS g FROM generate_series(1, 400000) id; ANALYZE t');
await db.accelerate();
const connect = () => db.connect('sift.transparent = on', 'jit = off', 'max_parallel_workers_per_gather = 0');

test("a user's cancel is not taken for the one that ends the trial", async () => {
  // The first call waits for the end of the trial, and sends a cancel before that has been cleaned up.
  await db.query(`CREATE SEQUENCE calls;
    CREATE FUNCTION cancel_late(n int) RETURNS int STABLE COST 1 LANGUAGE plpgsql AS $$
    BEGIN
      IF nextval('calls') = 1 THEN PERFORM pg_sleep(20); END IF;
      RETURN n;
    EXCEPTION WHEN query_canceled THEN
      PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(20);
    END $$`);
  await expect((await connect()).query('SELECT sum(cancel_late(g)) FROM t')).rejects.toMatchObject({ code: '57014' });
});

test("a plan that reads another wrapper's foreign table gets no trial", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'sift-program-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // PostgreSQL may run as another user.
  chmodSync(folder, 0o777);
  const file = join(folder, 'runs');
  await db.query(`CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE program (n int) SERVER files OPTIONS (program 'echo 1 | tee -a ${file}')`);
  const sql = 'SELECT total FROM (SELECT sum(g)::int AS total FROM t) s WHERE (SELECT max(n) FROM program) = 1';
  expect((await (await connect()).query(sql)).rows).toEqual([{ total: 200_000 }]);
  expect(readFileSync(file, 'utf8')).toBe('1\n');
  expect((await executionOf(db, sql)).fragments).toBe(1);
});

test("a function's notices reach the client once", async () => {
  await db.query(`CREATE FUNCTION loud() RETURNS bool STABLE LANGUAGE plpgsql AS $$
    BEGIN RAISE NOTICE 'loud'; RETURN true; END $$`);
  const client = await connect();
  const notices: unknown[] = [];
  client.on('notice', ({ message }) => notices.push(message));
  await client.query('BEGIN');
  expect((await client.query('SELECT max(id) FROM t WHERE loud()')).rows).toEqual([{ max: 400_000 }]);
  expect(notices).toEqual(['loud']);
  expect((await client.query('SHOW client_min_messages')).rows).toEqual([{ client_min_messages: 'notice' }]);
  await client.query('COMMIT');
});
