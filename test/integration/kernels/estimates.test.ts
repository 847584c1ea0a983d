// Comparisons of quotients go by estimates, and must turn to the exact digits where those lie close together.
import { expect, test } from 'vitest';
import { expectSameError, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE sales AS SELECT id, id % 700 AS client, id % 3 * (id % 5) AS units, nullif(id % 11 * 0.25, 1)::numeric(7, 2) AS amount,
    1000000000 + id % 2 AS large FROM generate_series(1, 2100) id`);
await db.accelerate();

const OPERATORS = ['<', '<=', '=', '<>', '>=', '>'];
const comparing = (a: string, b: string) => OPERATORS.map((operator, index) => `${a} ${operator} ${b} AS c${index}`);

test.each([
  ['amount / 3 * 3', 'amount'],
  ['units / 3.0', '0.33333333333333333333'],
  ['units / 3.0', '0.333333333333333333333'],
  ['amount / 7 - units / 7.0', '0'],
  ['-abs(amount / 3)', '-0.25'],
  ['CASE WHEN units > 0 THEN amount / units END', '0.125'],
  ['amount / nullif(units, 0)', 'units / 8.0'],
])('in each row, %s against %s', async (a, b) => {
  expect(await expectWhole(db, `SELECT id, ${comparing(a, b)} FROM sales`)).toBe(0);
});

test.each([
  ['stddev(units) / nullif(avg(units), 0)', '1'],
  ['stddev(units)', '2'],
  ['variance(large)', '0'],
  ['var_pop(large + units)', 'var_pop(units)'],
  ['sum(amount / 3) / nullif(sum(units / 3.0), 0)', '1'],
  ['avg(amount) - avg(units)', '0.25'],
])('in each group, %s against %s', async (a, b) => {
  expect(await expectWhole(db, `SELECT client, ${a} AS shown, ${comparing(a, b)} FROM sales GROUP BY 1`)).toBe(0);
});

test('an outer join makes a quotient NULL', async () => {
  const shares = 'SELECT id, coalesce(amount, 1) / 3 AS share FROM sales WHERE id < 9';
  await expectWhole(db, `SELECT a.id, share > 0.2 AS high FROM sales a LEFT JOIN (${shares}) b USING (id)`);
});

test('a quotient is NULL in a subtotal', async () => {
  await expectWhole(
    db,
    'SELECT share > 0.2 AS high, count(*) FROM (SELECT amount / 3 AS share FROM sales) s GROUP BY ROLLUP (share)',
  );
});

test.each([
  'SELECT count(*) FROM sales WHERE amount / units > 1',
  'SELECT client FROM sales GROUP BY 1 HAVING stddev(id) / avg(units) > 1',
  'SELECT units FROM sales GROUP BY 1 HAVING sum(amount) / sum(units) + sum(nullif(units, 0)) > 1',
])('a division by zero raises: %s', async (sql) => {
  await expectSameError(db, sql, '22012');
});

test.each(['floor', 'ceil', 'trunc'])('%s of a quotient', async (name) => {
  const quotients = [
    'amount / 0.25',
    '-amount / 0.75',
    '(units - 4) / 3.0',
    'amount / nullif(units, 0)',
    'large / 7.0',
  ];
  expect(await expectWhole(db, `SELECT id, ${quotients.map((each) => `${name}(${each})`)} FROM sales`)).toBe(0);
  // PostgreSQL's own rounding decides the first, and the second is too large for a double.
  await expectWhole(db, `SELECT id, ${name}((large * 1e9 * 3 - 1) / (large * 1e9)) FROM sales`);
  await expectWhole(db, `SELECT id, ${name}((large * 1e12 + id) / 3) FROM sales`);
  await expectSameError(db, `SELECT ${name}(amount / units) FROM sales`, '22012');
});

test.each(['2', '100.0', '-0.25', '0.001', '1024', '1e8', '5.000000000000000000000'])(
  'a quotient by %s',
  async (by) => {
    for (const dividend of ['amount', 'units::numeric', 'amount * large', '(large::int8 * 1000000000 + id)::numeric']) {
      await expectWhole(db, `SELECT id, ${dividend} / ${by} AS q FROM sales WHERE id < 200`);
      await expectWhole(db, `SELECT units, sum(${dividend} / ${by}), avg(${dividend} / ${by}) FROM sales GROUP BY 1`);
    }
  },
);
