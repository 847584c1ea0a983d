import { expect, test } from 'vitest';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  CREATE TABLE orders AS SELECT 1::int8 AS id, 'a'::text AS tag, 1e17::float8 AS weight;
  CREATE TABLE lines (id int, qty int, tag text, big int8);
  INSERT INTO lines VALUES (1, 0, 'a', 100000000000000000), (1, 2, 'A', 100000000000000001)`);
await db.accelerate();

const count = (right: string, on: string, where = 'true') =>
  expectPushed(db, `SELECT count(*) FROM orders o LEFT JOIN (${right}) l ON ${on} WHERE ${where}`);

test('a left join to groups that nothing reads is not run', async () => {
  // Running it would divide by zero.
  expect(await count('SELECT id FROM lines WHERE 1 / qty > 0 GROUP BY id', 'l.id = o.id')).toEqual([['1']]);
});

test.for([
  ['a key is left free', 'SELECT id, qty FROM lines GROUP BY 1, 2', 'l.id = o.id'],
  ['a key is compared with itself', 'SELECT DISTINCT qty FROM lines', 'l.qty = l.qty'],
  ['the comparison is no equality', 'SELECT DISTINCT qty FROM lines', 'l.qty <> o.id'],
  ['the sets repeat a key', 'SELECT id FROM lines GROUP BY GROUPING SETS (id, id)', 'l.id = o.id'],
  ['the collation is coarser', 'SELECT DISTINCT tag FROM lines', 'l.tag = o.tag COLLATE caseless'],
  ['the type is coarser', 'SELECT DISTINCT big FROM lines', 'l.big = o.weight'],
] as const)('it is run where %s', async ([, right, on]) => {
  expect(await count(right, on)).toEqual([['2']]);
});

test('and where something reads it', async () => {
  expect(await count('SELECT id, sum(qty) + 1 AS n FROM lines GROUP BY id', 'l.id = o.id', 'n IS NULL')).toEqual([
    ['0'],
  ]);
});
