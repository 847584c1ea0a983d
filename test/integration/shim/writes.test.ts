// UPDATE and DELETE stay in PostgreSQL, but DuckDB runs their subqueries.
import { expect, test } from 'vitest';
import { FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE accounts AS SELECT id, 0 AS balance, id % 3 AS tier FROM generate_series(1, 40) id;
  CREATE TABLE payments AS SELECT id, 1 + id % 30 AS account, id % 17 AS amount FROM generate_series(1, 3000) id`);
await db.accelerate();
await db.query('INSERT INTO payments VALUES (0, 35, 9)');

const TOTALS = 'SELECT account, sum(amount)::int AS total FROM payments GROUP BY 1';
const WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";

/** The accounts as the statement leaves them. With `meanwhile`, it has to wait for that other write to commit. */
async function outcomeOf(settings: readonly string[], sql: string, meanwhile?: string) {
  const [client, other] = [await db.session(...settings), await db.connect()];
  await db.query('UPDATE accounts SET balance = 0, tier = id % 3');
  if (meanwhile) await other.query(`BEGIN; ${meanwhile}`);
  await client.query('BEGIN');
  const done = client.query(sql);
  if (meanwhile) {
    await expect.poll(() => db.query(WAITING)).toHaveLength(1);
    await other.query('COMMIT');
  }
  const { rowCount, rows: returned } = await done;
  const { rows } = await client
    .query('SET LOCAL sift.enabled = off')
    .then(() => client.query('SELECT * FROM accounts ORDER BY id'));
  await client.query('ROLLBACK');
  return { rowCount, rows, returned: returned.toSorted((a, b) => a.id - b.id) };
}

const STATEMENTS = [
  `UPDATE accounts a SET balance = balance + total FROM (${TOTALS}) t WHERE t.account = a.id AND tier < 2`,
  `WITH t AS MATERIALIZED (${TOTALS}) UPDATE accounts SET (balance, tier) = (total, 7) FROM t WHERE account = id`,
  `DELETE FROM accounts a USING (${TOTALS}) t WHERE t.account = a.id AND total > 790 + balance`,
  'DELETE FROM accounts WHERE tier = 0 OR id + balance IN (SELECT account FROM payments GROUP BY 1 HAVING sum(amount) > 790)',
  'UPDATE accounts SET balance = balance + (SELECT max(amount) FROM payments WHERE id > 5) WHERE tier < 2',
];

/** What runs in DuckDB, or why nothing does. */
async function explained(sql: string) {
  const client = await db.session(...FORCED);
  await client.query('BEGIN');
  const { rows } = await client.query(`EXPLAIN (ANALYZE) ${sql}`);
  await client.query('ROLLBACK');
  return rows.map((row) => row['QUERY PLAN']).join('\n');
}

test.each([
  ...STATEMENTS,
  `UPDATE payments p SET amount = total FROM (${TOTALS}) t WHERE t.account = p.account RETURNING id, amount`,
])('%s', async (sql) => {
  expect(await outcomeOf(FORCED, sql)).toEqual(await outcomeOf(NORMAL_PLAN, sql));
  expect(await explained(sql)).toContain('Sift Engine: duckdb');
});

test.each(STATEMENTS)('a row that changes meanwhile is tested again: %s', async (sql) => {
  const meanwhile = 'UPDATE accounts SET balance = 1, tier = (tier + 1) % 3 WHERE id < 25';
  const expected = await outcomeOf(NORMAL_PLAN, sql, meanwhile);
  expect(expected.rowCount).toBeGreaterThan(0);
  expect(await outcomeOf([...FORCED, 'sift.on_decline = error'], sql, meanwhile)).toEqual(expected);
});

test('if DuckDB gives up, the normal plan writes each row once', async () => {
  const sql =
    'UPDATE accounts SET balance = balance + 1 FROM (SELECT sum(amount::real / 7::real) FROM payments) t (n) WHERE n > 0';
  expect(await explained(sql)).toMatch(/DuckDB stopped/);
  expect(await outcomeOf([...FORCED, 'sift.on_decline = error'], sql)).toEqual(await outcomeOf(NORMAL_PLAN, sql));
});

test.each([
  'UPDATE accounts SET balance = 1 WHERE id IN (SELECT account FROM payments WHERE amount = 3 FOR UPDATE)',
  'UPDATE accounts a SET balance = (SELECT count(*) FROM payments WHERE account = a.id)',
])('one that has nothing for DuckDB is no failure: %s', async (sql) => {
  expect(await outcomeOf([...FORCED, 'sift.on_decline = error'], sql)).toEqual(await outcomeOf(NORMAL_PLAN, sql));
});
