// Scores against a BM25 that is computed here from the tables' texts. The normal plan must give the server's bits.
import { expect, test } from 'vitest';
import { NORMAL_PLAN } from '../../../equiv/answer.js';
import { fileDatabase } from '../../support/database.js';
import { add, refresh } from '../../support/mirrors.js';
import { either, bm25 as oracleScores, ranked, type Scores, where } from './oracle.js';
import { COLUMNS, createDocuments, documents, expectSidecar, fieldOf } from './support.js';

const db = await fileDatabase();
const search = [
  { column: 'title', weight: 3 },
  { column: 'body', weight: 1 },
];
await createDocuments(db, 'notes');
await add(db, 'notes', { definition: { search } });
await db.query('CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
await db.serve('--no-refresh');
const [served, normal] = [await db.connect('sift.on_decline = error'), await db.connect(...NORMAL_PLAN)];

async function bm25(term: string | RegExp, weight = 1, column = 'body', table = 'notes') {
  return oracleScores(await fieldOf(db, table, column, weight), term);
}

async function expectScores(sql: string, expected: Iterable<[number, number]>, params?: unknown[]) {
  const { rows } = await served.query(sql, params);
  expect((await normal.query(sql, params)).rows, sql).toEqual(rows);
  const wanted = [...expected].map(([id, score]) => ({ id, score: expect.closeTo(score, 9) }));
  expect(wanted.length, sql).toBeGreaterThan(0);
  expect(rows, sql).toEqual(wanted);
}

function expectAll(query: string, expected: Scores, key = 'body', table = 'notes') {
  const sql = `SELECT id, sift.score(body) FROM ${table} WHERE ${key} @@> ${query} ORDER BY id`;
  return expectScores(
    sql,
    [...expected].sort(([a], [b]) => a - b),
  );
}

const TOP = "SELECT id, sift.score(body) FROM notes WHERE body @@> 'late'";

async function expectEveryForm() {
  const [late, box] = [await bm25('late'), await bm25('box')];
  await expectAll("'late'", late, 'body', 'fast.notes');
  await expectAll(
    "'late box'",
    where(either(late, box), (id) => late.has(id) && box.has(id)),
  );
  await expectAll(
    "'late NOT box'",
    where(late, (id) => !box.has(id)),
  );
  await expectAll("ANY ('{late,box^2.5}')", either(late, await bm25('box', 2.5)));
  await expectAll(`'"parcel parcel late"'`, await bm25('parcel parcel late'));
  await expectAll("'pac*'", either(await bm25('pack'), await bm25('package')));
  await expectAll("'lote~1'", late);
  await expectAll("'u*'", await bm25(/^u/));
  await expectAll("'late'", either(late, await bm25('late', 3, 'title')), 'sift.sections(title, body)');
  await expectAll("sift.field_query('late', 'title^7')", await bm25('late', 7, 'title'), 'sift.sections(title, body)');
  await expectScores(`${TOP} ORDER BY 2 DESC, id LIMIT $1 OFFSET 2`, ranked(late).slice(2, 12), [10]);
  const best = await db.query(`${TOP} ORDER BY 2 DESC LIMIT 5`);
  expect(best.map(({ score }) => score)).toEqual(
    ranked(late)
      .slice(0, 5)
      .map(([, score]) => expect.closeTo(score, 9)),
  );
}

test('scores are BM25 before writes, with live rows, and after a refresh', async () => {
  await expectSidecar(db, TOP);
  await expectEveryForm();
  await db.query(`DELETE FROM notes WHERE id IN (SELECT id FROM notes WHERE body LIKE '%late late%' LIMIT 9);
    UPDATE notes SET body = 'late late box' WHERE id % 89 = 0; INSERT INTO notes ${documents(1000, 1020)}`);
  await expectEveryForm();
  await refresh(db, 'notes');
  await db.query('DELETE FROM notes WHERE id IN (89, 1001, 1002, 7, 8)');
  await expectEveryForm();
});

test('an old snapshot keeps its scores', async () => {
  const session = await db.connect();
  await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const before = await session.query(`${TOP} ORDER BY id`);
  await db.query("UPDATE notes SET body = 'late' WHERE id < 20");
  await refresh(db, 'notes', { compact: true });
  expect((await session.query(`${TOP} ORDER BY id`)).rows).toEqual(before.rows);
  await session.query('COMMIT');
  expect((await session.query(`${TOP} ORDER BY id`)).rows).not.toEqual(before.rows);
});

test('filters, thresholds, joins and sub-selects change no score', async () => {
  const late = await bm25('late');
  const top = (keeps: (id: number, score: number) => boolean) => ranked(where(late, keeps)).slice(0, 6);
  const order = 'ORDER BY 2 DESC, 1 LIMIT 6';
  await expectScores(
    `${TOP} AND source = 'web' ${order}`,
    top((id) => id % 4 === 0),
  );
  await expectScores(
    `${TOP} AND sift.score(body) BETWEEN 0.5 AND $1 ${order}`,
    top((_, score) => score >= 0.5 && score <= 1),
    [1],
  );
  await expectScores(
    `${TOP} AND id IN (SELECT id FROM notes WHERE source = 'shop') ${order}`,
    top((id) => id % 4 === 1),
  );
  await expectScores(
    `SELECT id, sift.score(n.body) FROM notes n JOIN (VALUES ('phone')) s (source) USING (source) WHERE body @@> 'late' ${order}`,
    top((id) => id % 4 === 2),
  );
  await expectScores(
    `SELECT id, score FROM (${TOP} ${order}) best WHERE random() < 2 ${order}`,
    top(() => true),
  );
  await expectScores(
    `SELECT id, sift.score(body) + 0 * random() AS score FROM notes WHERE body @@> 'late' ${order}`,
    top(() => true),
  );
  await expectScores(
    `SELECT count(*)::int AS id, sum(score) AS score FROM (${TOP} ${order}) best JOIN notes USING (id)`,
    [[6, top(() => true).reduce((sum, [, score]) => sum + score, 0)]],
  );
  await expectAll("'u30' OR id = 31", new Map([...(await bm25('u30')), [31, 0]]));
});

test('a scored query can be explained, and read through a cursor', async () => {
  const session = await db.connect();
  expect(JSON.stringify((await session.query(`EXPLAIN ${TOP}`)).rows)).toContain('Sift Sidecar: search');
  await session.query(`BEGIN; DECLARE hits CURSOR FOR ${TOP}`);
  expect((await session.query('FETCH 3 FROM hits')).rows).toHaveLength(3);
  await session.query('COMMIT');
});

test('each partition is a corpus of its own', async () => {
  await db.query(`CREATE TABLE parted (${COLUMNS}) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100); CREATE TABLE high PARTITION OF parted DEFAULT;
    INSERT INTO parted ${documents(10, 300)}`);
  await add(db, 'parted', { definition: { search } });
  await db.query(`INSERT INTO parted ${documents(1, 9)}; INSERT INTO parted ${documents(301, 320)}`);
  const [low, high] = [await bm25('box', 1, 'body', 'low'), await bm25('box', 1, 'body', 'high')];
  const sql = "SELECT id, sift.score(body) FROM parted WHERE body @@> 'box' ORDER BY 2 DESC, 1 LIMIT 20";
  await expectScores(sql, ranked(either(low, high)).slice(0, 20));
  await expectAll("'box' AND id < 100", low, 'body', 'parted');
  await expectAll("'box'", high, 'body', 'high');
});

test.for([
  ['SELECT sift.score(body) FROM notes', 'needs a match'],
  ["SELECT sift.score(lower(body)) FROM notes WHERE lower(body) @@> 'late'", 'reads from tables'],
  [
    "SELECT sift.score(body) FROM (SELECT body FROM notes UNION ALL SELECT 'late') t WHERE body @@> 'late'",
    'reads from tables',
  ],
  ["SELECT sift.score(body) FROM notes WHERE body @@> ANY (SELECT 'late')", 'ANY (SELECT'],
  ["SELECT sift.heap_score('{}', NULL, body) FROM notes", 'cannot be called'],
] as const)('where there is no score, the query fails with a hint: %s', async ([sql, message]) => {
  const error = { code: '0A000', hint: expect.any(String), message: expect.stringContaining(message) };
  await expect(db.query(sql)).rejects.toMatchObject(error);
});
