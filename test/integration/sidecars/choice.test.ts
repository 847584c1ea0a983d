// Which wished rollups get the budget, which become one, and how a refresh keeps them right.
import { statSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { openEngine } from '../../../mirror/engine.js';
import { Workspace } from '../../../mirror/workspace.js';
import { contentsOf } from '../../../sidecars/contents.js';
import { currentWishes, currentWishFiles, savedMs, writeWishFile } from '../../../sidecars/wishes.js';
import { fileDatabase } from '../../support/database.js';
import { add, FOLDED, manifestOf, refresh } from '../../support/mirrors.js';
import { askRepeatedly, expectAnswerer, sidecarsOf } from './support.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

async function mirrored(name: string, columns: string, rollups?: string[], rows = 18_000) {
  await db.query(`CREATE TABLE ${name} WITH (autovacuum_enabled = off) AS
    SELECT n AS id, n % 3 AS kind, ${columns} FROM generate_series(1, ${rows}) n`);
  await add(db, name, { definition: { rollups } });
}

async function folderOf(leaf: string) {
  return join(db.dataDir, dirname((await manifestOf(db, leaf)).base[0]?.file ?? ''));
}

async function builtIn(leaf: string) {
  const engine = await openEngine(db.dataDir, { threads: 1 });
  const workspace = await Workspace.open(engine);
  const { built } = await contentsOf(workspace, await manifestOf(db, leaf));
  await workspace.close();
  await engine.close();
  return built.filter(({ origin }) => origin !== 'totals');
}

async function groupCounts(leaf: string) {
  return (await builtIn(leaf)).map(({ rows }) => rows).sort((a, b) => a - b);
}

/** Replaces the measured times in the wishes, by a column that each reads. The server must be done with its writing. */
async function setTimes(table: string, times: Record<string, number>) {
  const folder = await folderOf(table);
  for (const wish of currentWishes(folder)) {
    const msPerRun = Math.max(...wish.recipe.inputs.map(({ name }) => times[name] ?? 0));
    writeWishFile(folder, wish.recipe.id, { ...wish, demand: { runs: 10, at: Date.now(), msPerRun } });
  }
}

test('a wish carries the time of its runs, and those that its sidecar serves go on adding to it', async () => {
  await mirrored('timed', 'n % 5 AS shop');
  const sql = 'SELECT shop, count(*) FROM timed GROUP BY 1';
  const settings = ['sift.result_cache = off'];
  await askRepeatedly(db, { sql, settings });
  const folder = await folderOf('timed');
  const saved = () => Math.max(...currentWishes(folder).map(savedMs));
  await refresh(db, 'timed');
  const before = saved();
  expect(before).toBeGreaterThan(0);
  await expectAnswerer(db, 'rollup', sql);
  await askRepeatedly(db, { sql, settings }, { sql, settings });
  expect(saved()).toBeGreaterThan(2 * before);
});

test('a budget goes to the most time saved for each byte, and changes hands only for a clear gain', async () => {
  await mirrored('rivals', 'md5((n % 2500)::text) AS shop, md5((n % 2600)::text) AS code');
  const [small, large] = [
    'SELECT shop, count(*) FROM rivals GROUP BY 1',
    'SELECT code, count(*), sum(id), max(id) FROM rivals GROUP BY 1',
  ];
  await askRepeatedly(db, { sql: small }, { sql: large });
  await refresh(db, 'rivals');
  const sizes = (await builtIn('rivals')).map(({ bytes = 0 }) => bytes);
  const leafBytes = (await manifestOf(db, 'rivals')).base[0]?.bytes ?? 0;
  const sidecarBudget = Math.floor((100 * 1.3 * Math.max(...sizes)) / leafBytes);
  let changes = 0;
  const groupsAfter = async (times: Record<string, number>) => {
    await setTimes('rivals', times);
    // A tiny change of the budget has the sidecars made again. A write would too, but would also enlarge the leaf.
    await add(db, 'rivals', { definition: { sidecarBudget: sidecarBudget + changes++ / 100 } });
    return groupCounts('rivals');
  };
  expect(await groupsAfter({ shop: 10, code: 10 })).toEqual([2500]);
  expect(await groupsAfter({ shop: 10, code: 19 })).toEqual([2500]);
  expect(await groupsAfter({ shop: 10, code: 100 })).toEqual([2600]);
  await expectAnswerer(db, 'rollup', large);
  await expectAnswerer(db, 'scan', small);
});

test('wishes become one rollup where no query then reads many more groups, and stay so under writes', async () => {
  await mirrored('shapes', 'n % 40 AS shop, n % 40 / 10 AS region, n % 2000 AS item');
  const questions = [
    'SELECT shop, sum(id) FROM shapes GROUP BY 1',
    'SELECT shop, max(id) FROM shapes GROUP BY 1',
    'SELECT region, min(id) FROM shapes GROUP BY 1',
    // Its keys decide the shop as well, but it has fifty times the groups.
    'SELECT item, count(*) FROM shapes GROUP BY 1',
    // With the shops it would have three times the groups.
    'SELECT kind, count(*) FROM shapes GROUP BY 1',
  ];
  await askRepeatedly(db, ...questions.map((sql) => ({ sql })));
  await refresh(db, 'shapes');
  expect(await groupCounts('shapes')).toEqual([3, 40, 2000]);

  await db.query('DELETE FROM shapes WHERE id IN (1, 18000); INSERT INTO shapes VALUES (20000, 0, 7, 0, 7)');
  expect(await refresh(db, 'shapes')).toEqual(FOLDED);
  expect((await builtIn('shapes')).map(({ folded }) => folded)).toEqual([true, true, true]);
  for (const sql of questions) await expectAnswerer(db, 'rollup', sql);
});

test('partitions combine only what has the same keys, so that all have the same rollups', async () => {
  await db.query(`CREATE TABLE parts (id int, shop int, region int) PARTITION BY RANGE (id);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (5000);
    CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (5000) TO (10000);
    INSERT INTO parts SELECT n, n % 40, CASE WHEN n < 5000 THEN n % 40 / 10 ELSE n % 7 END FROM generate_series(0, 9999) n`);
  await add(db, 'parts');
  const questions = ['shop, sum(id)', 'shop, max(id)', 'region, min(id)'].map(
    (list) => `SELECT ${list} FROM parts GROUP BY 1`,
  );
  await askRepeatedly(db, ...questions.map((sql) => ({ sql })));
  await refresh(db, 'parts');
  expect((await sidecarsOf(db, 'parts')).map(({ rows }) => rows).sort()).toEqual([11, 80]);
  for (const sql of questions) await expectAnswerer(db, 'rollup', sql);
});

test.for([
  ['small', 1000],
  ['large', 0],
] as const)(
  'a fold mends the groups of a %s rollup that lose an extreme or a large float',
  async ([size, mostMergedWhole]) => {
    const table = `mended_${size}`;
    const measures = 'min(id), max(id), max(free), sum(x)';
    const columns =
      'nullif(n % 50, 0) AS shop, round(n / 7.0, n % 3) + n AS free, CASE n WHEN 7 THEN 1e15 ELSE n / 7.0 END::float8 AS x';
    await mirrored(table, columns, [`kind, shop, ${measures}`, measures]);
    for (const write of [
      `DELETE FROM ${table} WHERE id IN (1, 7, 50, 9999, 18000)`,
      `DELETE FROM ${table} WHERE shop = 3; UPDATE ${table} SET id = 9000 WHERE id IN (2, 17999)`,
      `INSERT INTO ${table} VALUES (30000, 0, NULL, NULL, NULL)`,
      `DELETE FROM ${table} WHERE id = 30000`,
    ]) {
      await db.query(write);
      expect(await refresh(db, table, { sizes: { sidecarThresholds: { mostMergedWhole } } })).toEqual(FOLDED);
      expect((await builtIn(table)).map(({ folded }) => folded)).toEqual([true, true]);
      await expectAnswerer(db, 'rollup', `SELECT kind, shop, ${measures} FROM ${table} GROUP BY 1, 2`, {
        approx: true,
      });
      await expectAnswerer(db, 'rollup', `SELECT ${measures} FROM ${table}`, { approx: true });
    }
  },
);

test('path columns follow the rows from one delta to the next', async () => {
  await mirrored('carried', 'jsonb_build_array(n, n + 1) AS list');
  await add(db, 'carried', { definition: { paths: ['item FROM jsonb_array_elements_text(list) item'] } });
  for (let round = 1; round <= 5; round++) {
    await db.query(`UPDATE carried SET list = list || '${round}' WHERE id % 200 < ${round};
      DELETE FROM carried WHERE id = ${200 * round}`);
    await db.query('VACUUM carried');
    expect(await refresh(db, 'carried', { sizes: { deltaRows: 150 } })).toEqual(FOLDED);
    await expectAnswerer(
      db,
      'paths',
      'SELECT id, item FROM carried, jsonb_array_elements_text(list) item WHERE id % 200 < 6',
    );
  }
});

test('a query that reads a shared rollup keeps only its own wish from lapsing', async () => {
  await mirrored('shared', "'user ' || n % 5 AS email");
  const [used, unused] = [
    'SELECT kind, sum(id) FROM shared GROUP BY 1',
    "SELECT kind, count(*) FILTER (WHERE email = 'user 1') FROM shared GROUP BY 1",
  ];
  await askRepeatedly(db, { sql: used }, { sql: unused });
  await refresh(db, 'shared');
  expect(await groupCounts('shared')).toEqual([3]);
  const folder = await folderOf('shared');
  const lastWeek = new Date(Date.now() - 7 * 24 * 3600_000);
  for (const path of currentWishFiles(folder)) utimesSync(path, lastWeek, lastWeek);

  await askRepeatedly(db, { sql: used });
  const renewed = currentWishes(folder).filter(
    ({ recipe }) => statSync(join(folder, 'wishes', `${recipe.id}.json`)).mtimeMs > lastWeek.getTime() + 1000,
  );
  expect(renewed.map(({ recipe }) => recipe.inputs.map(({ name }) => name).sort())).toEqual([['id', 'kind']]);
});
