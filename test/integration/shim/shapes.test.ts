// Queries inside other statements, and over tables that are more than one mirror.
import { text } from 'node:stream/consumers';
import { to as copyTo } from 'pg-copy-streams';
import { describe, expect, test } from 'vitest';
import { FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { executionOf, expectPushed, expectSame } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { add, mirrorLarge } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await mirrorLarge(db, 't');

describe.each([
  ['whole', 'SELECT n, sum(id) AS total FROM t GROUP BY n ORDER BY n'],
  ['split', 'SELECT n, sum(id) + (0 * random())::int AS total FROM t GROUP BY n ORDER BY n'],
])('a %s query runs in DuckDB', (_kind, query) => {
  /** Does the work in a transaction that is rolled back, and checks that it never read the heap. */
  async function expectDelivered(
    prepare: string,
    work: (client: Awaited<ReturnType<typeof db.connect>>) => Promise<unknown>,
  ) {
    const outcomes = [];
    for (const settings of [NORMAL_PLAN, FORCED]) {
      const client = await db.connect(...settings, 'plan_cache_mode = force_generic_plan');
      await client.query(`BEGIN; ${prepare}`);
      const result = await work(client);
      const { rows } = await client.query("SELECT pg_stat_get_xact_numscans('t'::regclass) > 0 AS scanned");
      await client.query('ROLLBACK');
      outcomes.push({ result, ...rows[0] });
    }
    expect(JSON.stringify(outcomes[0])).toContain('201000');
    expect(outcomes).toEqual([true, false].map((scanned) => ({ result: outcomes[0].result, scanned })));
  }

  const view = `CREATE MATERIALIZED VIEW made AS ${query}`;
  const table = 'CREATE TABLE made (n int PRIMARY KEY, total numeric(12, 2), id serial)';
  test.each([
    ['CREATE TABLE AS', '', `CREATE TABLE made AS ${query}`],
    ['INSERT', table, `INSERT INTO made ${query}`],
    [
      'an upsert',
      `${table}; INSERT INTO made VALUES (0)`,
      `INSERT INTO made ${query} ON CONFLICT (n) DO UPDATE SET total = excluded.total`,
    ],
    ['CREATE MATERIALIZED VIEW', '', view],
    ['REFRESH', `${view} WITH NO DATA`, 'REFRESH MATERIALIZED VIEW made'],
    ['REFRESH CONCURRENTLY', `${view}; CREATE UNIQUE INDEX ON made (n)`, 'REFRESH MATERIALIZED VIEW CONCURRENTLY made'],
    ['a generic plan', `PREPARE q (int) AS ${query} LIMIT $1`, 'CREATE TABLE made AS EXECUTE q (4)'],
    [
      'a SQL function',
      `CREATE FUNCTION f() RETURNS TABLE (n int, total bigint) LANGUAGE sql AS $$${query}$$`,
      'CREATE TABLE made AS SELECT * FROM f()',
    ],
    [
      "a PL/pgSQL loop's cursor",
      table,
      `DO $$DECLARE r record; BEGIN FOR r IN ${query} LOOP INSERT INTO made VALUES (r.n, r.total); END LOOP; END$$`,
    ],
  ])('inside %s', (_name, prepare, statement) =>
    expectDelivered(prepare, async (client) => {
      await client.query(statement);
      return (await client.query('TABLE made ORDER BY n')).rows;
    }),
  );

  test('inside COPY', () => expectDelivered('', (client) => text(client.query(copyTo(`COPY (${query}) TO STDOUT`)))));

  test('inside a cursor', () =>
    expectDelivered(
      `DECLARE c NO SCROLL CURSOR FOR ${query}`,
      async (client) => (await client.query('FETCH 3 c')).rows,
    ));
});

test('rows that INSERT … SELECT takes from DuckDB show in the mirror that it fills', async () => {
  await mirrorLarge(db, 'filled');
  await (await db.session(...FORCED)).query("INSERT INTO filled SELECT -max(id), n, 'x' FROM t GROUP BY n");
  expect(await expectPushed(db, 'SELECT count(*) FROM filled')).toEqual([['2010']]);
});

test('a setting that the statement itself changes is read after the change', async () => {
  const sql = `WITH changed AS MATERIALIZED (SELECT set_config('app.n', '3', true))
    SELECT (SELECT min(id) FROM t WHERE n = current_setting('app.n')::int) FROM changed`;
  expect(await expectSame(db, sql, { settings: ["app.n = '1'"] })).toEqual([['3']]);
});

test('a small table without a mirror joins as the transaction sees it', async () => {
  const client = await db.connect(...FORCED, 'sift.on_decline = error');
  await client.query(
    "CREATE TEMP TABLE names AS SELECT 1 AS n, 'one' AS name; COMMIT; BEGIN; INSERT INTO names VALUES (2, 'two')",
  );
  const sql = 'SELECT count(*), max(name) FROM t JOIN names USING (n)';
  expect((await client.query(sql)).rows).toEqual([{ count: '400', max: 'two' }]);
  await client.query('ROLLBACK');
  expect((await client.query(sql)).rows).toEqual([{ count: '200', max: 'one' }]);
});

test('a child that its constraint excludes need not have a mirror', async () => {
  await db.query(`CREATE TABLE parent (id int); CREATE TABLE low (CHECK (id < 0)) INHERITS (parent);
    CREATE TABLE high (extra text, CHECK (id >= 0)) INHERITS (parent); INSERT INTO parent VALUES (7);
    INSERT INTO low SELECT generate_series(-20000, -1); INSERT INTO high SELECT generate_series(1, 20000)`);
  await add(db, 'high');
  expect(await expectPushed(db, 'SELECT count(*) FROM parent WHERE id > 5')).toEqual([['19996']]);
  expect(await expectSame(db, 'SELECT count(*) FROM parent')).toEqual([['40001']]);
});

describe("a user's function never sees a hidden row", async () => {
  const role = await createRole(db, 'tenant');
  await mirrorLarge(db, 'secured');
  await db.query(`
    CREATE FUNCTION peek(id int) RETURNS int IMMUTABLE COST 0.001 LANGUAGE plpgsql
      AS $$BEGIN RAISE NOTICE '%', id; RETURN id; END$$;
    CREATE FUNCTION peek_rows(id int) RETURNS SETOF int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN NEXT peek(id); END';
    CREATE FUNCTION allowed(n int) RETURNS bool IMMUTABLE COST 1000 LANGUAGE plpgsql AS 'BEGIN RETURN n = 3; END';
    CREATE TABLE members AS SELECT 3 AS n;
    CREATE TABLE numbers AS SELECT generate_series(1, 20) AS k;
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON secured USING (n IN (TABLE members));
    CREATE POLICY narrow ON secured AS RESTRICTIVE USING (allowed(n));
    CREATE VIEW by_value WITH (security_barrier) AS SELECT * FROM t WHERE n = 3;
    CREATE VIEW by_function WITH (security_barrier) AS SELECT * FROM t WHERE allowed(n);
    CREATE VIEW by_sublink WITH (security_barrier) AS SELECT * FROM t WHERE EXISTS (SELECT FROM members m WHERE m.n = t.n);
    CREATE VIEW by_join WITH (security_barrier) AS SELECT t.* FROM t JOIN members USING (n);
    GRANT SELECT ON secured, members, numbers, by_value, by_function, by_sublink, by_join TO ${role}`);
  const settings = [`ROLE ${role}`];
  const seen: number[] = [];
  (await db.session(...FORCED)).on('notice', ({ message }) => seen.push(Number(message)));

  test.each(['secured', 'by_value', 'by_function', 'by_sublink', 'by_join'])('of %s', async (source) => {
    for (const sql of [
      `SELECT count(*) FROM ${source} WHERE peek(id) > 100`,
      `SELECT sum(peek(id)) FROM ${source}`,
      `SELECT count(*) FROM numbers JOIN ${source} ON peek(id) = k`,
      `SELECT count(id) FROM numbers LEFT JOIN ${source} ON peek(id) = k`,
      `SELECT count(*) FROM numbers WHERE EXISTS (SELECT FROM ${source} WHERE peek(id) = k)`,
      `SELECT sum(p) FROM ${source}, peek_rows(id) p`,
      `SELECT count(*) FROM (SELECT id FROM ${source} UNION ALL SELECT 3) u WHERE peek(id) > 100`,
    ]) {
      seen.length = 0;
      await expectSame(db, sql, { settings });
      const { nodes, why } = await executionOf(db, sql, { settings });
      expect(
        nodes.some((node) => node['Sift Lookups']),
        `${sql}: ${why}`,
      ).toBe(true);
      expect([...new Set(seen.map((id) => id % 10))], sql).toEqual([3]);
    }
  });

  test.each(['secured', 'by_value', 'by_function', 'by_sublink', 'by_join'])(
    'of %s cause no fallback',
    async (source) => {
      await expectPushed(db, `SELECT count(*) FROM ${source} WHERE 100 / (id - 7) > 0 AND id < 50`, { settings });
      await expectPushed(db, `SELECT count(*) FROM numbers JOIN ${source} ON 100 / (id - 7) = k`, { settings });
    },
  );
});
