// What writes, odd values, budgets and time do to sidecars.
import { readdirSync, rmSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { WISHES } from '../../../mirror/layout.js';
import { expectSameError } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, manifestOf, refresh, UNCHANGED } from '../../support/mirrors.js';
import { answerer, askRepeatedly, expectAnswerer, sidecarsOf } from './support.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

async function mirrored(name: string, columns: string, rollups?: string[], rows = 6000) {
  await db.query(`CREATE TABLE ${name} WITH (autovacuum_enabled = off) AS
    SELECT n AS id, n % 3 AS kind, ${columns} FROM generate_series(1, ${rows}) n`);
  await add(db, name, { definition: { rollups } });
}

async function teach(table: string, sql: string) {
  await askRepeatedly(db, { sql });
  await refresh(db, table);
}

async function sidecarPath(table: string) {
  return join(db.dataDir, (await manifestOf(db, table)).sidecars?.file ?? expect.fail('there are no sidecars'));
}

test('a group that loses its extreme gets the next one, before and after a refresh', async () => {
  await mirrored('extremes', 'n::numeric(8,1) AS x', ['kind, min(x), max(x)']);
  const sql = 'SELECT kind, min(x), max(x) FROM extremes GROUP BY 1';
  await db.query('DELETE FROM extremes WHERE id = 3000; UPDATE extremes SET x = x + 1 WHERE id = 6000');
  await expectAnswerer(db, 'rollup', sql);
  await db.query('DELETE FROM extremes WHERE id = 1');
  await expectAnswerer(db, 'rollup', sql);
  await expectAnswerer(db, 'rollup', 'SELECT kind, count(*) FROM extremes GROUP BY 1');
  await refresh(db, 'extremes');
  await expectAnswerer(db, 'rollup', sql);
});

test('a removed row lends its group no spelling, and shows a function no value', async () => {
  await mirrored('spelt', 'CASE n WHEN 1 THEN 0.00 ELSE 0.0000 END AS x, n = 1 AS secret', ['x, secret']);
  await db.query(`DELETE FROM spelt WHERE id = 1;
    CREATE FUNCTION nosy(flag bool) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', flag; RETURN true; END $$`);
  await expectAnswerer(
    db,
    'rollup',
    'SELECT x::text, n FROM (SELECT x, count(*) AS n FROM spelt GROUP BY 1) AS groups',
  );
  const client = await db.connect(...FORCED);
  const seen: unknown[] = [];
  client.on('notice', ({ message }) => seen.push(message));
  expect((await client.query('SELECT count(*) FROM spelt WHERE nosy(secret)')).rows).toEqual([{ count: '5999' }]);
  expect(seen).toEqual(['f']);
});

test('a row that is removed, and then its whole page, is subtracted once', async () => {
  await mirrored('paged', 'n AS x', ['kind, sum(x)']);
  for (const removed of ['id = 3', 'id < 100', 'id = 101']) {
    await db.query(`DELETE FROM paged WHERE ${removed}`);
    await expectAnswerer(db, 'rollup', 'SELECT kind, count(*), sum(x) FROM paged GROUP BY 1');
  }
});

test('an emptied group disappears, and a sum that lost its last term is NULL', async () => {
  await mirrored('emptied', 'CASE WHEN n = 9 THEN 5 END AS x, n = 9 AS flag', ['id < 4, kind, sum(x), bool_or(flag)']);
  await db.query('DELETE FROM emptied WHERE id IN (2, 9)');
  const sql = 'SELECT id < 4, kind, count(*), sum(x), bool_or(flag) FROM emptied GROUP BY 1, 2';
  await expectAnswerer(db, 'rollup', sql);
  await refresh(db, 'emptied');
  await expectAnswerer(db, 'rollup', sql);
  expect(await sidecarsOf(db, 'emptied')).toMatchObject([{ rows: 5 }]);
});

test('a sum forgets the scale of a removed numeric, and the rounding of a removed float', async () => {
  const columns = 'CASE n WHEN 7 THEN 0.125 ELSE 1 END AS free, CASE n WHEN 7 THEN 1e15 ELSE n / 7.0 END::float8 AS x';
  await mirrored('residue', columns, ['sum(free)', 'sum(x)']);
  await db.query('DELETE FROM residue WHERE id = 7');
  for (const expected of ['scan', 'rollup']) {
    await expectAnswerer(db, 'rollup', 'SELECT sum(free) FROM residue');
    await expectAnswerer(db, expected, 'SELECT sum(x) FROM residue', { approx: true });
    await refresh(db, 'residue');
  }
});

test('a variance that is tiny beside the mean is not taken from sums of squares', async () => {
  await mirrored('narrow', '1e4 + n % 7 / 70.0::float8 AS x', ['variance(x)']);
  await expectAnswerer(db, 'scan', 'SELECT variance(x) FROM narrow', { approx: true });
});

test.for([
  ['numeric', '1.5', "'NaN'"],
  ['numeric', '1.5', '1e-9'],
  ['float8', '1.5', "'Infinity'"],
  ['float8', '0', "'-0'"],
  ['date', "'2024-01-01'", "'0044-03-15 BC'"],
])('an odd %s, %s then %s, comes and goes', async ([type, usual, odd], { task }) => {
  const table = `odd_${task.id.split('_').at(-1)}`;
  const list = `x::text, count(*), max(x) ${type === 'date' ? '' : ', sum(x)'}`;
  await mirrored(table, `${usual}::${type} AS x`, [list]);
  const sql = `SELECT ${list} FROM ${table} GROUP BY 1`;
  await expectAnswerer(db, 'rollup', sql);
  await db.query(`INSERT INTO ${table} VALUES (0, 0, ${odd})`);
  await answerer(db, sql);
  await refresh(db, table);
  await answerer(db, sql);
  await db.query(`DELETE FROM ${table} WHERE id = 0`);
  await answerer(db, sql);
  await refresh(db, table, { compact: true });
  await expectAnswerer(db, 'rollup', sql);
});

test('documents of the wrong shape give the answer or the error of the normal plan', async () => {
  await mirrored('dirty', "jsonb_build_object('n', n % 4, 'list', jsonb_build_array(n % 2)) AS doc");
  const member = "SELECT doc->>'n', count(*) FROM dirty GROUP BY 1";
  const cast = "SELECT sum((doc->>'n')::int) FROM dirty WHERE kind = $1";
  const elements = "SELECT e, count(*) FROM dirty, jsonb_array_elements_text(doc->'list') e WHERE kind = $1 GROUP BY 1";
  await askRepeatedly(db, { sql: cast, params: [1] }, { sql: elements, params: [1] });
  await teach('dirty', member);
  for (const sql of [cast, elements]) await expectAnswerer(db, 'rollup', sql, { params: [2] });

  await db.query(`INSERT INTO dirty SELECT 0, 0, unnest(ARRAY['7', '[1]', 'null', NULL, '{"n": {"a": 1.50}}',
    '{"n": "many", "list": {}}', '{"n": null, "list": 1}']::jsonb[])`);
  for (let round = 0; round < 2; round++) {
    await expectAnswerer(db, 'rollup', member);
    for (const sql of [cast, elements]) await answerer(db, sql, { params: [2] });
    await expectSameError(db, cast, '22P02', { params: [0] });
    await expectSameError(db, elements, '22023', { params: [0] });
    await refresh(db, 'dirty');
  }
  expect(await sidecarsOf(db, 'dirty')).toContainEqual(
    expect.objectContaining({ problem: expect.stringContaining('fails on some row') }),
  );
});

test('a rollup with too many groups is not built, and the status says so', async () => {
  await mirrored('fine', 'n / 2 AS pair');
  const sql = 'SELECT pair, count(*) FROM fine GROUP BY 1';
  await teach('fine', sql);
  await expectAnswerer(db, 'scan', sql);
  expect(await sidecarsOf(db, 'fine')).toContainEqual(
    expect.objectContaining({ origin: 'queries on pair', problem: expect.stringContaining('too many groups') }),
  );
  const status = await db.sift('status');
  expect(status).toMatch(/^Not built: \d+ automatic sidecar/m);
  expect(status).not.toMatch(/queries on pair| 0 B/);
});

test('the budget bounds automatic sidecars, and a change of it takes effect at once', async () => {
  await mirrored('budgeted', 'n % 2500 AS shop', undefined, 16_000);
  const sql = 'SELECT shop, sum(id) FROM budgeted GROUP BY 1';
  const budget = (sidecarBudget?: number) => add(db, 'budgeted', { definition: { sidecarBudget } });
  await askRepeatedly(db, { sql });
  await budget(0.5);
  await expectAnswerer(db, 'scan', sql);
  expect((await sidecarsOf(db, 'budgeted')).at(-1)?.problem).toContain('exceeds the budget');
  await budget(undefined);
  await expectAnswerer(db, 'rollup', sql);
  await budget(0);
  expect(await sidecarsOf(db, 'budgeted')).toEqual([]);
  await add(db, 'budgeted', { definition: { rollups: ['shop, sum(id)'] } });
  await expectAnswerer(db, 'rollup', sql);
});

test('the paths of several queries share one sidecar, except one that fails', async () => {
  await mirrored(
    'shared',
    "jsonb_build_object('a', n, 'b', -n, 'c', CASE WHEN n > 1 THEN n::text ELSE 'x' END) AS doc",
  );
  const reading = (member: string) => `SELECT id, (doc->>'${member}')::int FROM shared WHERE id % 1000 = 0`;
  const pathCount = async () =>
    (await sidecarsOf(db, 'shared')).filter(({ kind, problem }) => kind === 'paths' && !problem).length;
  await askRepeatedly(db, { sql: reading('a') });
  await teach('shared', reading('b'));
  expect(await pathCount()).toBe(1);
  for (const member of 'ab') await expectAnswerer(db, 'paths', reading(member));
  await expectAnswerer(db, 'scan', 'SELECT id FROM shared WHERE id % 1000 = 0');
  await teach('shared', reading('c'));
  for (const member of 'ab') await expectAnswerer(db, 'paths', reading(member));
  await expectAnswerer(db, 'scan', reading('c'));
});

test('a sidecar that no query has used for weeks is dropped, unless it is declared', async () => {
  await mirrored('lapsing', 'n % 5 AS shop', ['kind']);
  const sql = 'SELECT shop, count(*) FROM lapsing GROUP BY 1';
  await teach('lapsing', sql);
  await expectAnswerer(db, 'rollup', sql);
  expect(await refresh(db, 'lapsing')).toEqual(UNCHANGED);
  const wishes = join(dirname(await sidecarPath('lapsing')), WISHES);
  for (const name of readdirSync(wishes)) utimesSync(join(wishes, name), 0, 0);
  await refresh(db, 'lapsing');
  await expectAnswerer(db, 'scan', sql);
  await expectAnswerer(db, 'rollup', 'SELECT kind, count(*) FROM lapsing GROUP BY 1');
});

test('without its sidecar file a mirror is scanned, until the next refresh', async () => {
  await mirrored('lost', 'n AS x', ['kind, sum(x)']);
  const sql = 'SELECT kind, sum(x) FROM lost GROUP BY 1';
  rmSync(await sidecarPath('lost'));
  await expectAnswerer(db, 'scan', sql);
  expect(await sidecarsOf(db, 'lost')).toEqual([]);
  await refresh(db, 'lost');
  await expectAnswerer(db, 'rollup', sql);
});

test('a column that takes the name of another does not inherit its rollup', async () => {
  await mirrored('swapped', 'n AS a, -n AS b', ['kind, sum(a)']);
  const sql = 'SELECT kind, sum(a) FROM swapped GROUP BY 1';
  for (const migration of [
    'ALTER TABLE swapped RENAME a TO c; ALTER TABLE swapped RENAME b TO a; ALTER TABLE swapped RENAME c TO b',
    'ALTER TABLE swapped DROP a; ALTER TABLE swapped ADD a int DEFAULT 5',
  ]) {
    await db.query(migration);
    await answerer(db, sql);
    await refresh(db, 'swapped');
    await expectAnswerer(db, 'rollup', sql);
  }
});
