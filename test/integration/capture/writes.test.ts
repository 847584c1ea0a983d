// Every way of writing to a table is seen by the next query, before and after a refresh.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { costsTimes, expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { BUILT, FOLDED, logOf, logPages, mirrorLarge, refresh, statusOf, UNCHANGED } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await mirrorLarge(db, 't');

test.each([
  ['an insert', "INSERT INTO t VALUES (3001, 1, E'two\\nlines, \"quoted\"'), (3002, NULL, '')"],
  ['a chain of HOT updates', 'UPDATE t SET n = 50 WHERE id = 5; UPDATE t SET n = 51 WHERE id = 5'],
  ['a delete', 'DELETE FROM t WHERE id IN (1, 700, 2000, 3001)'],
  ['an upsert', "INSERT INTO t VALUES (6, 6, ''), (3003, 1, '') ON CONFLICT (id) DO UPDATE SET n = 60"],
  [
    'a MERGE',
    `MERGE INTO t USING (VALUES (7), (8), (3004)) s (id) ON t.id = s.id WHEN MATCHED AND t.id = 7 THEN DELETE
     WHEN MATCHED THEN UPDATE SET n = 80 WHEN NOT MATCHED THEN INSERT VALUES (s.id)`,
  ],
  [
    'changes to whole pages',
    'UPDATE t SET n = -n WHERE id BETWEEN 100 AND 160; DELETE FROM t WHERE id BETWEEN 300 AND 340',
  ],
  ['a replica session', 'SET LOCAL session_replication_role = replica; UPDATE t SET n = 90 WHERE id = 9'],
  [
    'writes after a savepoint that logged their page was rolled back',
    `BEGIN; SAVEPOINT s; UPDATE t SET n = 0 WHERE id BETWEEN 400 AND 440; ROLLBACK TO s;
     UPDATE t SET n = 99 WHERE id IN (420, 440); COMMIT`,
  ],
])('%s', async (_, sql) => {
  const before = await expectPushed(db, 'SELECT * FROM t');
  await db.query(sql);
  expect((await expectPushed(db, 'SELECT * FROM t')).toSorted()).not.toEqual(before.toSorted());
  expect(await refresh(db, 't')).toEqual(FOLDED);
  await expectPushed(db, 'SELECT * FROM t');
  expect((await statusOf(db, 't'))?.logLength).toBe(0);
});

test('an address that vacuum has freed can hold another row', async () => {
  await db.query('CREATE TABLE reuse AS SELECT id, 0 AS n FROM generate_series(1, 20000) AS id');
  await db.sift('add', 'reuse');
  const addressOf = (id: number) => db.query('SELECT ctid FROM reuse WHERE id = $1', [id]);
  await db.query('DELETE FROM reuse WHERE id = 1 OR id > 19500');
  await db.query('VACUUM reuse');
  await (await db.connect()).query('INSERT INTO reuse VALUES (-1, 1)');
  expect(await addressOf(-1)).toEqual([{ ctid: '(0,1)' }]);
  await expectPushed(db, 'SELECT count(*), sum(id), sum(n) FROM reuse');
  expect(await refresh(db, 'reuse')).toEqual(FOLDED);
  await expectPushed(db, 'SELECT count(*), sum(id), sum(n) FROM reuse');
});

test('COPY logs pages, not rows', async () => {
  await mirrorLarge(db, 'copied');
  const lines = Array.from({ length: 5000 }, (_, index) => `${3000 + index}\t1\tcopied\n`);
  await pipeline(Readable.from(lines), (await db.session()).query(copyFrom('COPY copied FROM STDIN')));
  expect((await statusOf(db, 'copied'))?.logLength).toBeLessThan(500);
  expect(await expectPushed(db, 'SELECT count(*) FROM copied')).toEqual([['7000']]);
});

test('a role with no rights in sift writes, from a backend that has not loaded the library', async () => {
  const role = await createRole(db, 'writer');
  await db.query(`GRANT SELECT, UPDATE ON t TO ${role}`);
  const url = `${db.url}?options=${encodeURIComponent('-c session_preload_libraries=')}`;
  const writer = new pg.Client(url);
  await writer.connect();
  expect((await writer.query("SELECT FROM pg_settings WHERE name = 'sift.enabled'")).rowCount).toBe(0);
  await writer.query(`SET ROLE ${role}; UPDATE t SET n = 1234 WHERE id = 11`).finally(() => writer.end());
  expect(await expectPushed(db, 'SELECT max(n) FROM t')).toEqual([['1234']]);
});

test("ordinary roles can neither read sift's state nor log a change that did not happen", async () => {
  const role = await createRole(db, 'curious');
  await db.query(`ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ${role}`);
  await mirrorLarge(db, 'secret');
  const client = await db.connect(`ROLE ${role}`);
  for (const sql of [
    `TABLE ${await logOf(db, 'secret')}`,
    'TABLE sift.manifests',
    'TABLE sift.definitions',
    "SELECT sift.read_pages('secret', 0, 1)",
    "SELECT sift.put('sift.definitions', 1, 'x')",
    "SELECT sift.amend_manifest('secret', 'x')",
    'SELECT sift.read_manifests(1, false)',
    "SELECT sift.create_log('secret')",
    "SELECT sift_capture('secret'::regclass, NULL, '(0,1)')",
    'SELECT sift_capture(tableoid, NULL, ctid) FROM secret',
  ]) {
    await expect(client.query(sql), sql).rejects.toMatchObject({ code: '42501' });
  }
});

test('an old snapshot keeps its answer across writes, refreshes and a compaction', async () => {
  const sql = 'SELECT count(*), sum(n) FROM t';
  const reader = await db.connect(...FORCED);
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const { rows } = await reader.query(sql);
  await db.query('DELETE FROM t WHERE id BETWEEN 1000 AND 1005');
  await refresh(db, 't');
  await refresh(db, 't', { compact: true });
  expect((await reader.query(sql)).rows).toEqual(rows);
  expect((await explain(reader, { sql })).pushed).toBe(true);
  await reader.query('COMMIT');
  expect((await reader.query(sql)).rows).not.toEqual(rows);
});

test('a write that commits after a refresh began stays in the log', async () => {
  const writer = await db.connect();
  await writer.query('BEGIN; UPDATE t SET n = 5000 WHERE id = 12');
  await db.query('UPDATE t SET n = 0 WHERE id = 13');
  expect(await refresh(db, 't')).toEqual(FOLDED);
  await writer.query('COMMIT');
  expect(await expectPushed(db, 'SELECT max(n) FROM t')).toEqual([['5000']]);
});

test('a log stops growing at its limit, and the next refresh recovers', async () => {
  await mirrorLarge(db, 'flooded', { definition: { logLimit: 4 } });
  await db.query('DO $$BEGIN FOR i IN 1..2000 LOOP UPDATE flooded SET n = n + 1 WHERE id = i; END LOOP; END$$');
  await (await db.connect()).query('DELETE FROM flooded WHERE id = 1');
  expect(await logPages(db, 'flooded')).toBeLessThan(8);
  await expectDeclined(db, 'SELECT sum(n) FROM flooded', /overflowed/);
  expect(await refresh(db, 'flooded')).toEqual(BUILT);
  await expectPushed(db, 'SELECT sum(n) FROM flooded');
});

test('entries that were rolled back do not fill a log that is refreshed', async () => {
  await mirrorLarge(db, 'aborted', { definition: { logLimit: 8 } });
  for (let round = 0; round < 3; round++) {
    await db.query(
      'BEGIN; DO $$BEGIN FOR i IN 3000..3800 LOOP INSERT INTO aborted VALUES (i); END LOOP; END$$; ROLLBACK',
    );
    expect(await refresh(db, 'aborted')).toEqual(UNCHANGED);
  }
  await expectPushed(db, 'SELECT count(*) FROM aborted');
});

test('the normal plan runs when live rows would cost more than it does', async () => {
  await mirrorLarge(db, 'churned');
  const question = { sql: 'SELECT sum(n) FROM churned' };
  const client = await db.connect('sift.transparent = on', ...costsTimes(1e4));
  await db.query('ANALYZE churned');
  expect((await explain(client, question)).pushed).toBe(true);
  await db.query('UPDATE churned SET n = n + 1');
  expect((await explain(client, question)).why).toMatch(/too many rows/);
});
