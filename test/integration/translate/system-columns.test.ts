// ctid and tableoid, which no file holds, and which must be right for live rows and after a refresh.
import { expect, test } from 'vitest';
import { expectDeclined, expectPushed, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE logs (id int, level int, source regclass) PARTITION BY LIST (level);
  CREATE TABLE quiet PARTITION OF logs FOR VALUES IN (0); CREATE TABLE "Loud ones" PARTITION OF logs FOR VALUES IN (1, 2);
  CREATE TABLE unused PARTITION OF logs DEFAULT; CREATE TABLE origin (id int);
  INSERT INTO logs SELECT id, id % 3, (ARRAY['origin', 'pg_class', NULL, 'logs'])[1 + id % 4]::regclass FROM generate_series(1, 3000) id`);
await db.accelerate();

const QUERIES = [
  'SELECT tableoid::regclass, count(*), max(id) FROM logs GROUP BY 1',
  'SELECT tableoid::regclass::text, source::text, sum(id) FROM logs GROUP BY 1, 2',
  "SELECT count(*) FROM logs WHERE tableoid = 'quiet'::regclass AND source <> 'origin'::regclass",
  'SELECT tableoid, ctid, id FROM logs WHERE id % 50 = 0',
  'SELECT tableoid, ctid FROM unused',
  "SELECT level, count(*), min(ctid), max(ctid) FROM logs WHERE ctid >= '(1,10)' AND ctid < '(4,1)' GROUP BY 1",
  'SELECT count(*) FROM logs a JOIN logs b ON a.ctid = b.ctid AND a.tableoid <> b.tableoid',
];

test.each([
  ['on a fresh mirror', async () => {}],
  [
    'with live rows',
    () => db.query('UPDATE logs SET level = (level + 1) % 3 WHERE id % 25 = 0; DELETE FROM logs WHERE id < 9'),
  ],
  ['after a refresh', () => db.sift('refresh')],
  ['after a rename', () => db.query('ALTER TABLE origin RENAME TO former; CREATE TABLE origin (id int)')],
])('%s', async (_, change) => {
  await change();
  for (const sql of QUERIES) await expectPushed(db, sql);
  expect(await expectWhole(db, 'SELECT tableoid::regclass, ctid, source FROM logs')).toBe(0);
});

test('the other system columns are declined', async () => {
  await expectDeclined(db, 'SELECT xmin::text, count(*) FROM logs GROUP BY 1', /system columns/);
});
