import { beforeAll, expect, test } from 'vitest';
import { expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
const tenant = await createRole(db, 'tenant');

/** Foreign names alone must be enough. */
const byName = (...settings: string[]) => ({ settings: ['sift.transparent = off', ...settings] });

beforeAll(async () => {
  await db.query(`
    CREATE TABLE orders (gone int, tenant_id int, total numeric(8,2), note text);
    ALTER TABLE orders DROP gone;
    INSERT INTO orders SELECT n % 3, n, 'note' FROM generate_series(1, 9) n;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (tenant_id = current_setting('app.tenant')::int);
    GRANT SELECT (total) ON orders TO ${tenant}`);
  await db.accelerate();
  await db.query(
    `GRANT USAGE ON SCHEMA fast TO ${tenant}; CREATE VIEW big AS SELECT * FROM fast.orders WHERE total > 5`,
  );
});

test('a foreign table runs in DuckDB, also in a view, a CTE and a sublink', async () => {
  expect(await expectPushed(db, 'SELECT sum(total) FROM big', byName())).toEqual([['30.00']]);
  const nested = `WITH c AS (SELECT * FROM fast.orders) SELECT count(*) FROM c WHERE total > (SELECT avg(total) FROM fast.orders)`;
  expect(await expectPushed(db, nested, byName())).toEqual([['4']]);
});

test('DuckDB applies the policy, on a column that the role may not read', async () => {
  const sumFor = (id: number) =>
    expectPushed(db, 'SELECT sum(total) FROM fast.orders', byName(`ROLE ${tenant}`, `app.tenant = ${id}`));
  expect(await sumFor(1)).toEqual([['12.00']]);
  expect(await sumFor(2)).toEqual([['15.00']]);
});

test('after a migration and a refresh, the foreign table runs in DuckDB again', async () => {
  await db.query('ALTER TABLE orders RENAME note TO memo; ALTER TABLE orders ADD extra int DEFAULT 2');
  await db.sift('refresh');
  expect(await expectPushed(db, 'SELECT memo, sum(extra) FROM fast.orders GROUP BY 1', byName())).toEqual([
    ['note', '18'],
  ]);
});
