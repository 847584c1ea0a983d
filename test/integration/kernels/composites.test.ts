// Composites are mirrored as their text, from which DuckDB takes their fields.
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { expectDeclined, expectPushed, expectSame, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(String.raw`CREATE TYPE size AS ENUM ('small', 'large'); CREATE TYPE spot AS (x float8, label text);
  CREATE TYPE place AS (city text, zip int, rent numeric(7, 2), share numeric, size size, spot spot, tags text[], since timestamptz, code char(3));
  CREATE TABLE staff AS SELECT id, CASE WHEN id % 17 > 0 THEN ROW(city, nullif(id % 7, 0), id * 0.25, (id % 5) / 4.0,
      (ARRAY['small', 'large', NULL])[1 + id % 3], CASE WHEN id % 4 > 0 THEN ROW(id / 8.0, city)::spot END, ARRAY[city, 'x'],
      timestamptz '2024-03-01 00:00+00' + id * interval '1 hour', left(city, 2))::place END AS home
    FROM generate_series(1, 400) id,
      LATERAL (SELECT (ARRAY['Oslo', '', NULL, 'a,b', '"', '""', 'St "Olav"', '\', '\\"', '(x)', ' y ', E'a\nb', 'é'])[1 + id % 13] AS city) c;
  CREATE TYPE pair AS (a int, b int, c int); CREATE TABLE pairs AS SELECT (n, 2 * n, 3 * n)::pair AS p FROM generate_series(1, 3) n`);
await db.accelerate();
await db.query("INSERT INTO staff VALUES (0, '(,,,,,,,,)')");

test.each(['(home).*', '((home).spot).*', 'home'])('%s needs no lookup', async (list) => {
  expect(await expectWhole(db, `SELECT id, ${list} FROM staff`, { settings: ["TimeZone = 'Asia/Kolkata'"] })).toBe(0);
});

test.each([
  'SELECT (home).city, count(*), sum((home).rent), avg((home).share) FROM staff GROUP BY 1',
  'SELECT home IS NULL, home IS NOT NULL, count(home), count(*) FROM staff GROUP BY 1, 2',
  'SELECT (home).spot, count(*) FROM staff GROUP BY 1',
  'SELECT to_jsonb(home), home::text FROM staff WHERE id > 3',
])('%s', async (sql) => {
  await expectPushed(db, sql);
});

test('no kernel takes an array of composites apart, or writes one as JSON', async () => {
  await expectSame(db, 'SELECT u.* FROM pairs, unnest(ARRAY[p, p]) u');
  await expectSame(db, 'SELECT u.* FROM (SELECT array_agg(p) AS every FROM pairs) s, unnest(every) u');
  await expectSame(db, 'SELECT json_agg(p ORDER BY (p).a), jsonb_object_agg((p).a, p) FROM pairs');
});

test('a label that is renamed inside a composite is followed', async () => {
  const sql = 'SELECT (home).size, count(*) FROM staff GROUP BY 1';
  await db.query("ALTER TYPE size RENAME VALUE 'small' TO 'very small'");
  await expectSame(db, sql);
  await db.sift('refresh');
  expect((await expectPushed(db, sql)).map(([size]) => size)).toContain('very small');
});

test('a field keeps its value when an earlier one is dropped, in a prepared statement and in an open cursor', async () => {
  const sql = 'SELECT sum((p).b)::int AS b FROM pairs';
  const [prepared, reading] = [await db.connect(...FORCED), await db.connect(...FORCED)];
  await prepared.query(`PREPARE total AS ${sql}; EXECUTE total`);
  await reading.query(`BEGIN; DECLARE total CURSOR FOR ${sql}`);
  await db.query('ALTER TYPE pair DROP ATTRIBUTE a');
  expect((await reading.query('FETCH total')).rows).toEqual([{ b: 12 }]);
  await reading.query('COMMIT');
  await db.sift('refresh');
  await prepared.query('SET sift.on_decline = error');
  expect((await prepared.query('EXECUTE total')).rows).toEqual([{ b: 12 }]);
});

test('a composite with a field that cannot leave PostgreSQL is declined', async () => {
  await db.query('ALTER TYPE pair ADD ATTRIBUTE kind regtype');
  await expectDeclined(db, 'SELECT sum((p).b) FROM pairs', /cannot leave PostgreSQL/);
});
