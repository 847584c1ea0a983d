// The shim with the real server.
import { describe, expect, test } from 'vitest';
import { ask, FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import { explain } from '../../../equiv/execution.js';
import { executionOf, expectPushed, expectSame, expectSameError } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
// Too large to be sent along whole when its mirror cannot serve.
await db.query(`
  CREATE TABLE t (a int PRIMARY KEY, b int, s text);
  INSERT INTO t SELECT g, g % 7, 'v' || g % 11 FROM generate_series(1, 20000) g; ANALYZE t;
  CREATE FUNCTION kept(x anyelement) RETURNS anyelement VOLATILE LANGUAGE plpgsql AS 'BEGIN RETURN x; END'`);
let server = await db.accelerate();

// kept() is volatile, so the cut falls just below the clause that calls it.
describe.each([
  ['nothing', 'SELECT b, count(*) FROM t GROUP BY b ORDER BY b'],
  ['grouping', 'SELECT kept(b), sum(a) FROM t WHERE a < 500 GROUP BY 1 ORDER BY 1'],
  ['HAVING', 'SELECT b, sum(a) FROM t GROUP BY b HAVING kept(count(*)) > 2857 ORDER BY 1'],
  ['a window', 'SELECT b, sum(kept(sum(a))) OVER (ORDER BY b) FROM t GROUP BY b HAVING min(a) > 2 ORDER BY 1'],
  ['DISTINCT', 'SELECT DISTINCT kept(count(*)) FROM t GROUP BY b ORDER BY 1'],
  ['the sort', 'SELECT b FROM t GROUP BY b ORDER BY kept(sum(a)) DESC LIMIT 3'],
  ['the select list', 'SELECT kept(a), s FROM t ORDER BY b DESC, a LIMIT 5 OFFSET 2'],
  ['a sublink', 'SELECT b, max(a) - (SELECT kept(min(a)) FROM t) FROM t GROUP BY b ORDER BY b'],
  ['a join of subqueries', 'SELECT * FROM (SELECT max(a) FROM t) x JOIN (SELECT min(a) FROM t) y ON kept(max) > min'],
  ['the reader of a CTE', 'WITH c AS (SELECT b, sum(a) FROM t GROUP BY b) SELECT count(c) FROM c'],
  ['an arm of a union', 'SELECT max(a) FROM t UNION SELECT kept(1) ORDER BY 1'],
])('with %s left to PostgreSQL', (_left, sql) => {
  const question = { sql, ordered: true };

  test('DuckDB answers', async () => {
    await expectSame(db, sql, question);
    const { fragments, nodes, why } = await executionOf(db, sql);
    expect(fragments, why).toBeGreaterThan(0);
    expect(nodes.filter((node) => node['Relation Name'])).toEqual([]);
  });

  test('the child answers in a transaction that may have altered the table', async () => {
    const expected = await ask(await db.session(...NORMAL_PLAN), question);
    const client = await db.session(...FORCED);
    await client.query('BEGIN; LOCK t IN SHARE ROW EXCLUSIVE MODE');
    const [actual, execution] = [await ask(client, question), await explain(client, question)];
    await client.query('ROLLBACK');
    expect(difference(expected, actual, question)).toBeUndefined();
    expect(execution).toMatchObject({ fragments: 0, why: expect.stringContaining('locked') });
  });
});

test('a generic plan takes new parameters and sees new writes', async () => {
  const client = await db.connect(...FORCED, 'plan_cache_mode = force_generic_plan');
  const count = async (b: number) => (await client.query(`EXECUTE q (${b})`)).rows[0].count;
  await client.query('PREPARE q (int) AS SELECT count(*) FROM fast.t WHERE b = $1');
  expect([await count(1), await count(9)]).toEqual(['2858', '0']);
  await db.query('INSERT INTO t VALUES (0, 9)');
  expect(await count(9)).toBe('1');
  expect((await explain(client, { sql: 'EXECUTE q (9)' })).pushed).toBe(true);
  await db.query('DELETE FROM t WHERE a = 0');
});

test("PostgreSQL's own error comes from the child", async () => {
  await expectSameError(db, 'SELECT sum(a / b) FROM t', '22012');
});

test('the child meets no error that a condition of HAVING spares the normal plan', async () => {
  await expectSame(db, 'SELECT b, sum(100 / b) FROM t GROUP BY b HAVING b <> 0 AND kept(count(*)) > 0');
});

describe('a split statement that is not answered runs as its normal plan', () => {
  const raising = '(SELECT 100 / b AS y, b FROM t WHERE a < 50) s';
  const guarded = `SELECT sum(y) FROM ${raising} WHERE b > 0 AND kept(b) > 0`;

  test.each([
    guarded,
    'SELECT CASE WHEN kept(b) > 100 THEN (SELECT a FROM t WHERE b = 1) END FROM t WHERE a < 5',
    `SELECT sum(b) FROM ${raising} WHERE kept(b) > 0`,
    'SELECT y FROM (SELECT 100 / b AS y, a FROM t) s WHERE kept(a) > 0 LIMIT 3',
  ])('%s', async (sql) => {
    await expectSame(db, sql);
  });

  test('EXPLAIN shows the reason, and the plan that ran', async () => {
    const { nodes } = await executionOf(db, guarded);
    expect(nodes[0]).toMatchObject({ 'Sift Engine': 'heap', 'Sift Reason': expect.any(String) });
    const normal = await explain(await db.session(...NORMAL_PLAN), { sql: guarded });
    expect(nodes.slice(1).map((node) => node['Node Type'])).toEqual(normal.nodes.map((node) => node['Node Type']));
  });

  test('in a cached plan, an INSERT with triggers, and a cursor that scrolls', async () => {
    const client = await db.connect(...FORCED, 'plan_cache_mode = force_generic_plan');
    const notices: unknown[] = [];
    client.on('notice', ({ message }) => notices.push(message));
    await client.query(`BEGIN; CREATE TABLE sums (n bigint);
      CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '%', TG_WHEN; RETURN NULL; END$$;
      CREATE TRIGGER b BEFORE INSERT ON sums EXECUTE FUNCTION tell();
      CREATE TRIGGER a AFTER INSERT ON sums EXECUTE FUNCTION tell();
      PREPARE q AS INSERT INTO sums ${guarded} RETURNING n`);
    for (const _ of [1, 2]) expect((await client.query('EXECUTE q')).rows).toEqual([{ n: '1708' }]);
    expect(notices).toEqual(['BEFORE', 'AFTER', 'BEFORE', 'AFTER']);

    await client.query(`DECLARE c SCROLL CURSOR FOR ${guarded}; MOVE ALL c`);
    expect((await client.query('FETCH PRIOR c')).rows).toEqual([{ sum: '1708' }]);
    await client.query('ROLLBACK');
  });

  test('on_decline reports it once', async () => {
    const client = await db.connect(...FORCED, 'sift.on_decline = warn');
    const notices: unknown[] = [];
    client.on('notice', ({ message }) => notices.push(message));
    await client.query(guarded);
    expect(notices).toEqual([expect.stringContaining('sift declined')]);
  });
});

test('privileges are checked before anything is run', async () => {
  const role = await createRole(db, 'reader');
  await db.query(`GRANT SELECT (b) ON t TO ${role}`);
  const settings = [`ROLE ${role}`];
  await expectPushed(db, 'SELECT sum(b) FROM t', { settings });
  await expectSameError(db, 'SELECT sum(a) FROM t', '42501', { settings });
  await expectSameError(db, 'SELECT kept(b) FROM t WHERE a = 1', '42501', { settings });
});

test('a wrong password is named as the reason', async () => {
  const client = await db.connect(...FORCED);
  const question = { sql: 'SELECT count(*) FROM t' };
  await client.query(`BEGIN; ALTER USER MAPPING FOR PUBLIC SERVER sift OPTIONS (SET salt 'other')`);
  expect((await explain(client, question)).why).toMatch(/refused the password/);
  await client.query('ROLLBACK');
  expect((await explain(client, question)).pushed).toBe(true);
});

test('statement_timeout ends a query that DuckDB is running', async () => {
  const sql = 'SELECT count(*) FROM t x, t y, t z WHERE x.a + y.a <> z.a';
  const answer = await ask(await db.session(...FORCED), { sql, settings: ["statement_timeout = '500ms'"] });
  expect(answer).toMatchObject({ code: '57014' });
  await expectPushed(db, 'SELECT count(*) FROM t');
});

test('killing the server during a query changes no answer', async () => {
  // The run is held up in its parameter, after the server has agreed to the plan.
  await db.query(`CREATE FUNCTION gate() RETURNS int STABLE LANGUAGE plpgsql
                  AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 3; END'`);
  const client = await db.connect(...FORCED, 'plan_cache_mode = force_generic_plan');
  await client.query('PREPARE q AS SELECT count(*) FROM t WHERE b = gate() AND a < 100; EXECUTE q');
  await db.query('SELECT pg_advisory_lock(1)');
  const running = client.query('EXECUTE q');
  await server.stop('SIGKILL');
  await db.query('SELECT pg_advisory_unlock(1)');
  expect((await running).rows).toEqual([{ count: '14' }]);

  server = await db.serve('--no-refresh');
  await expect.poll(async () => (await explain(client, { sql: 'EXECUTE q' })).pushed, { timeout: 10_000 }).toBe(true);
});
