// Where the server gives no score, PostgreSQL computes the same one.
import { expect, test } from 'vitest';
import { NORMAL_PLAN } from '../../../equiv/answer.js';
import { expectDeclined } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { add, refresh } from '../../support/mirrors.js';
import { bm25, ranked } from './oracle.js';
import { COLUMNS, createDocuments, documents, expectSearched, fieldOf } from './support.js';

const db = await fileDatabase();
const search = [
  { column: 'title', weight: 3 },
  { column: 'body', weight: 1 },
];
await createDocuments(db, 'notes');
await db.query(`CREATE TABLE parted (${COLUMNS}) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
  CREATE TABLE high (gone int, ${COLUMNS}); ALTER TABLE high DROP gone; ALTER TABLE parted ATTACH PARTITION high DEFAULT;
  INSERT INTO parted ${documents(1, 300)}; CREATE VIEW parts AS SELECT id, body FROM parted; ANALYZE parted`);
for (const table of ['notes', 'parted']) await add(db, table, { definition: { search, stemmer: 'en' } });
await db.query('CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
const server = await db.serve('--no-refresh');
const served = await db.connect('sift.on_decline = error');

const ranking = (from = 'notes', query = "'late'") =>
  `SELECT id, sift.score(body) FROM ${from} WHERE body @@> ${query} ORDER BY 2 DESC, 1`;
const RANKED = ranking();

async function fromServer(sql = RANKED) {
  const { rows } = await served.query(sql);
  expect(rows.length, sql).toBeGreaterThan(0);
  return rows;
}

async function expectOracle(rows: unknown, table: string) {
  const expected = ranked(bm25(await fieldOf(db, table, 'body'), 'late'));
  expect(rows).toEqual(expected.map(([id, score]) => ({ id, score: expect.closeTo(score, 9) })));
}

/** The last statement's rows. Writes are taken back. */
async function undone(...statements: string[]) {
  const session = await db.session();
  const results = [];
  await session.query('BEGIN');
  try {
    for (const sql of statements) results.push(await session.query(sql));
  } finally {
    await session.query('ROLLBACK');
  }
  return results.at(-1)?.rows;
}

test('after a write in the transaction, the score counts that write', async () => {
  const write = `DELETE FROM notes WHERE id < 30; INSERT INTO notes ${documents(1000, 1020)}`;
  const [before, during] = [await fromServer(), await undone('SET LOCAL sift.enabled = off', write, RANKED)];
  expect(await undone('SET LOCAL sift.on_decline = error', write, RANKED)).toEqual(during);
  expect(await fromServer()).toEqual(before);
  await db.query(write);
  expect(during).toEqual(await fromServer());
  expect(during).not.toEqual(before);
});

test('while a migration awaits its refresh', async () => {
  const before = await fromServer();
  await db.query('ALTER TABLE notes ALTER total TYPE numeric(12, 3)');
  await expect(fromServer()).rejects.toThrow('sift');
  expect(await db.query(RANKED)).toEqual(before);
  await refresh(db, 'notes');
  expect(await fromServer()).toEqual(before);
});

test.for([
  ['SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', RANKED],
  [`${RANKED} FOR UPDATE`],
  [`WITH hits AS MATERIALIZED (TABLE notes) ${ranking('hits')}`],
  [ranking('(SELECT DISTINCT id, body FROM notes) n')],
  [ranking('(SELECT * FROM notes WHERE id < 99 UNION ALL SELECT * FROM notes WHERE id >= 99) n')],
  [ranking('notes', "(SELECT 'late')")],
  [ranking("notes, (VALUES ('absent'), ('late')) queries (query)", 'query')],
  [ranking('notes', "'late' AND ctid IS NOT NULL AND random() < 2")],
  [ranking('(SELECT id, body FROM notes ORDER BY id LIMIT 9999) n', "'late' AND random() < 2")],
  [
    `WITH gone AS (DELETE FROM notes WHERE body @@> 'late' RETURNING id, sift.score(body))
     SELECT * FROM gone ORDER BY 2 DESC, 1`,
  ],
  [
    'ALTER TABLE notes ADD score float8',
    "UPDATE notes SET score = sift.score(body), body = '' WHERE body @@> 'late'",
    'SELECT id, score FROM notes WHERE score > 0 ORDER BY 2 DESC, 1',
  ],
  [
    'CREATE TABLE kept (id int, score float8)',
    `MERGE INTO kept USING (${RANKED}) hits ON false WHEN NOT MATCHED THEN INSERT VALUES (hits.id, hits.score)`,
    'SELECT * FROM kept ORDER BY 2 DESC, 1',
  ],
  [
    'CREATE FUNCTION ranks(q text) RETURNS TABLE (id int, score float8) LANGUAGE sql STABLE ' +
      `AS $$${ranking('notes', 'q')}$$; SET LOCAL sift.enabled = off`,
    "SELECT * FROM ranks('late')",
  ],
  [
    `SET LOCAL sift.enabled = off; SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0;
     SET LOCAL min_parallel_table_scan_size = 0`,
    RANKED,
  ],
])('in statements that the server does not take: %s', async (statements) => {
  expect(await undone(...statements)).toEqual(await fromServer());
});

test('a cursor scores by its own snapshot', async () => {
  const declare = `DECLARE hits CURSOR FOR ${RANKED}`;
  const rows = await undone(
    'SET LOCAL sift.enabled = off',
    declare,
    'DELETE FROM notes WHERE id < 500',
    'FETCH ALL hits',
  );
  expect(rows).toEqual(await fromServer());
});

test.for(['parted', 'parts', 'fast.parted', 'high'])('each partition has its own statistics: %s', async (from) => {
  const expected = await fromServer(ranking(from));
  await expectSearched(db, ranking(from), { ordered: true });
  expect(await db.query(ranking(`(SELECT * FROM ${from} LIMIT 999) p`, "'late' AND random() < 2"))).toEqual(expected);
});

test.for([
  "body @@> 'absent' OR id < 60",
  "body @@> ANY ('{}') OR id < 60",
  "body @@> ANY ('{late,NULL}') OR id < 60",
  'body @@> NULL OR id < 60',
  `sift.sections(title, body) @@> 'damaging^2 OR title:"parcel parcel" OR /l.st/ OR boxx~' OR id < 60`,
])('both plans agree on %s', (condition) =>
  expectSearched(db, `SELECT id, sift.score(body) FROM notes WHERE ${condition}`),
);

test('on a partial mirror, and on a table without any', async () => {
  await createDocuments(db, 'partial', 200);
  const sql = ranking('partial', "'late' AND source = 'web'");
  const unmirrored = await db.query(sql);
  await expectOracle(await db.query(ranking('partial')), 'partial');
  await add(db, 'partial', { definition: { search }, layout: { where: "source = 'web'" } });
  await expectDeclined(db, sql, 'partial mirror');
  expect(await db.query(sql)).toEqual(unmirrored);
});

test('rows that a policy or a barrier hides count for nothing', async () => {
  const role = await createRole(db, 'clerk');
  await db.query(`CREATE TABLE sources AS SELECT 'web' AS source;
    CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM notes WHERE source = 'web';
    CREATE TABLE shown AS TABLE guarded; CREATE TABLE shown_low AS SELECT * FROM low WHERE source = 'web';
    GRANT SELECT ON notes, fast.notes, parted, guarded, sources TO ${role}; GRANT USAGE ON SCHEMA fast TO ${role};
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY web ON notes USING (source IN (TABLE sources));
    ALTER TABLE parted ENABLE ROW LEVEL SECURITY; CREATE POLICY web ON parted USING (source = 'web' AND id < 100)`);
  for (const settings of [[], NORMAL_PLAN]) {
    const clerk = await db.session(`ROLE ${role}`, ...settings);
    for (const from of ['notes', 'fast.notes', 'guarded'])
      await expectOracle((await clerk.query(ranking(from))).rows, 'shown');
    await expectOracle((await clerk.query(ranking('parted'))).rows, 'shown_low');
    await expect(clerk.query(ranking('shown'))).rejects.toMatchObject({ code: '42501' });
    await expect(clerk.query("SELECT 'notes'::sift.corpora")).rejects.toMatchObject({ code: '0A000' });
  }
});

test('with the server down, also in plans that were made while it ran', async () => {
  const session = await db.connect('plan_cache_mode = force_generic_plan');
  const queries = [
    { name: 'whole', text: ranking('notes', '$1'), values: ['late OR damaging'] },
    { name: 'split', text: `SELECT * FROM (${ranking('parts', '$1')}) hits WHERE random() < 2`, values: ['pa*'] },
  ];
  const answers = async () => {
    const all = [];
    for (const query of queries) all.push((await session.query(query)).rows, await db.query(query.text, query.values));
    return all;
  };
  await session.query('SET sift.on_decline = error');
  const before = await answers();
  await session.query('RESET sift.on_decline');
  await server.stop();
  expect(await answers()).toEqual(before);
});
