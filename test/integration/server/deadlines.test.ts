// Under default settings, a query that an index suits must not be left to DuckDB's scans.
import { test } from 'vitest';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE t AS SELECT id, id % 2 AS g FROM generate_series(1, 200000) id;
  CREATE UNIQUE INDEX ON t (id); CREATE INDEX ON t (g, id); ANALYZE t`);
await db.accelerate();
const settings = ['sift.min_cost = 1', 'jit = off', "statement_timeout = '20s'"];

test.each([
  'SELECT sum((SELECT max(b.id) FROM t b WHERE b.id < a.id)) FROM t a WHERE a.id > 190000',
  'SELECT count(*) FROM t a JOIN t b ON b.id > a.id AND b.id < a.id + 3 WHERE a.id > 190000',
  'SELECT count(*) FROM t a JOIN t b ON b.id = a.id + 1 OR b.id = a.id + 2 WHERE a.id > 190000',
  'SELECT count(*) FROM t a JOIN t b ON b.id IN (a.id + 1, a.g) WHERE a.id > 190000',
])('the index is kept for %s', async (sql) => {
  await expectDeclined(db, sql, /searches an index/, { settings });
});

test.each([
  'SELECT sum((SELECT b.g FROM t b WHERE b.id = a.id + 1)) FROM t a',
  'SELECT count(*), sum(g) FROM t WHERE id BETWEEN (SELECT avg(id)::int FROM t) AND (SELECT count(*) FROM t)',
])('an equality or a single range is pushed: %s', async (sql) => {
  await expectPushed(db, sql, { settings });
});

test('a run is given up once the normal plan should long have ended', async () => {
  const sql = 'SELECT count(*) FROM (SELECT FROM t a JOIN t b USING (g) ORDER BY g LIMIT 1000) s';
  await expectDeclined(db, sql, /took longer/, { settings });
});
