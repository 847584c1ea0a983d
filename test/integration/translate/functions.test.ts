// Users' SQL functions are inlined where the planner inlines them, and whole rows give way to their columns.
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { expectDeclined, expectPushed, expectSame, expectSameError, expectWhole } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE trips (id int NOT NULL, km numeric(7, 2), kind text, "Day of" date);
  INSERT INTO trips SELECT id, nullif(id % 90, 3) * 1.25, nullif('k' || id % 4, 'k3'), date '2024-01-01' + id % 9 FROM generate_series(1, 3000) id;
  CREATE TABLE notes AS SELECT id * 2 AS id FROM generate_series(1, 10) id;
  CREATE FUNCTION in_unit(km numeric, unit text = 'mi') RETURNS numeric LANGUAGE sql IMMUTABLE
    RETURN CASE unit WHEN 'mi' THEN km / 1.60934 ELSE km END;
  CREATE FUNCTION doubled(km numeric) RETURNS numeric LANGUAGE sql STABLE AS 'SELECT in_unit($1, ''km'') * 2';
  CREATE FUNCTION or_none(kind text) RETURNS text LANGUAGE sql IMMUTABLE STRICT RETURN coalesce(kind, 'none');
  CREATE FUNCTION own_path(id int) RETURNS int LANGUAGE sql IMMUTABLE SET search_path = public RETURN id + 1;
  CREATE FUNCTION tenth(id int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 10 / id;
  CREATE FUNCTION top_kinds(least_km numeric, n int) RETURNS TABLE (kind text, trips bigint) LANGUAGE sql STABLE
    AS 'SELECT kind, count(*) FROM trips WHERE km >= least_km GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT n';
  CREATE FUNCTION all_trips() RETURNS SETOF trips LANGUAGE sql STABLE AS 'TABLE trips'`);
await db.query(`CREATE TABLE gaps (a int, b int, c text); ALTER TABLE gaps DROP b;
  INSERT INTO gaps VALUES (1, repeat('abc', 2000)), (NULL, 'x'), (NULL, NULL)`);
await db.accelerate();

test.each([
  'in_unit(km)',
  'in_unit(unit => kind, km => km + 1)',
  'doubled(doubled(km))',
  'to_jsonb(trips)',
  'to_json(trips)',
  'row_to_json(trips)',
])('%s needs no lookup', async (expr) => {
  expect(await expectWhole(db, `SELECT id, ${expr} FROM trips`)).toBe(0);
});

test.each(['or_none(kind)', 'own_path(id)'])('%s is not inlined by the planner, and goes by lookup', async (expr) => {
  expect(await expectWhole(db, `SELECT ${expr} FROM trips`)).toBe(1);
});

test('an inlined call is still a grouping key', async () => {
  await expectPushed(db, 'SELECT doubled(km), count(*) FROM trips GROUP BY ROLLUP (doubled(km))');
  await expectPushed(db, 'SELECT doubled(km + 1), count(*) FROM trips GROUP BY km + 1');
});

test('an inlined body raises as the call would', async () => {
  await expectSameError(db, 'SELECT sum(tenth(id - 5)) FROM trips', '22012');
});

test('a new body is used at once', async () => {
  await db.query('CREATE FUNCTION changing(id int) RETURNS int LANGUAGE sql IMMUTABLE RETURN id');
  const sql = 'SELECT max(changing(id)) FROM trips';
  expect(await expectPushed(db, sql)).toEqual([['3000']]);
  await db.query('CREATE OR REPLACE FUNCTION changing(id int) RETURNS int LANGUAGE sql IMMUTABLE RETURN -id');
  expect(await expectPushed(db, sql)).toEqual([['-1']]);
});

test.each([
  'SELECT * FROM top_kinds(20, 2)',
  'SELECT kind, sum(km) FROM all_trips() GROUP BY 1',
  'SELECT n.id, t.* FROM notes n, top_kinds(n.id * 5, 4) t',
])('%s', async (sql) => {
  await expectPushed(db, sql);
});

// The planner merges this subquery first, and then does not inline a call on its column.
const MERGED = '(SELECT (SELECT 2) AS n FROM notes WHERE id = 2) s';

test('a function that only sift could inline shows no table that the role may not read', async () => {
  const role = await createRole(db, 'visitor');
  await db.query(`GRANT SELECT ON notes TO ${role}`);
  const sql = `SELECT z.* FROM ${MERGED}, LATERAL (SELECT * FROM top_kinds(0, s.n)) z`;
  await expectSameError(db, sql, '42501', { settings: [`ROLE ${role}`] });
});

test('a prepared statement follows a function that only sift has inlined, and the role', async () => {
  const inner = (body: string) =>
    db.query(`CREATE OR REPLACE FUNCTION inner_part(a int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT ${body}'`);
  const role = await createRole(db, 'caller');
  await inner('a');
  await db.query(`CREATE FUNCTION twice(a int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT inner_part(a) + inner_part(a)';
    REVOKE EXECUTE ON FUNCTION inner_part FROM PUBLIC; GRANT SELECT ON notes TO ${role}`);
  const client = await db.connect(...FORCED);
  await client.query(`PREPARE p AS SELECT max(twice(n)) FROM ${MERGED}`);
  expect((await client.query('EXECUTE p')).rows).toEqual([{ max: 4 }]);
  await inner('-a');
  expect((await client.query('EXECUTE p')).rows).toEqual([{ max: -4 }]);
  await expect(client.query(`SET ROLE ${role}; EXECUTE p`)).rejects.toMatchObject({ code: '42501' });
});

test("a named row type's collation counts", async () => {
  await db.query(`CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TYPE pair AS (s text COLLATE loose, n int)`);
  const sql = "SELECT count(DISTINCT (CASE WHEN id > 4 THEN 'a' ELSE 'A' END, 1)::pair) FROM notes";
  expect(await expectSame(db, sql)).toEqual([['1']]);
});

test('inlining grants nothing', async () => {
  const role = await createRole(db, 'guest');
  const settings = [`ROLE ${role}`];
  await expectSameError(db, 'SELECT * FROM top_kinds(20, 2)', '42501', { settings });
  await db.query(`GRANT SELECT (id, km) ON trips TO ${role}; REVOKE EXECUTE ON FUNCTION tenth FROM PUBLIC`);
  await expectSameError(db, 'SELECT sum(tenth(id)) FROM trips', '42501', { settings });
  await expectSameError(db, 'SELECT count(t.*) FROM trips t', '42501', { settings });
  await db.query(`GRANT SELECT ON trips TO ${role}; ALTER TABLE trips ENABLE ROW LEVEL SECURITY;
    CREATE POLICY few ON trips TO ${role} USING (id <= 4)`);
  expect(await expectPushed(db, 'SELECT count(*) FROM all_trips()', { settings })).toEqual([['4']]);
});

test.each([
  'SELECT kind, count(t.*) FROM trips t GROUP BY 1',
  'SELECT count(t.*), count(*) FROM notes n LEFT JOIN trips t ON t.id = n.id * 200',
  'SELECT kind, jsonb_agg(t ORDER BY id) FROM trips t WHERE id < 50 GROUP BY 1',
  'SELECT jsonb_agg(to_jsonb(s) ORDER BY a) FROM (SELECT id, km FROM trips WHERE id < 9) s (a, b)',
  'SELECT count(t.*) FROM notes n LEFT JOIN (SELECT km, id FROM trips) t ON t.id = n.id * 200',
  'SELECT kind, json_agg(t ORDER BY id DESC) FILTER (WHERE id > 2), json_agg(t) FILTER (WHERE false) FROM trips t WHERE id < 50 GROUP BY 1',
  'SELECT json_agg(s) FROM (SELECT kind, ARRAY[min(id)], count(*) FROM trips GROUP BY 1 ORDER BY 1) s ("a ""kind"" of", b)',
  'SELECT t, t::text, t IS NULL FROM trips t WHERE id < 9',
  'SELECT kind, count(DISTINCT (km, "Day of")), count(DISTINCT (kind, nullif(km, km))) FROM trips GROUP BY 1',
])('%s', async (sql) => {
  await expectPushed(db, sql);
});

test('a row that an outer join may supply is not mistaken for one of NULLs', async () => {
  await expectDeclined(db, 'SELECT count(n.*) FROM trips t LEFT JOIN notes n USING (id)', /whole/);
  const padded = 'SELECT t.id FROM notes n LEFT JOIN trips t ON t.id = n.id * 200';
  await expectDeclined(db, `SELECT count(s.*) FROM notes LEFT JOIN (${padded}) s ON true`, /whole/);
  await expectSame(db, 'SELECT json_agg(n ORDER BY t.id) FROM trips t LEFT JOIN notes n USING (id) WHERE t.id < 5');
  await expectSame(db, 'SELECT t.id, to_jsonb(n) FROM trips t LEFT JOIN notes n USING (id) WHERE t.id < 5');
});

test('a dropped column does not make a row NULL, under either name or in a policy', async () => {
  const tests = (table: string) =>
    `SELECT count(*) FILTER (WHERE g IS NOT NULL), count(*) FILTER (WHERE g IS NULL) FROM ${table} g`;
  expect(await expectSame(db, tests('gaps'))).toEqual([['1', '1']]);
  await expectPushed(db, 'SELECT to_json(g), to_jsonb(g) FROM gaps g');
  await db.query(`CREATE SCHEMA named; IMPORT FOREIGN SCHEMA public LIMIT TO (gaps) FROM SERVER sift INTO named;
    ALTER TABLE gaps ADD d int; ALTER TABLE gaps DROP d`);
  expect(await expectSame(db, tests('named.gaps'))).toEqual([['1', '1']]);
  const role = await createRole(db, 'reader');
  await db.query(`GRANT SELECT ON gaps TO ${role}; ALTER TABLE gaps ENABLE ROW LEVEL SECURITY;
    CREATE POLICY incomplete ON gaps USING (NOT (gaps IS NOT NULL))`);
  expect(await expectSame(db, 'SELECT count(a), count(*) FROM gaps', { settings: [`ROLE ${role}`] })).toEqual([
    ['0', '2'],
  ]);
});

test.each(['sum(pg_column_size(g))', 'sum(pg_column_size(c))', 'max(pg_column_compression(c))'])(
  '%s is of what is stored',
  async (measure) => {
    await expectDeclined(db, `SELECT ${measure} FROM gaps g`, /as they are stored/);
  },
);

test("counting a subquery's rows raises as computing them does", async () => {
  const shares = '(SELECT id, 1 / (id - 2) FROM trips) s';
  await expectSameError(db, `SELECT count(s.*) FROM ${shares}`, '22012');
  await expectSameError(db, `SELECT count(s.*) FROM notes n LEFT JOIN ${shares} USING (id)`, '22012');
});

test('a prepared statement follows the names of its row type', async () => {
  await db.query(`CREATE TYPE stop AS (a int, b text);
    CREATE FUNCTION stops() RETURNS SETOF stop LANGUAGE sql STABLE AS 'SELECT id, kind FROM trips WHERE id = 1'`);
  const client = await db.connect(...FORCED);
  await client.query('PREPARE p AS SELECT jsonb_agg(s) AS stops FROM stops() s; EXECUTE p');
  await db.query('ALTER TYPE stop RENAME ATTRIBUTE b TO z');
  expect((await client.query('EXECUTE p')).rows).toEqual([{ stops: [{ a: 1, z: 'k1' }] }]);
});
