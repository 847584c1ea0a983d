// EXISTS and NOT EXISTS in a WHERE become semi and anti joins where they can.
import { expect, test } from 'vitest';
import { explain } from '../../../equiv/execution.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE a AS SELECT id, nullif(id % 50, 7) AS k, (id % 3)::numeric(5, 2) AS n, 'w' || id % 9 AS word,
    (ARRAY['0', '-0', 'NaN', '1'])[1 + id % 4]::float8 AS f FROM generate_series(1, 3000) id;
  CREATE TABLE b AS SELECT id, nullif(id % 30, 3) AS k, (id % 2)::numeric(9, 4) AS n, 'w' || id % 5 AS word,
    (ARRAY['-0', 'NaN', NULL])[1 + id % 3]::float8 AS f FROM generate_series(1, 2000) id`);
await db.accelerate();
await db.query('UPDATE b SET k = 45 WHERE id = 10; DELETE FROM b WHERE k = 5');

const CONDITIONS = [
  'b.k = a.k',
  'b.k = a.k AND b.id <> a.id AND b.id > 1990',
  'b.k = a.k AND (b.n > a.n OR a.id < 10)',
  'b.n = a.n AND b.word = a.word',
  'b.f = a.f',
  'b.k = a.k AND a.id > 100',
  'b.k = a.k AND md5(b.word) < md5(a.word) COLLATE "C"',
  "b.k = a.k AND quote_ident(b.word) = 'w1'",
  'b.k = a.k AND EXISTS (SELECT FROM a c WHERE c.id = b.id AND c.n = a.n)',
  'b.k = a.k GROUP BY b.word HAVING count(*) > 60',
  'b.k = a.k OFFSET 1',
  'b.k > a.k',
];

test.each(CONDITIONS.flatMap((condition) => ['EXISTS', 'NOT EXISTS'].map((form) => [form, condition])))(
  '%s (… WHERE %s)',
  async (form, condition) => {
    await expectPushed(db, `SELECT count(*), sum(id) FROM a WHERE ${form} (SELECT FROM b WHERE ${condition})`);
  },
);

test('a window inside sees only the rows of one outer row', async () => {
  const ranked = 'SELECT row_number() OVER (ORDER BY b.id) AS place FROM b WHERE b.k = a.k';
  await expectPushed(db, `SELECT count(*), sum(id) FROM a WHERE EXISTS (SELECT FROM (${ranked}) s WHERE place = 2)`);
});

test('several follow a join, and a lookup follows them', async () => {
  await expectPushed(
    db,
    `SELECT quote_ident(a.word), count(*) FROM a JOIN b ON b.id = a.id LEFT JOIN b c ON c.id = a.id + 1500
     WHERE EXISTS (SELECT FROM b d WHERE d.k = a.k AND d.id <> b.id) AND NOT EXISTS (SELECT FROM a e WHERE e.id = c.id AND e.n = 1)
     GROUP BY 1`,
  );
});

test.each([
  ['b.k = a.k AND b.word = a.word AND b.id > 5', true],
  ['b.k = a.k AND b.id > a.id', false],
])('only equalities make a join, which would otherwise try all pairs of equal keys: %s', async (condition, isJoin) => {
  const client = await db.connect('sift.transparent = on', 'sift.min_cost = 0');
  const sql = `SELECT count(*) FROM a WHERE EXISTS (SELECT FROM b WHERE ${condition})`;
  expect((await explain(client, { sql })).pushed).toBe(true);
  expect(JSON.stringify((await client.query(`EXPLAIN (VERBOSE) ${sql}`)).rows).includes('SEMI JOIN')).toBe(isJoin);
});
