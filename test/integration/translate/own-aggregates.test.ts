// An aggregate without a kernel goes by lookup: DuckDB makes the groups, and PostgreSQL aggregates the rows of each.
import { expect, test } from 'vitest';
import {
  costsTimes,
  executionOf,
  expectDeclined,
  expectPushed,
  expectSameError,
  expectWhole,
} from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { answerer, askRepeatedly } from '../sidecars/support.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE bids AS SELECT id, id % 7 AS lot, nullif(id * 37 % 101, 5) * 0.25 AS price, 'b' || id * 7 % 13 AS bidder,
    timestamptz '2024-01-01 00:00+00' + id * interval '1 hour' AS at FROM generate_series(1, 12000) id;
  CREATE FUNCTION keep_first(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE STRICT AS 'SELECT $1';
  CREATE AGGREGATE earliest(anyelement) (sfunc = keep_first, stype = anyelement);
  CREATE AGGREGATE total(numeric) (sfunc = numeric_add, stype = numeric, initcond = '0');
  CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = int8, initcond = '0');
  CREATE AGGREGATE gathered(anynonarray) (sfunc = array_agg_transfn, stype = internal, finalfunc = array_agg_finalfn, finalfunc_extra);
  CREATE FUNCTION shown(a text, b timestamptz) RETURNS text LANGUAGE sql STABLE RETURN coalesce(a, b::text);
  CREATE AGGREGATE first_shown(timestamptz) (sfunc = shown, stype = text);
  CREATE AGGREGATE divided(int) (sfunc = int4div, stype = int, initcond = '100');
  CREATE SEQUENCE steps; CREATE FUNCTION step(a int8, b int) RETURNS int8 LANGUAGE sql RETURN a + least(nextval('steps'), 1);
  CREATE AGGREGATE stepped(int) (sfunc = step, stype = int8, initcond = '0'); ANALYZE bids`);
await db.accelerate();
await db.query('DELETE FROM bids WHERE id % 500 = 3; UPDATE bids SET price = 1 WHERE id % 400 = 0');

test.each([
  'SELECT lot, earliest(price ORDER BY at DESC), max(price), total(price * 2), tally(*) FROM bids GROUP BY 1',
  'SELECT lot, earliest(id ORDER BY bidder, id), total(DISTINCT price) FILTER (WHERE lot > 2) FROM bids GROUP BY ROLLUP (1)',
  'SELECT total(price), tally(*), earliest(id) FROM bids WHERE id < 0',
  'SELECT id / 2, gathered(bidder ORDER BY id) FROM bids GROUP BY 1 HAVING total(price) > 30',
  'SELECT gathered(id) FROM (SELECT id FROM bids ORDER BY price, id LIMIT 20) top',
  'SELECT lot, range_agg(int4range(id, id + 7)), array_agg(ARRAY[id, lot] ORDER BY id) FROM bids WHERE id < 60 GROUP BY 1',
  'SELECT lot, json_agg((id, price) ORDER BY id), total(2) FROM bids WHERE id < 60 GROUP BY 1',
  'SELECT count(*) FROM bids JOIN (SELECT lot, earliest(price ORDER BY id) AS price FROM bids GROUP BY 1) opening USING (lot, price)',
  'SELECT divided(lot) FILTER (WHERE lot > 0 AND id < 3), total(1 / lot) FILTER (WHERE lot > 0) FROM bids',
])('%s', async (sql) => {
  await expectPushed(db, sql);
});

test("it runs under the session's settings and with the statement's parameters", async () => {
  const options = { settings: ["TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'"], params: ['3'] };
  const sql = 'SELECT lot, first_shown(at ORDER BY id), total(price * $1::int) FROM bids GROUP BY 1';
  expect(await expectWhole(db, sql, options)).toBe(2);
});

test('a group may be larger than work_mem', async () => {
  await expectPushed(db, 'SELECT lot % 2, total(price) FROM bids GROUP BY 1', { settings: ["work_mem = '64kB'"] });
});

test('errors and privileges are those of the normal plan', async () => {
  await expectSameError(db, 'SELECT divided(lot) FROM bids', '22012');
  const role = await createRole(db, 'bidder');
  await db.query(`GRANT SELECT ON bids TO ${role}; REVOKE EXECUTE ON FUNCTION divided FROM PUBLIC`);
  await expectSameError(db, 'SELECT divided(1) FROM bids', '42501', { settings: [`ROLE ${role}`] });
});

test('a volatile step runs once for each row', async () => {
  await expectDeclined(db, 'SELECT stepped(id) FROM bids WHERE id IN (1, 2)', /cannot compute public.stepped/);
  // Each plan ran it, and then EXPLAIN ANALYZE.
  expect(await db.query('SELECT last_value::int AS calls FROM steps')).toEqual([{ calls: 6 }]);
});

test('it stays in PostgreSQL as a window, and in a correlated subquery', async () => {
  expect(await expectPushed(db, 'SELECT id, total(price) OVER (ORDER BY id) FROM bids WHERE id < 9')).toHaveLength(7);
  const correlated = 'SELECT id, (SELECT total(price) FROM bids b WHERE b.lot = a.id) FROM bids a WHERE id < 9';
  await expectDeclined(db, correlated, /cannot compute public.total/);
});

test('it is declined if most rows would have to be moved', async () => {
  const explained = (where: string) =>
    executionOf(db, `SELECT lot, total(price) FROM bids ${where} GROUP BY 1`, { settings: costsTimes(20) });
  expect((await explained('')).why).toMatch(/moving the rows of an aggregate/);
  expect((await explained('WHERE id % 20 = 0')).pushed).toBe(true);
});

test('a rollup may supply its distinct values', async () => {
  const sql = "SELECT lot, total(DISTINCT length(bidder)), string_agg(DISTINCT bidder, ',') FROM bids GROUP BY 1";
  await askRepeatedly(db, { sql });
  await db.sift('refresh');
  await expectPushed(db, sql);
  expect(await answerer(db, sql)).toBe('rollup');
});
