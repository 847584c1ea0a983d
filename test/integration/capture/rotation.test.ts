// A change log is only appended to. Its pages are skipped once they are folded, and reused once no snapshot needs them.
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  FOLDED,
  logOf,
  logPages,
  manifestOf,
  mirrorLarge,
  refresh,
  statusOf,
} from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

const totals = (table: string) => `SELECT count(*), sum(id), sum(n) FROM ${table}`;

/** Logs about 155 entries to a page. */
const churn = (table: string, entries: number) =>
  db.query(
    `DO $$BEGIN FOR i IN 1..${entries} LOOP UPDATE ${table} SET n = n + 1 WHERE id = 100 + i % 50; END LOOP; END$$`,
  );

/** How many times a query reads a page of the table's log. */
async function logReads(table: string) {
  const [client, log] = [await db.session(...FORCED), await logOf(db, table)];
  const reads = async () =>
    Number((await client.query('SELECT pg_stat_get_xact_blocks_fetched($1::regclass) AS n', [log])).rows[0].n);
  await client.query('BEGIN');
  const before = await reads();
  await client.query(totals(table));
  const after = await reads();
  await client.query('COMMIT');
  return after - before;
}

test('a query skips folded pages, even behind the entry of a writer that is still open', async () => {
  await mirrorLarge(db, 'held');
  const idle = await logReads('held');
  const writer = await db.connect();
  await writer.query('BEGIN; SAVEPOINT s; UPDATE held SET n = 5000 WHERE id = 1; RELEASE s');
  await churn('held', 3000);
  expect(await logReads('held')).toBeGreaterThan(idle + 15);
  await refresh(db, 'held');
  expect(await logReads('held')).toBeLessThan(idle + 4);

  await churn('held', 10);
  await refresh(db, 'held');
  await writer.query('COMMIT');
  expect(await expectPushed(db, 'SELECT max(n), count(*) FROM held')).toEqual([['5000', '2000']]);
  expect((await statusOf(db, 'held'))?.logLength).toBe(1);
  expect(await refresh(db, 'held')).toEqual(FOLDED);
  await expectPushed(db, totals('held'));
});

test('an old snapshot runs in DuckDB until the log needs its pages, and then on the normal plan', async () => {
  await mirrorLarge(db, 'aged', { definition: { logLimit: 16 } });
  await db.query('DELETE FROM aged WHERE id = 1');
  const [reader, sql] = [await db.connect(...FORCED), totals('aged')];
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const before = (await reader.query(sql)).rows;
  await refresh(db, 'aged');
  await churn('aged', 200);
  expect((await reader.query(sql)).rows).toEqual(before);
  expect(await explain(reader, { sql })).toMatchObject({ pushed: true });

  // Together these are more than the limit, so the log would overflow if it kept all for that snapshot.
  for (let round = 0; round < 4; round++) {
    await refresh(db, 'aged');
    await churn('aged', 900);
  }
  expect((await reader.query(sql)).rows).toEqual(before);
  expect(await explain(reader, { sql })).toMatchObject({ pushed: false, why: expect.stringMatching(/reaches back/) });
  await reader.query('COMMIT');
  await expectPushed(db, sql);
  expect(await logPages(db, 'aged')).toBeLessThan(20);
});

test('VACUUM may freeze entries and remove aborted ones, on pages that are then reused', async () => {
  await mirrorLarge(db, 'frozen', { definition: { logLimit: 16 } });
  await db.query('CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility');
  const log = await logOf(db, 'frozen');
  for (let round = 1; round <= 4; round++) {
    await db.query(`BEGIN; DELETE FROM frozen WHERE id = 1; ROLLBACK; DELETE FROM frozen WHERE id = 1 + ${round}`);
    await churn('frozen', 350);
    await db.query(`VACUUM (FREEZE, TRUNCATE) ${log}`);
    await db.query(`DELETE FROM frozen WHERE id = 10 + ${round}`);
    await expectPushed(db, totals('frozen'));
    await refresh(db, 'frozen');
    const faults = 'SELECT FROM verify_heapam($1) UNION ALL SELECT FROM pg_check_frozen($1)';
    expect(await db.query(faults, [log])).toEqual([]);
  }
  await expectPushed(db, totals('frozen'));
});

test('VACUUM FULL of a log fails no write, and costs a rebuild', async () => {
  await mirrorLarge(db, 'wiped');
  await db.query(`VACUUM FULL ${await logOf(db, 'wiped')}`);
  await db.query('DELETE FROM wiped WHERE id = 1');
  await expectDeclined(db, totals('wiped'), /no finished mirror/);
  expect(await refresh(db, 'wiped')).toEqual(BUILT);
  await expectPushed(db, totals('wiped'));
});

test("a quiet partition's manifest, of several pages, is carried along while its sibling's are replaced", async () => {
  const wide = Array.from({ length: 120 }, (_, index) => `column_with_a_long_name_${index} int`);
  await db.query(`CREATE TABLE parted (id int, n int, ${wide}) PARTITION BY RANGE (id);
    CREATE TABLE busy PARTITION OF parted FOR VALUES FROM (0) TO (2001) WITH (fillfactor = 10);
    CREATE TABLE quiet PARTITION OF parted DEFAULT WITH (fillfactor = 10);
    INSERT INTO parted SELECT id, 1 FROM generate_series(1, 4000) AS id`);
  await add(db, 'parted', { definition: { logLimit: 16 } });
  const quiet = await manifestOf(db, 'quiet');
  expect(JSON.stringify(quiet).length).toBeGreaterThan(8192);
  for (let round = 0; round < 16; round++) {
    await churn('parted', 1);
    expect(await refresh(db, 'parted')).toEqual({ built: 0, folded: 1, unchanged: 1 });
  }
  expect(await manifestOf(db, 'quiet')).toEqual(quiet);
  await db.query('DELETE FROM parted WHERE id IN (1, 4000)');
  await expectPushed(db, totals('parted'));
  expect(await logPages(db, 'parted'), 'without reuse there would be more than 50').toBeLessThan(35);
});

test('a refresh that was overtaken cannot publish', async () => {
  await mirrorLarge(db, 'raced');
  const late = await db.connect();
  await late.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  const stale = JSON.stringify(await manifestOf(db, 'raced'));
  await db.query('DELETE FROM raced WHERE id = 1');
  await refresh(db, 'raced');
  await expect(late.query("SELECT sift.publish_manifest('raced', $1)", [stale])).rejects.toThrow('later generation');
  await late.query('ROLLBACK');
  await expectPushed(db, totals('raced'));
});

test('a DROP that fails or is rolled back leaves the mirror in use', async () => {
  await mirrorLarge(db, 'spared');
  await db.query('CREATE VIEW in_the_way AS TABLE spared');
  const stranger = await db.connect(`ROLE ${await createRole(db, 'stranger')}`, "lock_timeout = '2s'");
  const reader = await db.connect();
  await reader.query('BEGIN; TABLE spared');
  await expect(stranger.query('DROP TABLE spared'), 'without queueing for its lock').rejects.toThrow('must be owner');
  await reader.query('COMMIT');
  await expect(db.query('DROP TABLE spared')).rejects.toThrow('other objects depend');
  await db.query('BEGIN; DROP TABLE spared CASCADE; ROLLBACK; DELETE FROM spared WHERE id = 1');
  await expectPushed(db, totals('spared'));
  expect(await refresh(db, 'spared')).toEqual(FOLDED);
});
