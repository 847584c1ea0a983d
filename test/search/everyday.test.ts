// Searches as applications write them, through the migrations and the upkeep that applications have.
import { expect, test } from 'vitest';
import { sidecarsOf } from '../sidecars/support.js';
import { expectSame } from '../support/compare.js';
import { createRole, fileDatabase } from '../support/database.js';
import { add, refresh } from '../support/mirrors.js';
import { COLUMNS, createDocuments, documents, expectSearched } from './support.js';

const db = await fileDatabase();
const search = [
  { column: 'title', weight: 3 },
  { column: 'body', weight: 1 },
];
await createDocuments(db, 'notes', 300);
await db.query('ALTER TABLE notes ADD PRIMARY KEY (id)');
await add(db, 'notes', { definition: { search, stemmer: 'en' } });
await db.serve('--no-refresh');

const LATE = "FROM notes WHERE body @@> 'late'";

function refused(work: Promise<unknown>, message: string) {
  const error = { code: '0A000', hint: expect.any(String), message: expect.stringContaining(message) };
  return expect(work).rejects.toMatchObject(error);
}

test("the score's own function is no way around row security", async () => {
  const role = await createRole(db, 'clerk');
  await db.query(`GRANT SELECT ON notes TO ${role}; ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY web ON notes USING (source = 'web');
    CREATE OPERATOR <@> (LEFTARG = text[], RIGHTARG = "any", FUNCTION = sift.bm25)`);
  const clerk = await db.session(`ROLE ${role}`, 'sift.transparent = on', 'sift.min_cost = 0');
  const program = "sift.parse_search('{late}', true, '{}', '{}')";
  for (const score of [`sift.bm25(${program}, body)`, `${program} <@> body`]) {
    await refused(clerk.query(`SELECT ${score} FROM notes`), 'cannot be called');
  }
  expect((await clerk.query(`SELECT id ${LATE} ORDER BY id`)).rows).toEqual(
    await db.query(`SELECT id FROM notes WHERE body ~ 'late' AND source = 'web' ORDER BY id`),
  );
});

test.for([
  "notes WHERE body @@> ANY (SELECT 'late')",
  "notes WHERE body @@> (SELECT 'late')",
  "notes, (VALUES ('late'), ('box')) queries (query) WHERE body @@> query",
])('a query that comes from rows has matches but no score: %s', async (from) => {
  await expectSame(db, `SELECT count(*) FROM ${from}`);
  await refused(db.query(`SELECT sift.score(body) FROM ${from}`), 'no column or subquery');
});

test.for([
  ['notes WHERE body COLLATE "C" @@> $1', 'body'],
  ['(SELECT title COLLATE "C" FROM notes) collated WHERE title @@> $1', 'title'],
  ['notes WHERE body::varchar @@> $1::varchar', 'body'],
  ['notes WHERE sift.text_matches(body, $1)', 'body'],
  ['notes WHERE body @@> sift.plain_query($1)', 'body'],
])('a column keeps its stems in %s', async ([from, column]) => {
  expect(await expectSearched(db, `SELECT count(*) FROM ${from}`, { params: ['damaging'] })).toEqual(
    await expectSame(db, `SELECT count(*) FROM notes WHERE ${column} ~ 'damaged'`),
  );
});

test('a score passes through GROUP BY the primary key', async () => {
  const match = "sift.sections(title, body) @@> 'late'";
  const ranking = (tally: string, from: string, rest: string) =>
    db.query(`SELECT id, round(sift.score(body)::numeric, 6) AS score, ${tally} AS tags FROM ${from}
      WHERE ${match} ${rest} sift.score(body) > 1 ORDER BY sift.score(body) DESC, id LIMIT 5`);
  const expected = await ranking('2', 'notes', 'AND');
  expect(expected).toHaveLength(5);
  expect(await ranking('count(*)::int', 'notes, unnest(tags)', 'GROUP BY id HAVING')).toEqual(expected);
  expect(await ranking('count(*)::int', 'notes, unnest(tags)', 'GROUP BY id, title, body HAVING')).toEqual(expected);
  await refused(db.query(`SELECT sift.score(body) FROM notes WHERE ${match} GROUP BY body`), 'rows of a group');
});

async function declaredOn(table: string) {
  const sql = "SELECT options::jsonb -> 'search' AS search FROM sift.definitions WHERE relation = $1::regclass";
  return (await db.query(sql, [table]))[0]?.search;
}

test("a declaration follows its column through its owner's renames", async () => {
  const role = await createRole(db, 'owner');
  await db.query(`CREATE TABLE parted (${COLUMNS}) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT;
    INSERT INTO parted ${documents(1, 200)}; ALTER TABLE parted OWNER TO ${role}; ALTER TABLE part OWNER TO ${role}`);
  await add(db, 'parted', { definition: { search, stemmer: 'en' } });
  const ranking = (column: string, table = 'parted') =>
    db.query(`SELECT id, sift.score(${column}) FROM ${table} WHERE ${column} @@> 'damaging' ORDER BY id`);
  const [titles, bodies] = [await ranking('title'), await ranking('body')];
  expect(titles).not.toEqual([]);

  const owner = await db.connect('session_replication_role = replica', `ROLE ${role}`);
  await owner.query('BEGIN; ALTER TABLE parted RENAME title TO undone; ROLLBACK');
  expect(await declaredOn('parted')).toEqual(search);
  await owner.query(`ALTER TABLE parted RENAME title TO "Swap"; ALTER TABLE parted RENAME body TO title;
    ALTER TABLE parted RENAME "Swap" TO body; ALTER TABLE IF EXISTS absent RENAME body TO other`);
  expect(await declaredOn('parted')).toEqual([
    { column: 'body', weight: 3 },
    { column: 'title', weight: 1 },
  ]);
  expect([await ranking('body'), await ranking('title', 'part')], 'before a refresh').toEqual([titles, bodies]);
  await refresh(db, 'parted');
  expect([await ranking('body'), await ranking('title', 'part')]).toEqual([titles, bodies]);
  expect(await sidecarsOf(db, 'parted')).toMatchObject([{ problem: undefined }, { problem: undefined }]);

  await owner.query('ALTER TABLE parted DROP body; ALTER TABLE parted RENAME title TO body');
  expect(await declaredOn('parted')).toEqual([{ column: 'body', weight: 1 }]);
  await refresh(db, 'parted');
  expect(await ranking('body')).toEqual(bodies);
});

test('a rename that cannot be followed succeeds with a warning', async () => {
  await db.query('CREATE TABLE busy (body text)');
  await add(db, 'busy', { definition: { search: search.slice(1) } });
  const [holder, migration] = [await db.connect(), await db.connect()];
  const warnings: unknown[] = [];
  migration.on('notice', ({ message }) => warnings.push(message));
  await holder.query(`BEGIN; SELECT sift.add('busy', '{"refreshAfter": 5}')`);
  await migration.query('ALTER TABLE busy RENAME body TO words');
  await holder.query('ROLLBACK');
  expect(warnings).toEqual([expect.stringContaining('could not follow the rename of "body"')]);
});
