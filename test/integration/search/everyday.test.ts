// Searches as applications write them, through the migrations and the upkeep that applications have.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectSame, expectSameError } from '../../support/compare.js';
import { createRole, fileDatabase, testDatabase } from '../../support/database.js';
import { add, refresh } from '../../support/mirrors.js';
import { Random } from '../differential/random.js';
import { sidecarsOf } from '../sidecars/support.js';
import { COLUMNS, createDocuments, documents, expectSearched } from './support.js';

const db = await fileDatabase();
const search = [
  { column: 'title', weight: 3 },
  { column: 'body', weight: 1 },
];
await createDocuments(db, 'notes');
await db.query('ALTER TABLE notes ADD PRIMARY KEY (id)');
await add(db, 'notes', { definition: { search, stemmer: 'en' } });
await db.serve('--no-refresh');

const LATE = "FROM notes WHERE body @@> 'late'";

function refused(work: Promise<unknown>, message: string) {
  const error = { code: '0A000', hint: expect.any(String), message: expect.stringContaining(message) };
  return expect(work).rejects.toMatchObject(error);
}

const RANKED = `SELECT id, sift.score(body) ${LATE} ORDER BY 2 DESC, 1`;
const ranked = await db.query(RANKED);
const page = ranked.slice(5, 10).map(({ id }) => ({ id }));

test.for([
  `SELECT id ${LATE} ORDER BY sift.score(body) DESC, id LIMIT 5 OFFSET 5`,
  `SELECT *, count(*) OVER () ${LATE} ORDER BY sift.score(body) DESC, id LIMIT 5 OFFSET 5`,
  `SELECT id, sift.score(body) / max(sift.score(body)) OVER () ${LATE} ORDER BY 2 DESC, id LIMIT 5 OFFSET 5`,
  `WITH hits AS (${RANKED}) SELECT id, (SELECT count(*) FROM hits) FROM hits ORDER BY score DESC, id LIMIT 5 OFFSET 5`,
  `SELECT id, notes.ctid, to_jsonb(notes) FROM (${RANKED} LIMIT 5 OFFSET 5) hits JOIN notes USING (id) ORDER BY score DESC, id`,
  "SELECT id FROM notes WHERE body @@> ANY ('{late,absent}') ORDER BY sift.score(body) DESC, id LIMIT 5 OFFSET 5",
  "SELECT id FROM notes WHERE body @@> sift.plain_query('Late?') ORDER BY sift.score(body) DESC, id LIMIT 5 OFFSET 5",
])('a page of the ranking: %s', async (sql) => {
  expect(await db.query(sql)).toMatchObject(page);
});

test('generic plans, views and functions rank alike', async () => {
  const ranking = 'SELECT id FROM every WHERE body @@> $1 ORDER BY sift.score(body) DESC, id LIMIT 5 OFFSET $2';
  const session = await db.connect('plan_cache_mode = force_generic_plan');
  await session.query(`CREATE VIEW every AS TABLE notes; PREPARE paged (varchar, int) AS ${ranking};
    CREATE FUNCTION in_sql(text, int) RETURNS TABLE (id int) LANGUAGE sql STABLE AS '${ranking}';
    CREATE FUNCTION in_plpgsql(text, int) RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY ${ranking}; END';
    EXECUTE paged('box', 0)`);
  await expect(session.query("EXECUTE paged('late AND', 0)")).rejects.toMatchObject({ code: '42601' });
  for (const sql of [
    "EXECUTE paged('late', 5)",
    "SELECT id FROM unnest('{absent,late}'::text[]) query, in_sql(query, 5)",
    "SELECT id FROM unnest('{absent,late}'::text[]) query, in_plpgsql(query, 5) id",
  ]) {
    expect((await session.query(sql)).rows, sql).toEqual(page);
  }
  const filtered = `SELECT id, sift.score(body) ${LATE} AND id > $1 ORDER BY 2 DESC, 1 LIMIT 5`;
  expect((await session.query({ name: 'filtered', text: filtered, values: [200] })).rows).toEqual(
    ranked.filter(({ id }) => id > 200).slice(0, 5),
  );
});

test('the best rows feed an aggregate through IN', async () => {
  const sql = `SELECT sum(id)::int FROM notes WHERE id IN (SELECT id ${LATE} ORDER BY sift.score(body) DESC, id LIMIT 7)`;
  expect(await db.query(sql)).toEqual([{ sum: ranked.slice(0, 7).reduce((sum, { id }) => sum + id, 0) }]);
});

test('each side of an OR is a query of its own', async () => {
  const sql = 'SELECT id FROM notes WHERE body @@> $1 OR body @@> $2 ORDER BY placed DESC, id LIMIT 6 OFFSET 2';
  expect(await expectSearched(db, sql, { params: ['lost NOT box', 'wet'], ordered: true })).toHaveLength(6);
  await expectSameError(db, sql, '42601', { params: ['(lost', 'wet)'] });
});

test('fuzzed queries find the same odd texts on both plans', async () => {
  const random = new Random(process.env.SIFT_TEST_SEED ?? '1');
  const letters = [..."ab1éßİςй\u0306가\u11a8中𐐀\u00ad\u{10FFFF}_%'\\,;-", ' ', ' ', ' '];
  const word = () => random.some(1, 3, () => random.pick(letters)).join('');
  const insert = () =>
    db.query('INSERT INTO odd SELECT unnest($1::text[])', [random.some(100, 100, () => word() + word() + word())]);
  await db.query('CREATE TABLE odd (body text) WITH (autovacuum_enabled = off, fillfactor = 10)');
  for (let batch = 0; batch < 5; batch++) await insert();
  await add(db, 'odd', { definition: { search: search.slice(1) } });
  await insert();
  const letter = () => random.pick([...'abéßςй가中𐐀']);
  const forms = [word, () => `${word()}*`, () => `*${letter()}?`, () => `"${word()} ${word()}"`];
  const term = () => random.pick([...forms, () => `${letter()}${letter()}~`, () => `/${letter()}.*/`])();
  const tests = Array.from({ length: 8 }, (_, index) => `count(*) FILTER (WHERE body @@> $${index + 1})`);
  for (let round = 0; round < Number(process.env.SIFT_TEST_STEPS ?? 3); round++) {
    await expectSearched(db, `SELECT ${tests} FROM odd`, { params: tests.map(term) });
  }
});

test('domains and generated columns are searched, and citext matches row by row', async () => {
  await db.query(`CREATE EXTENSION citext; CREATE DOMAIN prose AS varchar(200);
    CREATE TABLE typed (a prose, b citext, c text GENERATED ALWAYS AS (a || ' end') STORED);
    INSERT INTO typed SELECT body, body FROM notes`);
  await add(db, 'typed', { definition: { search: ['a', 'c'].map((column) => ({ column, weight: 1 })) } });
  const sql = (column: string) => `SELECT count(*) FROM typed WHERE ${column} @@> 'late'`;
  const counts = [
    await expectSearched(db, sql('a')),
    await expectSame(db, sql('b')),
    await expectSearched(db, sql('c')),
  ];
  expect(counts.flat(2).map(Number)).toEqual([ranked.length, ranked.length, ranked.length]);
});

test('a ranking survives a rewrite, and a dump that is taken just after a rename', async () => {
  await db.query('VACUUM FULL notes');
  await refresh(db, 'notes');
  expect(await db.query(RANKED)).toEqual(ranked);

  const run = (program: string, args: string[], input?: string) =>
    execFileSync(join(db.cluster.bin, program), args, { input, encoding: 'utf8', stdio: 'pipe' });
  await db.query('ALTER TABLE notes RENAME body TO words');
  const dump = run('pg_dump', [db.url]);
  await db.query('ALTER TABLE notes RENAME words TO body');
  const copy = await testDatabase({ init: false });
  run('psql', ['--no-psqlrc', '--set=ON_ERROR_STOP=1', copy.url], dump);
  await copy.sift('init');
  await refresh(copy, 'notes');
  await copy.serve('--no-refresh');
  expect(await copy.query(RANKED.replaceAll('body', 'words').replace('late', 'lately'))).toEqual(ranked);
});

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
  ['notes WHERE body COLLATE "C" @@> $1', 'body'],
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
  const best = (score: string) =>
    expectSearched(db, `SELECT body, ${score} FROM notes WHERE ${match} GROUP BY body ORDER BY body`, {
      ordered: true,
    });
  expect(await best('sift.score(body)')).toEqual(await best('max(sift.score(body))'));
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
  expect(await expectSearched(db, "SELECT count(*) FROM parted WHERE title @@> 'damaging'")).toEqual([
    [`${bodies.length}`],
  ]);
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
