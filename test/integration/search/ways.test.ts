// A search is answered from the table of common words, by joins of postings, or from a shortlist. All three must agree.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { expectSame } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { add, manifestOf, refresh } from '../../support/mirrors.js';
import { Random } from '../differential/random.js';
import { sidecarsOf } from '../sidecars/support.js';
import { combined, doubled, pattern, randomSample, ranked, type Scores, spelled, where } from './oracle.js';
import { createDocuments, documents, expectSearched, fieldOf, WORDS } from './support.js';

const db = await fileDatabase();
const search = [
  { column: 'title', weight: 3 },
  { column: 'body', weight: 1 },
];
// Of the 3,000 texts, "parcel" and "damaged" are in the most, "late" in over 1,000, "wet" in some 600, "u7" in one.
const sizes = { sidecarThresholds: { commonWordsFromRows: 1000, mostCommonWords: 2 } };
await createDocuments(db, 'notes', 3000);
await add(db, 'notes', { definition: { search }, sizes });
db.env.SIFT_LOG_LEVEL = 'debug';
const server = await db.serve('--no-refresh');
const session = await db.connect(...FORCED, 'sift.result_cache = off');

let marks = 0;

/** The log lags behind the answers, so a statement of its own marks a place in it. */
async function markLog() {
  const mark = `mark ${++marks}.`;
  await session.query(`SELECT count(*) FROM notes WHERE title = '${mark}'`);
  await expect.poll(() => server.output().includes(mark), { interval: 1 }).toBe(true);
  return server.output().indexOf(mark);
}

/** The rows, and what the statement that gave them has read. */
async function traced(sql: string) {
  const start = await markLog();
  const { rows } = await session.query(sql);
  const end = await markLog();
  const statements = server.output().slice(start, end).split('\n').slice(1, -1);
  const answering = statements.findLast((line) => / AS o0\b/.test(line));
  expect(answering, `DuckDB did not run ${sql}`).toBeDefined();
  return {
    rows,
    isCapped: statements.some((line) => / AS o0\b.* LIMIT \d+"/.test(line)),
    joins: answering?.match(/JOIN/g)?.length ?? 0,
    read: [...new Set(answering?.match(/(?<=\bg\d+\.)(common|postings|rows)|from_json/g))].sort(),
  };
}

test.for([
  ["source, sum(total) FROM notes WHERE body @@> 'parcel NOT damaged' GROUP BY 1", ['common']],
  ["count(*) FROM notes WHERE sift.sections(title, body) @@> 'parcel OR damaged'", ['common']],
  ["id, body FROM notes WHERE body @@> 'parcel damaged'", ['common', 'rows']],
  ["id FROM notes WHERE body @@> 'parcel late'", ['common', 'postings']],
  ["id FROM notes WHERE body @@> 'u7 OR parcel'", ['common', 'postings']],
  ["count(*) FROM notes WHERE body @@> 'late NOT box'", ['postings']],
  ["id FROM notes WHERE body @@> 'wet OR lost OR parcels'", ['postings', 'rows']],
  ["id FROM notes WHERE body @@> 'u7' OR total < 1", ['postings', 'rows']],
  ["source, count(*) FROM notes WHERE body @@> 'wet' GROUP BY 1", ['from_json']],
  ["* FROM notes WHERE body @@> 'u12* parcel NOT late'", ['from_json']],
  [`count(*) FROM notes WHERE body @@> '"wet parcel"'`, ['from_json']],
] as const)('SELECT %s', async ([rest, read]) => {
  expect((await traced(`SELECT ${rest}`)).read).toEqual(read);
  expect((await expectSame(db, `SELECT ${rest}`)).length).toBeGreaterThan(0);
});

test('the three ways give the same bits', async () => {
  const scores = (query: string) =>
    traced(`SELECT id, sift.score(body) FROM notes WHERE body @@> '${query}' AND id < 200 AND body ~ 'u1' ORDER BY id`);
  // A boost of 0 narrows the rows and changes no score.
  const [wide, narrow] = [await scores('parcel late'), await scores('parcel late {u1 u1? u1??}^0')];
  expect([wide.read, narrow.read]).toEqual([['common', 'postings', 'rows'], ['from_json']]);
  expect(wide.rows.length).toBeGreaterThan(9);
  expect(narrow.rows).toEqual(wide.rows);
});

async function expectScores(from: string, expected: Scores) {
  const all = await traced(`SELECT id, sift.score(body) ${from}`);
  const wrong = all.rows.filter(({ id, score }) => !(Math.abs(score - (expected.get(id) ?? Number.NaN)) < 1e-9));
  expect([all.rows.length, wrong], from).toEqual([expected.size, []]);
  const normal = await (await db.session(...NORMAL_PLAN)).query(`SELECT id, sift.score(body) ${from} ORDER BY id`);
  expect(normal.rows, from).toEqual(all.rows.toSorted((a, b) => a.id - b.id));
  return all;
}

test('long queries take few joins', async () => {
  const body = await fieldOf(db, 'notes', 'body');
  const words = WORDS.map(spelled);
  const phrase =
    body.texts.find((text) => new Set(text.words.slice(0, 7)).size === 6 && text.words.length > 7)?.words ?? [];
  const pairs = (operator: 'AND' | 'OR') =>
    words.slice(2).map((word, index) => combined(operator, [word, spelled(WORDS[index % 2] ?? '')]));
  for (const { text, scores } of [
    combined(
      'AND',
      Array.from({ length: 120 }, (_, index) => spelled(WORDS[2 + (index % 3)] ?? '')),
    ),
    combined('NOT', words),
    combined('NOT', words.toReversed()),
    combined('AND', pairs('OR')),
    combined('OR', pairs('AND')),
    spelled(phrase.slice(0, 7).join(' ')),
  ]) {
    // A match that does not decide alone is never shortlisted.
    const { rows, joins } = await expectScores(`FROM notes WHERE body @@> '${text}' OR id < 0`, scores([body]));
    expect(rows.length, text).toBeGreaterThan(0);
    expect(joins, text).toBeLessThan(15);
  }
});

test('random queries match and score as the oracle says, amid writes and refreshes', async () => {
  const random = new Random(process.env.SIFT_TEST_SEED ?? '1');
  const seen = new Set<string>();
  const { others: before = [] } = (await manifestOf(db, 'notes')).sidecars ?? {};
  for (let round = 0; round < 4; round++) {
    const [title, body] = [await fieldOf(db, 'notes', 'title', 3), await fieldOf(db, 'notes', 'body')];
    for (let turn = 0; turn < Number(process.env.SIFT_TEST_STEPS ?? 10); turn++) {
      const { text, scores } = randomSample(random);
      const isWhole = random.pick([true, false]);
      const from = `FROM notes WHERE ${isWhole ? 'sift.sections(title, body)' : 'body'} @@> '${text}'`;
      const expected = scores(isWhole ? [title, body] : [body]);
      const all = await expectScores(from, expected);
      for (const each of all.read) seen.add(each);

      const best = ranked(new Map(all.rows.map(({ id, score }) => [id, score]))).slice(2, 9);
      const page = await session.query(`SELECT id, sift.score(body), body ${from} ORDER BY 2 DESC, 1 LIMIT 7 OFFSET 2`);
      expect(
        page.rows.map(({ id, score }) => [id, score]),
        from,
      ).toEqual(best);
      expect(await expectSame(db, `SELECT count(total) ${from} AND id > 9`)).toEqual([
        [String(where(expected, (id) => id > 9).size)],
      ]);
    }
    await db.query(`DELETE FROM notes WHERE id % 101 = ${round};
      UPDATE notes SET body = concat_ws(' ', title, 'wet u13') WHERE id % 103 IN (${round}, ${round + 1})`);
    await db.query('VACUUM notes');
    await db.query(`INSERT INTO notes ${documents(4000 + round * 10, 4009 + round * 10)}`);
    if (round === 1) await refresh(db, 'notes', { sizes });
  }
  expect([...seen].sort()).toEqual(['common', 'from_json', 'postings', 'rows']);
  expect(before).toHaveLength(3);
  expect((await manifestOf(db, 'notes')).sidecars?.others).toEqual(expect.arrayContaining(before));
});

test('a prefix of frequent words is looked for in the texts that a rare word leaves', async () => {
  await db.query(`CREATE TABLE typed AS SELECT n AS id,
    concat_ws(' ', 'u' || n % 301, 'word', 'wo' || n % 700, CASE WHEN n % 2 = 0 THEN 'work work' END, 'x' || n % 9) AS body
    FROM generate_series(1, 6000) n`);
  await add(db, 'typed', { definition: { search: search.slice(1) } });
  const rare = spelled('u7');
  // The last stands for so many words that it is scored as one.
  const prefixes = ['work', 'wor', 'wo'].map((start) => pattern(`${start}*`, new RegExp(`^${start}`)));
  const steps = [
    async () => {},
    () => db.query("UPDATE typed SET body = 'u7 worm woe' WHERE id % 1000 = 7"),
    () => refresh(db, 'typed'),
    () => db.query('DELETE FROM typed WHERE id % 100 = 8'),
  ];
  for (const step of steps) {
    await step();
    const body = await fieldOf(db, 'typed', 'body');
    for (const { text, scores } of prefixes.flatMap((prefix) => [
      combined('AND', [prefix, rare]),
      combined('AND', [rare, combined('OR', [doubled(prefix), spelled('u8')])]),
      combined('OR', [combined('NOT', [rare, prefix]), spelled('u9')]),
    ])) {
      const from = `FROM typed WHERE body @@> '${text}'`;
      expect((await expectScores(from, scores([body]))).read, text).toEqual(['from_json']);
      expect(await expectSame(db, `SELECT count(*) ${from}`)).toEqual([[String(scores([body]).size)]]);
    }
  }
});

test('several base files are one corpus', async () => {
  await createDocuments(db, 'spread', 6000);
  const small = { fileUnits: 2, batchUnits: 1, sidecarThresholds: { commonWordsFromRows: 2000, mostCommonWords: 2 } };
  await add(db, 'spread', { definition: { search: search.slice(1) }, sizes: small });
  expect((await manifestOf(db, 'spread')).base.length).toBeGreaterThan(1);
  await db.query("UPDATE spread SET body = 'parcel u7' WHERE id % 997 = 0");
  const body = await fieldOf(db, 'spread', 'body');
  const seen = new Set<string>();
  for (const words of [['parcel', 'damaged'], ['parcel late'], ['u7', 'parcel'], ['wet', 'late']]) {
    const { text, scores } = combined('AND', words.map(spelled));
    for (const each of (await expectScores(`FROM spread WHERE body @@> '${text}'`, scores([body]))).read)
      seen.add(each);
  }
  expect([...seen].sort()).toEqual(['common', 'from_json', 'postings', 'rows']);
});

test('a shortlist returns every kind of value as the heap has it', async () => {
  await db.query(`CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE kinds (body text, label text, code char(4), n numeric, f float8, at timestamptz, tags text[], j jsonb,
      m mood, raw bytea, gap interval, key uuid);
    INSERT INTO kinds VALUES
      ('a', E'\\uFEFF"x",\\n''/*data*/''$1\\\\', 'é', 1.50, '-0', 'infinity', '{"a b",NULL}', '{"a": 1.10}', 'sad', '\\x00ff', '1 mon -3 s', gen_random_uuid()),
      ('a', '', '', -12345678901234567890.123, 'NaN', '2024-01-01 00:00:00.5+02', '{}', 'null', 'glad', '', '0', NULL),
      ('a', 'null', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`);
  await add(db, 'kinds', { definition: { search: search.slice(1) } });
  await db.query(`ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TABLE kinds ADD later char(3) DEFAULT 'x'`);
  await refresh(db, 'kinds');
  const sql = `SELECT *, code || '|', label = '/*data*/''x''' FROM kinds WHERE body @@> 'a'`;
  for (const change of ['n = n', "n = 'NaN', at = '0044-03-15 BC', tags = '{{a}}'"]) {
    await db.query(`UPDATE kinds SET ${change} WHERE label = 'null'`);
    // The second run of a statement takes a kept plan.
    for (let run = 0; run < 2; run++) expect(await expectSearched(db, sql)).toHaveLength(3);
    expect((await traced(sql)).read).toEqual(['from_json']);
  }
});

test('long rows and long texts are left to DuckDB', async () => {
  await db.query(`CREATE TABLE long AS SELECT id, 'a b ' || repeat('c ', 20000) AS body, repeat('"', 30000) AS quotes
    FROM generate_series(1, 4) id`);
  await add(db, 'long', { definition: { search: search.slice(1) } });
  for (const rest of [
    "body FROM long WHERE body @@> 'a'",
    "quotes FROM long WHERE body @@> 'a'",
    `id FROM long WHERE body @@> '"a b"'`,
  ]) {
    expect((await traced(`SELECT ${rest}`)).read).toEqual(['postings', 'rows']);
    expect(await expectSame(db, `SELECT ${rest}`)).toHaveLength(4);
  }
});

test('so is a query with many words to look for in the texts', async () => {
  const sql = (phrases: number) =>
    `SELECT id FROM notes WHERE body @@> 'u7 ${`NOT "${'wet '.repeat(100)}" `.repeat(phrases)}'`;
  expect((await traced(sql(2))).read).toEqual(['from_json']);
  expect(await traced(sql(3))).toMatchObject({ rows: [{ id: 7 }], read: ['postings', 'rows'] });
});

test('a kept plan does not fail a query over a row that a filter drops', async () => {
  await db.query('CREATE TABLE shares AS SELECT id, id % 9 AS parts FROM generate_series(1, 20) id');
  const sql = `SELECT id, share, sift.score(body) > 0 AS scored FROM notes
    JOIN (SELECT id, parts, 70 / parts AS share FROM shares) s USING (id) WHERE body @@> 'u7' AND parts > 0`;
  for (let run = 0; run < 2; run++) {
    expect(await traced(sql)).toMatchObject({ rows: [{ id: 7, share: 10, scored: true }], read: ['from_json'] });
  }
});

test.for([
  ['', '', false],
  [', generate_series(1, id)', '', true],
  [', (VALUES (1), (2)) v', '', true],
  ['', 'GROUP BY CUBE (id, source)', true],
] as const)(
  'a result is fetched into memory whole only if the scans bound it: %s%s',
  async ([from, rest, isCapped]) => {
    const sql = `SELECT id FROM notes${from} WHERE body @@> 'u7' ${rest}`;
    await session.query(sql);
    expect(await traced(sql)).toMatchObject({ isCapped, read: ['from_json'] });
    await expectSame(db, sql);
  },
);

test('shortlists that are too long together are left to DuckDB', async () => {
  await db.query("CREATE TABLE wide AS SELECT 'a' AS body, repeat('x', 120000) AS filler");
  await add(db, 'wide', { definition: { search: search.slice(1) } });
  const select = "SELECT length(filler), sift.score(body) > 0 AS scored FROM wide WHERE body @@> 'a'";
  expect((await traced(select)).read).toEqual(['from_json']);
  const { rows, read } = await traced(Array(9).fill(select).join(' UNION ALL '));
  expect([rows, read]).toEqual([Array(9).fill({ length: 120000, scored: true }), ['postings', 'rows']]);
});

test.for([
  ['ANALYZE', 'u2717'],
  ['ANALYZE false', 'u2717*'],
  ['ANALYZE false', 'u2717x~1'],
])('EXPLAIN (%s, VERBOSE) shows SQL that searches for %s', async ([analyze, query]) => {
  const { rows } = await session.query(
    `EXPLAIN (${analyze}, VERBOSE, FORMAT JSON) SELECT id, sift.score(body) FROM notes WHERE body @@> '${query}'`,
  );
  expect(rows[0]['QUERY PLAN'][0].Plan['Sift SQL']).toMatch(/\.postings .*'u2717'/s);
});

test.for([
  ['common words', 1, ['postings', 'rows']],
  ['postings', 0, ['rows']],
] as const)('scores outlast the loss of the file of %s', async ([, position, read]) => {
  const name = `lacking${position}`;
  await createDocuments(db, name, 1200);
  await add(db, name, { definition: { search: search.slice(1) }, sizes });
  rmSync(join(db.dataDir, (await manifestOf(db, name)).sidecars?.others[position]?.file ?? ''));
  const body = await fieldOf(db, name, 'body');
  const scores = (word: string) => expectScores(`FROM ${name} WHERE body @@> '${word}'`, spelled(word).scores([body]));
  expect([(await scores('parcel')).read, (await scores('u7')).read]).toEqual([read, ['from_json']]);
  await expectSame(db, `SELECT id FROM ${name} WHERE body @@> 'parcel'`);
});

test('scores outlast damage to the file of common words, once it is found', async () => {
  await createDocuments(db, 'marred', 1200);
  await add(db, 'marred', { definition: { search: search.slice(1) }, sizes });
  const path = join(db.dataDir, (await manifestOf(db, 'marred')).sidecars?.others.at(-1)?.file ?? '');
  // The last block has the rows. The catalog is intact, so the file can be attached.
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.fill(85, bytes.length - 8));
  const from = "FROM marred WHERE body @@> 'parcel'";
  const ranking = `SELECT id, sift.score(body) ${from} ORDER BY id`;
  const fallenBack = await session.query(ranking);
  await expect.poll(() => existsSync(path)).toBe(false);
  const { read } = await expectScores(from, spelled('parcel').scores([await fieldOf(db, 'marred', 'body')]));
  expect(read).toEqual(['postings', 'rows']);
  expect(fallenBack.rows).toEqual((await traced(ranking)).rows);
});

test('a policy hides rows of a shortlist too', async () => {
  const role = await createRole(db, 'clerk');
  await db.query(`GRANT SELECT ON notes TO ${role}; ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY web ON notes USING (source = 'web')`);
  const sql = "SELECT id FROM notes WHERE body @@> '{u8 u9 u12}' ORDER BY 1";
  await session.query(`SET ROLE ${role}`);
  const seen = await traced(sql).finally(() => session.query('RESET ROLE'));
  expect(seen).toMatchObject({ rows: [{ id: 8 }, { id: 12 }], read: ['from_json'] });
});

test("the sidecars' sizes count the table of common words once", async () => {
  const bytesIn = (all: readonly { bytes: number }[] = []) => all.reduce((sum, { bytes }) => sum + bytes, 0);
  expect(bytesIn(await sidecarsOf(db, 'notes'))).toBe(bytesIn((await manifestOf(db, 'notes')).sidecars?.others));
});

test('the table of common words is made again when it is lost, or lacks a searched column', async () => {
  const sql = (column: string) => `SELECT count(*) FROM notes WHERE ${column} @@> 'parcel OR shop OR phone'`;
  rmSync(join(db.dataDir, (await manifestOf(db, 'notes')).sidecars?.others.at(-1)?.file ?? ''));
  await refresh(db, 'notes', { sizes });
  expect((await traced(sql('body'))).read).toContain('common');
  await add(db, 'notes', { definition: { search: [{ column: 'source', weight: 1 }, ...search.slice(1)] }, sizes });
  for (const column of ['source', 'body']) {
    await expectSearched(db, sql(column));
    expect((await traced(`${sql(column)} OR id < 0`)).read).toContain('common');
  }
});
