// Aggregates that sort or gather their rows.
import { expect, test } from 'vitest';
import { expectPushed, expectSame, expectSameError } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(String.raw`
  CREATE TABLE t AS SELECT id, id % 3 AS g, nullif(id * 7 % 11, 0) AS i, (id * id % 17 / 4.0)::numeric(6,2) AS n,
    round(id % 13, id % 13 % 3) AS free, DATE '2024-01-01' + id % 9 AS d, (id * id % 23) * INTERVAL '1 day 5 hours' AS span,
    (ARRAY['b', 'A', 'a', 'é', '', 'NULL', 'x "y", \z', NULL, 'aa', E'\n'])[1 + id * id % 29 % 10] AS s,
    (ARRAY['NaN', '1.5', 'Infinity', 'NaN', '0', '-7']::float8[])[1 + id % 6] AS f, id / 7::float8 AS x
  FROM generate_series(1, 300) id`);
await db.accelerate();

const within = (calls: string[], orders: string[]) =>
  calls.flatMap((call) => orders.map((order) => `${call} WITHIN GROUP (ORDER BY ${order})`)).join();

test('percentile_cont', async () => {
  const fractions = ['0.37', 'NULL::float8', 'ARRAY[1, NULL, 0, 0.25]', "'{}'::float8[]"];
  const calls = within(
    fractions.map((each) => `percentile_cont(${each})`),
    ['i', 'n DESC'],
  );
  await expectPushed(db, `SELECT g, ${calls} FROM t GROUP BY g`, { approx: true });
  await expectPushed(db, `SELECT ${calls} FROM t WHERE id < 0`);
  const spans = within(['percentile_cont(0.4567)', 'percentile_cont(ARRAY[0, 0.5])'], ['span', 'i * span DESC']);
  await expectPushed(db, `SELECT ${spans} FROM t GROUP BY id % 31`);
  await expectSameError(db, 'SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY i) FROM t', '22003');
});

test('percentile_cont between a negative and a positive row', async () => {
  const rows = '(SELECT CASE id WHEN 1 THEN -0.1 WHEN 2 THEN 0.3 END::float8 AS v FROM t) s';
  expect(await expectSame(db, `SELECT ${within(['percentile_cont(0.25)'], ['v'])} FROM ${rows}`)).toEqual([['0']]);
  await expectSame(db, `SELECT ${within(['percentile_cont(0.75)'], ['v DESC'])} FROM ${rows}`);
  const medians = within(['percentile_cont(0.5)'], ['g - 1', 'id - 150.5 DESC']);
  expect(await expectPushed(db, `SELECT ${medians} FROM t`)).toEqual([['0', '0']]);
});

test('percentile_disc picks the row that PostgreSQL rounds to', async () => {
  const every = `percentile_disc('{${Array.from({ length: 101 }, (_, index) => index / 100)}}'::float8[])`;
  await expectPushed(db, `SELECT ${within([every], ['id', 'id DESC'])} FROM t GROUP BY g`);
  const calls = ['percentile_disc(0.07)', 'percentile_disc(ARRAY[0.9, NULL, 0])', 'mode()'];
  await expectPushed(
    db,
    `SELECT ${within(calls, ['s', 's COLLATE "C" DESC', 'free', 'd DESC', 'f', 'span', 'i'])} FROM t GROUP BY g`,
  );
});

test('the rank that a row would have', async () => {
  const ranks = (row: string, order: string) =>
    within(
      ['rank', 'dense_rank', 'percent_rank', 'cume_dist'].map((name) => `${name}(${row})`),
      [order],
    );
  const calls = [ranks("'B'", 's'), ranks('4, 2.255', 'i DESC, n'), ranks('NULL, 5', 'i NULLS FIRST, free DESC')];
  await expectPushed(db, `SELECT ${calls} FROM t GROUP BY g`);
  await expectPushed(db, `SELECT ${calls} FROM t WHERE id < 0`);
});

test('strings, arrays and JSON', async () => {
  const calls = [
    ...["s, ', '", 's, NULL', 's, i::text'].map((args) => `string_agg(${args} ORDER BY id DESC)`),
    ...['s', 'i', 'free', 'f', 'd', 'span'].map((arg) => `array_agg(${arg} ORDER BY s, id)`),
    ...['json', 'jsonb'].flatMap((type) => [
      ...['s', 'free', 'd', 'x'].map((arg) => `${type}_agg(${arg} ORDER BY id)`),
      ...["coalesce(s, '?'), n", 'id, s'].map((args) => `${type}_object_agg(${args} ORDER BY id DESC)`),
    ]),
  ];
  await expectPushed(db, `SELECT ${calls} FROM t GROUP BY g`);
  await expectPushed(db, `SELECT ${calls} FROM t WHERE id < 0`);
  await expectPushed(
    db,
    "SELECT array_agg(i) OVER w, string_agg(s, '') OVER w FROM t WINDOW w AS (ORDER BY id DESC ROWS 40 PRECEDING)",
  );
  await expectSameError(db, 'SELECT jsonb_object_agg(s, id) FROM t', '22023');
});

test('DISTINCT sorts, and works under grouping sets', async () => {
  await expectPushed(
    db,
    `SELECT g, d, array_agg(DISTINCT s), string_agg(DISTINCT s, '/' ORDER BY s DESC), avg(DISTINCT n),
       sum(DISTINCT i) FILTER (WHERE id > 99) FROM t GROUP BY CUBE (g, d)`,
  );
});
