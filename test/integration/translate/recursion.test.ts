// WITH RECURSIVE.
import { expect, test } from 'vitest';
import { expectDeclined, expectPushed, expectSame, expectSameError } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE nodes AS SELECT id, nullif(id / 3, 0) AS parent, 'n' || id AS name, (id % 7 * 0.25)::numeric(4, 2) AS weight
    FROM generate_series(1, 300) id;
  CREATE TABLE edges AS SELECT id AS source, id * 7 % 40 AS target FROM generate_series(0, 39) id`);
await db.accelerate();
await db.query('UPDATE nodes SET parent = 2 WHERE id = 299; DELETE FROM nodes WHERE id = 20');

const below = (columns: string, first: string, next: string, union = 'UNION ALL') =>
  `WITH RECURSIVE r (id, ${columns}) AS (SELECT id, ${first} FROM nodes WHERE id = 2
     ${union} SELECT n.id, ${next} FROM nodes n JOIN r ON n.parent = r.id)`;

test.each([
  `${below('depth', '0', 'depth + 1')} SELECT depth, count(*) FROM r GROUP BY 1`,
  `${below('path', 'name', "path || '/' || name")} TABLE r`,
  `${below('path', 'ARRAY[id]', 'path || n.id')} TABLE r`,
  `WITH RECURSIVE r (id, path) AS (SELECT 1, ARRAY[1] UNION ALL
     SELECT target, path || target FROM edges JOIN r ON source = r.id WHERE target <> ALL (path)) TABLE r`,
  `${below('total', 'weight::numeric', 'total + weight')} TABLE r`,
  `${below('depth', '0', 'depth + 1', 'UNION')} SELECT count(*) FROM r a JOIN r b USING (depth)`,
  `${below('depth', '0', 'depth + 1')} SELECT sum(weight) FROM nodes WHERE id IN (SELECT id FROM r)`,
  'WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT target FROM edges JOIN r ON source = r.id) TABLE r',
  `WITH RECURSIVE r (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 5)
     SELECT n, count(id) FROM r LEFT JOIN nodes ON parent = n GROUP BY 1`,
  'WITH RECURSIVE r AS (SELECT id FROM nodes WHERE id < 5) SELECT sum(id) FROM r',
])('%s', async (sql) => {
  await expectPushed(db, sql);
});

test('a scale that grows with each round is not rounded', async () => {
  await expectDeclined(db, `${below('product', 'weight::numeric', 'product * weight')} TABLE r`, /recursive/);
});

test('a recursion that only a LIMIT ends stays in PostgreSQL', async () => {
  const endless = 'WITH RECURSIVE r (n) AS (SELECT min(id) FROM nodes UNION SELECT n + 1 FROM r)';
  expect(await expectSame(db, `${endless} SELECT n FROM r LIMIT 3`)).toEqual([['1'], ['2'], ['3']]);
  const cyclic = (union: string) => `WITH RECURSIVE r (id, depth) AS (SELECT 1, 0 ${union}
    SELECT target, depth + 1 FROM edges JOIN r ON source IN (r.id, r.id + 1))`;
  await expectDeclined(db, `${cyclic('UNION')} SELECT id FROM r LIMIT 1`, /LIMIT or an EXISTS/);
  await expectDeclined(db, `${cyclic('UNION ALL')} SELECT EXISTS (SELECT FROM r WHERE id = 9)`, /LIMIT or an EXISTS/);
});

test('a recursion of many rounds is left to PostgreSQL', async () => {
  const counting = 'WITH RECURSIVE r (n) AS (SELECT min(id) FROM nodes UNION ALL SELECT n + 1 FROM r WHERE n < 1500)';
  expect(await expectDeclined(db, `${counting} SELECT max(n) FROM r`, /stopped/)).toEqual([['1500']]);
});

test('an overflow in a later round raises', async () => {
  await expectSameError(db, `${below('n', '100000', 'r.n * 1000')} TABLE r`, '22003');
});
