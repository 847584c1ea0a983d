import { test } from 'vitest';
import { fileDatabase } from '../../support/database.js';
import { refresh } from '../../support/mirrors.js';
import { askRepeatedly, createOrders, expectAnswerer } from './support.js';

const db = await fileDatabase();
await createOrders(db, 'orders');
await db.accelerate();

const from = (first: number) => Array.from({ length: 300 }, (_, index) => first + index);

test('sidecars are built from, and read through, lists that are bound as data', async () => {
  const filtered = 'SELECT status, sum(total) FROM orders WHERE tenant = ANY ($1) GROUP BY 1';
  const grouped = `SELECT id IN (${from(50)}), count(*) FROM orders GROUP BY 1`;
  const paths = `SELECT id, (attributes->>'serial')::int IN (${from(70)}) FROM orders`;
  await askRepeatedly(db, { sql: filtered, params: [from(2)] }, { sql: grouped }, { sql: paths });
  await refresh(db, 'orders');
  for (const first of [2, 4, 5]) await expectAnswerer(db, 'rollup', filtered, { params: [from(first)] });
  await expectAnswerer(db, 'rollup', grouped);
  await expectAnswerer(db, 'paths', paths);
});
