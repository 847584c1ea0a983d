import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { openEngine } from '../../../mirror/engine.js';
import { keptRows, openLeaf } from '../../../mirror/leaf.js';
import { rowCount } from '../../../mirror/manifest.js';
import { Workspace } from '../../../mirror/workspace.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { estimateMirror } from '../../../sync/refresh/estimate.js';
import { executionOf, expectDeclined, expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  createLarge,
  FOLDED,
  manifestOf,
  mirrorLarge,
  refresh,
  statusOf,
  targetOf,
  UNCHANGED,
} from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

async function inDuckDb<T>(use: (workspace: Workspace) => Promise<T>) {
  const engine = await openEngine(db.dataDir);
  const workspace = await Workspace.open(engine);
  return use(workspace).finally(() => workspace.close().then(() => engine.close()));
}

async function storedValues(table: string, column: string) {
  const { base } = await manifestOf(db, table);
  return inDuckDb(async (workspace) => {
    const sql = `SELECT ${column} FROM ${await workspace.attach(base[0]?.file ?? '')}.rows`;
    return (await workspace.connection.runAndReadAll(sql)).getRows().flat().map(Number);
  });
}

test('--sort-by holds through changes, a rename and compaction', async () => {
  await createLarge(db, 'sorted');
  await db.sift('add', 'sorted', '--sort-by', 'N desc, "id"');
  await db.query('ALTER TABLE sorted RENAME n TO kind; UPDATE sorted SET kind = 9 - kind WHERE id % 97 = 0');
  expect(await refresh(db, 'sorted')).toEqual(FOLDED);
  await db.query('DELETE FROM sorted WHERE id % 194 = 0 OR id BETWEEN 100 AND 140');
  await expectPushed(db, 'SELECT * FROM sorted');
  await refresh(db, 'sorted', { compact: true });
  const kinds = await storedValues('sorted', 'c1');
  expect(kinds).toEqual(kinds.toSorted());
  expect(await add(db, 'sorted')).toEqual(UNCHANGED);
  expect(await add(db, 'sorted', { layout: { sortBy: false } })).toEqual(BUILT);
});

await createLarge(db, 'partial');
await db.query('CREATE TABLE few AS SELECT generate_series(1, 20) AS k');
await add(db, 'partial', { layout: { where: 'n >= 5 AND label IS NOT NULL' } });
await db.query(`UPDATE partial SET n = 9 - n WHERE id % 97 = 0;
  CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public LIMIT TO (partial) FROM SERVER sift INTO fast`);
await refresh(db, 'partial');
await db.query('UPDATE partial SET n = 9 - n WHERE id % 89 = 0');
const IMPLYING = "n > 6 AND label <> ''";

test.each([
  `SELECT * FROM partial WHERE ${IMPLYING}`,
  "SELECT count(*) FROM fast.partial WHERE n IN (5, 9) AND label LIKE 'row%'",
  `SELECT k, id FROM few LEFT JOIN partial ON id = k AND ${IMPLYING}`,
  `SELECT k FROM few WHERE NOT EXISTS (SELECT FROM partial WHERE id = k AND ${IMPLYING})`,
  "SELECT id FROM partial WHERE n >= length(current_user::text) * 0 + 5 AND label > ''",
])('a partial mirror serves %s', (sql) => expectPushed(db, sql));

test.each([
  'SELECT count(*) FROM partial',
  "SELECT count(*) FROM partial WHERE n > 3 AND label <> ''",
  `SELECT count(*) FROM partial WHERE ${IMPLYING} OR id = 1`,
  `SELECT count(*) FROM partial LEFT JOIN few ON id = k AND ${IMPLYING}`,
  `SELECT count(*) FROM partial FULL JOIN few ON id = k AND ${IMPLYING}`,
  `SELECT count(*) FROM partial, (SELECT id AS other FROM partial) p WHERE id = other + 5 AND ${IMPLYING}`,
  `SELECT count(*) FROM (SELECT * FROM partial ORDER BY id LIMIT 30) p WHERE ${IMPLYING}`,
  `SELECT sum(r) FROM (SELECT *, rank() OVER (ORDER BY id) AS r FROM partial) p WHERE ${IMPLYING}`,
  `SELECT id FROM partial WHERE ${IMPLYING} UNION ALL SELECT id FROM partial`,
  `SELECT id FROM partial WHERE ${IMPLYING} AND id - 5 IN (SELECT id FROM partial)`,
  `WITH every AS (SELECT id FROM partial) SELECT count(*) FROM every, partial p WHERE p.id = every.id + 5 AND ${IMPLYING}`,
])('a partial mirror declines %s', (sql) => expectDeclined(db, sql, /partial mirror/));

test('a cached plan is checked against each parameter and each --where', async () => {
  const session = await db.connect(...FORCED, 'plan_cache_mode = force_generic_plan');
  await session.query("PREPARE q (int) AS SELECT count(*) FROM partial WHERE n >= $1 AND label <> ''");
  const isPushed = async (least: number) => (await explain(session, { sql: `EXECUTE q (${least})` })).pushed;
  expect([await isPushed(5), await isPushed(4)]).toEqual([true, false]);
  expect(await add(db, 'partial', { layout: { where: 'n >= 8' } })).toEqual(BUILT);
  expect([await isPushed(5), await isPushed(8)]).toEqual([false, true]);
  expect(new Set(await storedValues('partial', 'c1'))).toEqual(new Set([8, 9]));
});

test('--where follows a rename, and says when its column is gone', async () => {
  await db.query('ALTER TABLE partial RENAME n TO kind');
  await expectPushed(db, 'SELECT id FROM partial WHERE kind = 8');
  expect(await refresh(db, 'partial')).toEqual(FOLDED);
  await db.query('ALTER TABLE partial DROP kind');
  await expect(refresh(db, 'partial')).rejects.toThrow('no longer fits');
  expect(await add(db, 'partial', { layout: { where: false } })).toEqual(BUILT);
});

test("a partial mirror's rollup stays exact as rows enter and leave it", async () => {
  await db.query('CREATE TABLE open AS SELECT id, id % 4 AS state FROM generate_series(1, 40000) AS id');
  await add(db, 'open', { layout: { where: 'state >= 2' }, definition: { rollups: ['state, count(*), sum(id)'] } });
  const sql = 'SELECT state, count(*), sum(id) FROM open WHERE state >= 2 GROUP BY 1';
  for (const remainder of [1, 2]) {
    await db.query(`UPDATE open SET state = 3 - state WHERE id % 501 = ${remainder}`);
    await expectPushed(db, sql);
    expect((await executionOf(db, sql)).nodes[0]).toHaveProperty('Sift Sidecar');
    expect(await refresh(db, 'open')).toEqual(FOLDED);
  }
  await expectDeclined(db, 'SELECT count(*) FROM open', /partial mirror/);
});

test('a dry run samples only what the layout keeps', async () => {
  await db.query('CREATE TABLE sampled AS SELECT id, md5(id::text) AS secret FROM generate_series(1, 40000) AS id');
  const table = await resolveTable(targetOf(db), 'sampled');
  const whole = await estimateMirror(targetOf(db), table);
  const kept = await estimateMirror(targetOf(db), table, {}, { excludeColumns: 'secret' });
  expect(kept.bytes).toBeLessThan(whole.bytes);
  expect((await estimateMirror(targetOf(db), table, {}, { where: 'id % 2 = 0' })).rows).toBe(20_000);
});

test('a null-extended row is not taken for a row of a partial mirror', async () => {
  await mirrorLarge(db, 'unlabelled', { layout: { where: 'label IS NULL' } });
  await expectDeclined(db, 'SELECT k FROM few LEFT JOIN unlabelled ON id = k WHERE label IS NULL', /partial mirror/);
  await db.query('UPDATE unlabelled SET label = NULL WHERE id = 1');
  expect(await refresh(db, 'unlabelled')).toEqual(FOLDED);
  expect(await expectPushed(db, 'SELECT id FROM unlabelled WHERE label IS NULL')).toEqual([['1']]);
});

test('an excluded column reaches no file and no server, under any name, in any partition', async () => {
  await db.query(`CREATE TABLE people (id int, secret text DEFAULT 'hush-hush') PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF people FOR VALUES FROM (0) TO (5000) WITH (fillfactor = 10);
    INSERT INTO people SELECT generate_series(1, 2000)`);
  await add(db, 'people', { layout: { excludeColumns: 'secret' } });
  await db.query(`CREATE TABLE late (secret text, id int); INSERT INTO late VALUES ('hush-hush', 6000);
    ALTER TABLE people ATTACH PARTITION late DEFAULT; INSERT INTO people VALUES (3000); ALTER TABLE people RENAME secret TO plain`);
  for (const _ of ['before the refresh', 'after it']) {
    await expectPushed(db, 'SELECT sum(id) FROM people');
    for (const from of ['people', 'early', 'late JOIN early e (k, other) ON id > k']) {
      await expectDeclined(db, `SELECT count(plain) FROM ${from}`, /plain, that is excluded/);
    }
    await refresh(db, 'people');
  }
  for (const entry of readdirSync(db.dataDir, { recursive: true, withFileTypes: true })) {
    if (entry.isFile()) expect(readFileSync(join(entry.parentPath, entry.name)).includes('hush')).toBe(false);
  }
  expect((await manifestOf(db, 'early')).base[0]?.encodings).toHaveLength(1);

  await db.query("ALTER TABLE people ADD next text DEFAULT 'new'");
  await refresh(db, 'people');
  await db.query('ALTER TABLE people DROP plain; ALTER TABLE people RENAME next TO plain');
  await expectDeclined(db, 'SELECT count(plain) FROM people', /excluded/);
  expect((await refresh(db, 'people')).built).toBe(2);
  await db.query("UPDATE people SET plain = 'changed' WHERE id = 1");
  await refresh(db, 'people');
  await add(db, 'people', { layout: { excludeColumns: false } });
  await expectPushed(db, 'SELECT * FROM people');
});

await createLarge(db, 'refused');
await db.query("CREATE FUNCTION mine(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN true; END'");

test.each([
  [{ sortBy: 'n, nope' }, /no column named nope, at position 4/],
  [{ sortBy: 'n id' }, /comma is expected, at position 3/],
  [{ sortBy: 'n,' }, /name is expected, at position 3/],
  [{ excludeColumns: '' }, /name is expected, at position 1/],
  [{ excludeColumns: 'n, N' }, /twice, at position 4/],
  [{ excludeColumns: 'n', sortBy: 'n' }, /n is an excluded column, so the mirror cannot be sorted/],
  [{ excludeColumns: 'n', where: 'n > 1' }, /n is an excluded column, so the mirror cannot be filtered/],
  [{ where: '' }, /one condition/],
  [{ where: 'n > 1 AND nope' }, /"nope" does not exist, at position 11/],
  [{ where: 'n >' }, /syntax error/],
  [{ where: 'n' }, /must be type boolean/],
  [{ where: 'n > 1; DROP TABLE few' }, /syntax error.*position 6/],
  [{ where: 'true FROM few' }, /one condition/],
  [{ where: 'n > 1 AND n < random()' }, /not immutable.*position 15/],
  [{ where: 'n IN (SELECT k FROM few)' }, /subquery/],
  [{ where: 'mine(n)' }, /built-in/],
  [{ where: "ctid > '(1,1)'" }, /system columns/],
])('%j is refused, and changes nothing', async (layout, message) => {
  await expect(add(db, 'refused', { layout })).rejects.toThrow(message);
  expect(await statusOf(db, 'refused')).toBeUndefined();
});

test('a large delta is set aside, and addresses are reused across all the parts', async () => {
  await mirrorLarge(db, 'churned');
  const files = [];
  for (let round = 0; round < 7; round++) {
    await db.query(`UPDATE churned SET n = ${round} WHERE id % 200 = ${round % 3} OR id BETWEEN 1 AND ${round * 2}`);
    await expectPushed(db, 'SELECT * FROM churned');
    expect(await refresh(db, 'churned', { sizes: { deltaRows: 25 } })).toEqual(FOLDED);
    const manifest = await manifestOf(db, 'churned');
    expect(rowCount(manifest)).toBe(2000);
    files.push({ settled: manifest.settled?.file, delta: manifest.delta?.file });
    await db.query('VACUUM churned');
  }
  await expectPushed(db, 'SELECT * FROM churned');
  const first = files.findIndex(({ settled }) => settled);
  expect(files[first]).toMatchObject({ settled: files[first - 1]?.delta ?? 'a delta' });
});

test('a table that was never analysed gets statistics, and only its changed ranges an anti-join', async () => {
  await db.query(`CREATE TABLE big WITH (autovacuum_enabled = off) AS SELECT id, id % 7 AS n FROM generate_series(1, 300000) AS id;
    CREATE INDEX ON big (id)`);
  await add(db, 'big');
  const session = await db.connect('sift.transparent = on');
  expect((await explain(session, { sql: 'SELECT n, count(*) FROM big WHERE id > 9 GROUP BY n' })).pushed).toBe(true);
  expect((await explain(session, { sql: 'SELECT sum(n) FROM big WHERE id < 9' })).fragments).toBe(0);

  await db.query('DELETE FROM big WHERE id IN (1, 290000, 300000)');
  await refresh(db, 'big');
  await db.query('DELETE FROM big WHERE id = 2 OR id BETWEEN 280000 AND 281000');
  await expectPushed(db, 'SELECT count(*), sum(id * 2 + n) FROM big WHERE id % 5 <> n');
  const manifest = await manifestOf(db, 'big');
  const [base] = (await inDuckDb((workspace) => openLeaf(workspace, manifest, []))).parts;
  expect(base && keptRows(base).from.text).toMatch(/^\(\(FROM \w+\.rows WHERE address BETWEEN \d+ AND \d+\) UNION ALL/);
});
