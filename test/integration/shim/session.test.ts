// Settings and statements under which sift once changed an answer, or failed a statement that the normal plan runs.
import { describe, expect, onTestFinished, test } from 'vitest';
import { ask, FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { childrenOf } from '../../../tools/sandbox/processes.js';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
const clerk = await createRole(db, 'clerk');
await db.query(`
  CREATE TABLE orders AS SELECT n % 2 + 1 AS tenant, n % 3 AS kind, (n % 2 + 1) * 10 AS x FROM generate_series(1, 30000) n;
  ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant')::int);
  GRANT SELECT ON orders TO PUBLIC;
  CREATE FUNCTION set_tenant(n int) RETURNS int LANGUAGE plpgsql
    AS $$ BEGIN RETURN set_config('app.tenant', n::text, true); END $$;
  CREATE FUNCTION set_tenant_stably(n int) RETURNS int STABLE LANGUAGE plpgsql
    AS $$ BEGIN RETURN set_config('app.tenant', n::text, true); END $$`);
const server = await db.accelerate();

describe('a fragment sees the settings that the normal plan would', () => {
  const settings = [`ROLE ${clerk}`, "app.tenant = '1'"];

  test('after a function in the statement has changed one', async () => {
    const sql = 'SELECT set_tenant(2), (SELECT avg(x)::int FROM orders)';
    expect(await expectPushed(db, sql, { settings })).toEqual([['2', '20']]);
  });

  test('before it has', async () => {
    const sql = 'SELECT (SELECT min(x) FROM orders), set_tenant(2), (SELECT max(x) FROM orders)';
    expect(await expectPushed(db, sql, { settings })).toEqual([['10', '2', '20']]);
  });

  test.each([
    ['SELECT set_tenant_stably(2), (SELECT max(x) FROM orders)', /changed a setting/],
    ['SELECT max(x), set_tenant_stably(2) FROM orders', /changed a setting/],
    ['SELECT * FROM set_tenant(2), (SELECT max(x) FROM orders) s', /set_tenant\(\) may change/],
    ['WITH s AS (SELECT set_tenant(2)) SELECT * FROM s, (SELECT max(x) FROM orders) m', /set_tenant\(\) may change/],
  ])('%s', (sql, reason) => expectDeclined(db, sql, reason, { settings }));

  test.each([
    'SELECT set_tenant(t), (SELECT max(x) FROM orders WHERE t > 0) FROM generate_series(1, 2) t',
    'SELECT (SELECT set_tenant(t)), (SELECT max(x) FROM orders WHERE t > 0) FROM generate_series(1, 2) t',
  ])('when it changes for each row of %s', async (sql) => {
    expect(await expectDeclined(db, sql, /set_tenant\(\) may change/, { settings })).toEqual([
      ['1', '10'],
      ['2', '20'],
    ]);
  });

  test('when the time zone changes for each row', async () => {
    await db.query(
      `CREATE FUNCTION set_zone(text) RETURNS text STRICT RETURN coalesce(set_config('TimeZone', $1, true))`,
    );
    const sql = `SELECT set_zone(z), (SELECT max(to_timestamp(x)::date) FROM orders WHERE z > '')
      FROM unnest(ARRAY['UTC', 'America/Lima']) z`;
    expect(await expectDeclined(db, sql, /set_zone\(\) may change/)).toEqual([
      ['UTC', '1970-01-01'],
      ['America/Lima', '1969-12-31'],
    ]);
  });

  test('a volatile function above the groups does not keep them from DuckDB', async () => {
    expect(await expectPushed(db, 'SELECT set_tenant(max(x)) FROM orders', { settings })).toEqual([['10']]);
  });

  test.each([
    ['SELECT max(x) FROM orders', "SET LOCAL app.tenant = '2'", '20'],
    ['SELECT max(x) + (random() * 0)::int FROM orders', "SET LOCAL app.tenant = '2'", '20'],
    [
      'SELECT max(to_timestamp(x)::date) + (random() * 0)::int FROM orders',
      "SET LOCAL TimeZone = 'America/Lima'",
      '1969-12-31',
    ],
  ])('between DECLARE and FETCH of %s', async (sql, change, expected) => {
    for (const plan of [NORMAL_PLAN, [...FORCED, 'sift.on_decline = error']]) {
      const client = await db.connect(...plan, ...settings);
      await client.query(`BEGIN; DECLARE c CURSOR FOR ${sql}; ${change}`);
      expect(await ask(client, { sql: 'FETCH ALL c' })).toMatchObject({ rows: [[expected]] });
      await client.query('ROLLBACK');
    }
  });
});

test("a rule's action runs once when its split plan falls back", async () => {
  await db.query(`
    CREATE TABLE summary (kind int, total bigint); CREATE TABLE audit (kind int);
    CREATE RULE audited AS ON INSERT TO summary DO ALSO INSERT INTO audit VALUES (NEW.kind)`);
  const client = await db.connect(...FORCED, 'sift.on_decline = warn');
  const warnings: unknown[] = [];
  client.on('notice', ({ message }) => warnings.push(message));
  const insert = 'INSERT INTO summary SELECT kind, sum(x) FROM orders GROUP BY 1';
  await client.query(`BEGIN; ${insert}`);
  expect(warnings).toEqual([]);
  await client.query(`LOCK orders IN SHARE ROW EXCLUSIVE MODE; ${insert}`);
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining('altered or locked by this transaction')));
  expect((await client.query('SELECT count(*)::int AS n FROM audit')).rows).toEqual([{ n: 6 }]);
  await client.query('ROLLBACK');
});

test("under exit_on_error a decline is no error, and the user's own error still ends the session", async () => {
  const client = await db.connect(...FORCED, 'exit_on_error = on');
  expect(await explain(client, { sql: 'SELECT count(*) FROM orders WHERE random() < 2' })).toMatchObject({
    pushed: false,
  });
  expect(await explain(client, { sql: 'SELECT count(*) FROM orders' })).toMatchObject({ pushed: true });
  await expect(client.query('SELECT sum(1 / (x - 10)) FROM orders')).rejects.toMatchObject({
    code: '22012',
    severity: 'FATAL',
  });
});

test('a stopped server is never why a statement times out', async () => {
  const sql = 'SELECT count(*) FROM orders';
  const connected = await db.connect(...FORCED, "statement_timeout = '900ms'");
  await connected.query(sql);
  const processes = withDescendants(server.pid);
  for (const pid of processes) process.kill(pid, 'SIGSTOP');
  onTestFinished(() => {
    for (const pid of processes) process.kill(pid, 'SIGCONT');
  });
  for (const client of [connected, connected, await db.connect(...FORCED, "statement_timeout = '900ms'")]) {
    expect(await ask(client, { sql })).toMatchObject({ rows: [['30000']] });
  }
  expect(await explain(connected, { sql })).toMatchObject({ why: 'the sift server did not answer in time' });
});

function withDescendants(pid: number): number[] {
  return [pid, ...childrenOf(pid).flatMap(withDescendants)];
}
