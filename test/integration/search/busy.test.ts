// The server carries counts and live rows' words over from one search to the next. Each must still see its own snapshot.
import type pg from 'pg';
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { fileDatabase } from '../../support/database.js';
import { add, manifestOf, refresh } from '../../support/mirrors.js';
import { Random } from '../differential/random.js';
import { combined, type Field, randomSample, type Sample, spelled } from './oracle.js';
import { createDocuments, documents, expectSearched, fieldOf } from './support.js';

const db = await fileDatabase();
const sizes = { sidecarThresholds: { commonWordsFromRows: 1000, mostCommonWords: 2 } };
const definition = { search: [{ column: 'body', weight: 1 }] };
await createDocuments(db, 'notes', 2000);
await add(db, 'notes', { definition, sizes });
await db.serve('--no-refresh');
const session = await db.connect(...FORCED, 'sift.on_decline = error');

async function expectScores(client: pg.Client, table: string, { text, scores }: Sample, body: Field) {
  const { rows } = await client.query(`SELECT id, sift.score(body) FROM ${table} WHERE body @@> '${text}'`);
  const expected = scores([body]);
  const wrong = rows.filter(({ id, score }) => !(Math.abs(score - (expected.get(id) ?? Number.NaN)) < 1e-9));
  expect([rows.length, wrong], text).toEqual([expected.size, []]);
}

test('a write before each search, beside an older snapshot', async () => {
  const random = new Random(process.env.SIFT_TEST_SEED ?? '1');
  const older = await db.connect(...FORCED, 'sift.on_decline = error');
  let olderBody = await fieldOf(db, 'notes', 'body');
  // The first is scored from the postings of frequent words, and the second from a shortlist.
  const always = [combined('OR', ['parcel', 'late'].map(spelled)), combined('AND', ['wet', 'parcel'].map(spelled))];
  const id = () => random.pick([1, 2, 3, 5, 8, 13, 21, 34, 55]) * random.pick([1, 7, 29]) + random.pick([0, 1, 2]);
  const writes = [
    () => `UPDATE notes SET total = total + 1 WHERE id = ${id()}`,
    () => `UPDATE notes SET body = concat_ws(' ', 'wet parcel', body) WHERE id = ${id()}`,
    () => `UPDATE notes SET body = NULL WHERE id = ${id()}`,
    () => `DELETE FROM notes WHERE id = ${id()}`,
    (_: number, first = id()) => `DELETE FROM notes WHERE id BETWEEN ${first} AND ${first + 19}`,
    (turn: number) => `INSERT INTO notes ${documents(3000 + turn, 3000 + turn)}`,
  ];
  for (let turn = 0; turn < Number(process.env.SIFT_TEST_STEPS ?? 36); turn++) {
    if (turn % 6 === 0) {
      await older.query('ROLLBACK');
      if (turn % 12 === 6) await refresh(db, 'notes', { sizes });
      await db.query('VACUUM notes');
      await older.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
      olderBody = await fieldOf(db, 'notes', 'body');
    }
    await db.query(random.pick(writes)(turn));
    const body = await fieldOf(db, 'notes', 'body');
    for (const sample of [...always, randomSample(random)]) {
      await expectScores(session, 'notes', sample, body);
      if (turn % 2 === 1) await expectScores(older, 'notes', sample, olderBody);
    }
  }
  await older.query('ROLLBACK');
});

test('an address that is used again, and then its whole page', async () => {
  await db.query(`CREATE TABLE dense WITH (autovacuum_enabled = off) AS
    SELECT n AS id, 'parcel u' || n % 10 || repeat(' x', n % 3) AS body FROM generate_series(1, 3000) n`);
  await add(db, 'dense', { definition });
  await db.query('DELETE FROM dense WHERE id IN (7, 8)');
  await refresh(db, 'dense');
  await db.query('VACUUM (INDEX_CLEANUP on) dense');
  for (const write of [
    'UPDATE dense SET id = id WHERE id = 17',
    'DELETE FROM dense WHERE id = 27',
    // So many rows of one page are logged as the page.
    'DELETE FROM dense WHERE id BETWEEN 30 AND 60',
  ]) {
    await db.query(write);
    const sample = combined('AND', ['u7', 'parcel'].map(spelled));
    await expectScores(session, 'dense', sample, await fieldOf(db, 'dense', 'body'));
    await expectScores(session, 'dense', spelled('parcel'), await fieldOf(db, 'dense', 'body'));
  }
  expect(await db.query("SELECT id FROM dense WHERE ctid = '(0,7)'")).toEqual([{ id: 17 }]);
});

test('live texts of every kind', async () => {
  const texts = ['', '\uFEFFodd', 'an "odd", one;\r\nindeed', "odd's ÖDD", 'odds', 'odd '.repeat(3000), null];
  for (const text of texts) await db.query('INSERT INTO notes (id, body) VALUES (0, $1)', [text]);
  const count = (query: string) => expectSearched(db, `SELECT count(*) FROM notes WHERE body @@> '${query}'`);
  expect(await count('odd')).toEqual([['4']]);
  expect(await count('odd od* o?d')).toEqual([['4']]);
  expect(await count('"odd one indeed" OR odds')).toEqual([['2']]);
  expect(await count('*dds')).toEqual([['1']]);
  await db.query('DELETE FROM notes WHERE id = 0');
});

test('more lost rows, and more live ones, than the server keeps at hand', async () => {
  await db.query(
    `CREATE TABLE large AS SELECT n AS id, 'parcel u' || n % 5000 AS body FROM generate_series(1, 90000) n`,
  );
  await add(db, 'large', { definition });
  await db.query('DELETE FROM large WHERE id <= 17000');
  await refresh(db, 'large');
  expect((await manifestOf(db, 'large')).delta?.lost[0]).toBeGreaterThan(2 ** 14);
  await db.query(`INSERT INTO large SELECT -n, repeat('u7 parcel ', 5000) || n FROM generate_series(1, 50) n`);
  await expectScores(session, 'large', spelled('u7'), await fieldOf(db, 'large', 'body'));
});
