import { expect, test } from 'vitest';
import { NORMAL_PLAN } from '../../../equiv/answer.js';
import { expectPushed, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, refresh } from '../../support/mirrors.js';
import { expectAnswerer } from './support.js';

const db = await fileDatabase();
await db.query(`
  CREATE TABLE visits AS SELECT n AS id, n % 3 AS site, nullif(n / 2, 7) AS visitor FROM generate_series(1, 120000) n;
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  CREATE DOMAIN code AS int;
  CREATE TABLE kinds AS SELECT (n - 1500)::int2 AS small, (n * -7)::code AS code, n::int8 << 40 AS big,
    repeat('é', n % 13) || n AS words, n::text::char(9) AS padded, n::varchar AS bounded, md5(n::text)::uuid AS uuid,
    DATE '1966-01-01' + n AS day, TIMESTAMP '1969-12-01' + n * interval '77.7 min' AS wall, to_timestamp(n * 1e5) AS instant,
    CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' ELSE DATE '2020-01-01' + n END AS open_day,
    CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' ELSE to_timestamp(n) END AS open_instant
  FROM generate_series(1, 3000) n;
  INSERT INTO kinds DEFAULT VALUES`);
await db.accelerate();
await add(db, 'visits', { definition: { hll: ['visitor'] } });

const approx = (x: string) => `sift.approx_count_distinct(${x})`;
const VISITORS = `SELECT ${approx('visitor')} FROM visits`;

test('both engines hash each type alike', async () => {
  const columns = 'small code big words padded bounded uuid day wall instant open_day open_instant'.split(' ');
  const [row = []] = await expectPushed(db, `SELECT ${columns.map(approx)} FROM kinds`);
  for (const estimate of row) expect(Math.abs(Number(estimate) / 3000 - 1)).toBeLessThan(0.03);
  const infinite = `SELECT ${approx('open_day')}, ${approx('open_instant')} FROM kinds WHERE small < -1497`;
  expect(await expectPushed(db, infinite)).toEqual([['2', '2']]);
});

test.for([1, 10, 1000, 30_000, 120_000])('%i values are estimated within three standard errors', async (count) => {
  const [row] = await expectPushed(db, `SELECT ${approx('id')} FROM visits WHERE id <= ${count}`);
  expect(Math.abs(Number(row?.[0]) / count - 1)).toBeLessThan(3 * 0.0081);
});

test('NULLs and no rows count as none', async () => {
  expect(await expectPushed(db, `${VISITORS} WHERE visitor IS NULL`)).toEqual([['0']]);
  expect(await expectPushed(db, `${VISITORS} WHERE id < 0`)).toEqual([['0']]);
});

test('groups, FILTER, DISTINCT and windows', async () => {
  await expectPushed(
    db,
    `SELECT small % 3, ${approx('big')} FILTER (WHERE code < -900), ${approx('DISTINCT day')} FROM kinds GROUP BY ROLLUP (1)`,
  );
  await expectSame(db, `SELECT ${approx('big')} OVER (ORDER BY big) FROM kinds WHERE small < -1450`);
});

test("other types are counted by PostgreSQL's own equality, or else by their text", async () => {
  const sql = `SELECT ${['round(small % 2, small % 3)', "(CASE WHEN small > 0 THEN 'a' ELSE 'A' END) COLLATE caseless", 'to_json(small > 0)'].map(approx)}
    FROM kinds WHERE small > -2`;
  expect(await expectSame(db, sql)).toEqual([['2', '1', '2']]);
});

test('a parallel plan gives the same number', async () => {
  const parallel = await db.connect(...NORMAL_PLAN, 'parallel_setup_cost = 0', 'min_parallel_table_scan_size = 0');
  expect(JSON.stringify((await parallel.query(`EXPLAIN ${VISITORS}`)).rows)).toContain('Partial Aggregate');
  expect((await parallel.query({ text: VISITORS, rowMode: 'array' })).rows).toEqual(await expectSame(db, VISITORS));
});

test('its parts refuse to be called alone', async () => {
  await expect(db.query("SELECT sift.hll_add('\\x01', 1)")).rejects.toThrow('only a part of');
});

test('a stored sketch gives the same number, also after deletes, and never serves count(DISTINCT)', async () => {
  await expectAnswerer(db, 'hll sketch', VISITORS);
  await expectAnswerer(db, 'scan', 'SELECT count(DISTINCT visitor) FROM visits');
  await expectAnswerer(db, 'scan', `${VISITORS} WHERE site = 1`);
  const before = await expectSame(db, VISITORS);
  await db.query('DELETE FROM visits WHERE id BETWEEN 1000 AND 4000; INSERT INTO visits VALUES (0, 0, -1)');
  expect(await expectSame(db, VISITORS)).not.toEqual(before);
  await expectAnswerer(db, 'hll sketch', VISITORS);
  await refresh(db, 'visits');
  await expectAnswerer(db, 'hll sketch', VISITORS);
});

test('sketches by key merge over any of their keys', async () => {
  await add(db, 'visits', { definition: { hll: undefined, rollups: [`site, ${approx('visitor')}`] } });
  await expectAnswerer(
    db,
    'hll sketch',
    `SELECT site, ${approx('visitor')} FROM visits WHERE site > 0 GROUP BY ROLLUP (1)`,
  );
});
