// A cluster of its own, since a standby changes what `sift init` and garbage collection do in every database.
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { startCluster } from '../../../tools/sandbox/cluster.js';
import { Database } from '../../../tools/sandbox/database.js';
import { expectPushed, expectSame } from '../../support/compare.js';
import { createLarge, FOLDED, filesOf, mirrorLarge, refresh, statusOf } from '../../support/mirrors.js';
import { runProgram } from '../../support/programs.js';
import { startStandby } from '../../support/standby.js';

const cluster = await startCluster({ settings: { wal_level: 'logical' } });
afterAll(cluster.stop);
const db = await Database.create(cluster.address);
afterAll(() => db.close());
await db.serve('--no-refresh');
await mirrorLarge(db, 't');

const retryOnContention = { timeout: 20_000 };

test("a logical subscriber's mirror follows the first copy and the applied rows", async () => {
  const publisher = await Database.create(cluster.address, { init: false });
  await createLarge(publisher, 'applied');
  await publisher.query('CREATE PUBLICATION p FOR ALL TABLES');
  await publisher.query("SELECT pg_create_logical_replication_slot('s', 'pgoutput')");
  await mirrorLarge(db, 'applied');
  await db.query('DELETE FROM applied');
  await db.query(`CREATE SUBSCRIPTION s CONNECTION '${publisher.url}' PUBLICATION p WITH (create_slot = false)`);
  onTestFinished(async () => {
    await db.query('DROP SUBSCRIPTION s');
    await publisher.close();
  });

  const sql = 'SELECT count(*), sum(id), sum(n) FROM applied';
  const caughtUp = async () => expect.poll(() => db.query(sql), retryOnContention).toEqual(await publisher.query(sql));
  await caughtUp();
  await expectPushed(db, 'TABLE applied');
  await refresh(db, 'applied');

  await publisher.query(`INSERT INTO applied VALUES (5000, 1, 'new'); DELETE FROM applied WHERE id % 400 = 0;
    UPDATE applied SET n = 77 WHERE id < 30; UPDATE applied SET id = -id WHERE id = 99`);
  await caughtUp();
  await expectPushed(db, 'TABLE applied');
  expect(await refresh(db, 'applied')).toEqual(FOLDED);
  await expectPushed(db, 'TABLE applied');

  await publisher.query("TRUNCATE applied; INSERT INTO applied SELECT generate_series(1, 2100), 1, 'again'");
  await caughtUp();
  await expectSame(db, 'TABLE applied');
  await refresh(db, 'applied');
  await expectPushed(db, 'TABLE applied');
});

test('a standby is accelerated at its own snapshot, through a conflict and after promotion', async () => {
  const standby = await startStandby(db);
  const { connect, run } = standby;
  const [reader, admin] = [await connect(...FORCED), await connect()];
  const until = (sql: string) => expect.poll(async () => (await admin.query(sql)).rowCount, retryOnContention).toBe(1);
  const cancelAfter = async (delay: string) => {
    await admin.query(`ALTER SYSTEM SET max_standby_streaming_delay = '${delay}'`);
    await admin.query('SELECT pg_reload_conf()');
    await until(`SELECT WHERE current_setting('max_standby_streaming_delay') = '${delay}'`);
  };
  // Replay must cancel only the query that is meant to conflict.
  await cancelAfter('30s');
  const sql = 'SELECT count(*) FROM t';
  const expectCount = async (count: number) => {
    await until(`${sql} HAVING count(*) = ${count}`);
    expect((await reader.query(sql)).rows).toEqual([{ count: String(count) }]);
    expect(await explain(reader, { sql })).toMatchObject({ pushed: true });
  };

  await db.query('DELETE FROM t WHERE id = 1');
  await expectCount(1999);

  // The primary's mirror moves ahead of what the standby has replayed.
  await admin.query('SELECT pg_wal_replay_pause()');
  await until("SELECT WHERE pg_get_wal_replay_pause_state() = 'paused'");
  const before = filesOf(db);
  await db.query('DELETE FROM t WHERE id = 2');
  await refresh(db, 't', { compact: true });
  await db.query('DELETE FROM t WHERE id = 3');
  await expectCount(1999);
  await admin.query('SELECT pg_wal_replay_resume()');
  await expectCount(1997);
  expect(filesOf(db).length).toBeGreaterThan(before.length);
  expect(await statusOf(standby, 't')).toMatchObject({ rows: 1998, logLength: 1, problem: undefined });
  await expect(refresh(standby, 't')).rejects.toThrow('standby');
  expect(runProgram(db, 'pg_dump', [standby.url]), 'a dump has the definitions').toContain('public.t\t{}');

  // A decline, and a lookup, come after a wait that was outside the subtransaction.
  await expect(reader.query('SELECT sum(id / n) FROM t')).rejects.toMatchObject({ code: '22012' });
  expect(
    await explain(reader, { sql: "SELECT count(*) FROM t WHERE to_hex(n) || pg_size_pretty(n::bigint) > '3'" }),
  ).toMatchObject({ pushed: true });

  // Replay repeats its signal every 5 ms. On any plan, one that arrives during the rollback ends the session after the
  // error, so the cancelled session is not used again.
  const cancelled = await connect(...FORCED);
  await cancelled.query('PREPARE long AS SELECT count(*) FROM t w, t x, t y, t z WHERE w.id + x.id + y.id <> z.id');
  await cancelled.query('EXPLAIN EXECUTE long');
  const long = cancelled.query('EXECUTE long').catch((error) => error);
  await until("SELECT FROM pg_stat_activity WHERE query = 'EXECUTE long' AND wait_event = 'Extension'");
  await cancelAfter('200ms');
  await db.query('BEGIN; LOCK t; DELETE FROM t WHERE id = 4; COMMIT');
  expect(await long).toMatchObject({ severity: 'ERROR', code: '40001' });
  await cancelAfter('30s');
  await expectCount(1996);

  run('pg_ctl', '--wait', 'promote');
  await expectCount(1996);
  await admin.query('DELETE FROM t WHERE id = 5');
  await expectCount(1995);
  expect(await refresh(standby, 't')).toEqual(FOLDED);
  await expectCount(1995);
});
