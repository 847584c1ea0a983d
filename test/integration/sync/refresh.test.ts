import { rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resolveTable } from '../../../sync/database/tables.js';
import { collectGarbage } from '../../../sync/files/garbage.js';
import { dropMirror } from '../../../sync/mirrors.js';
import { expectDeclined, expectPushed, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  createLarge,
  FOLDED,
  filesOf,
  logOf,
  manifestOf,
  mirrorLarge,
  refresh,
  statusOf,
  targetOf,
  UNCHANGED,
} from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

test('a refresh writes only a delta, and rebuilds once that is large', async () => {
  await mirrorLarge(db, 't');
  const { base } = await manifestOf(db, 't');
  expect(await refresh(db, 't')).toEqual(UNCHANGED);
  await db.query("UPDATE t SET n = 100 WHERE id IN (1, 2, 3); INSERT INTO t VALUES (3000, 1, 'new')");
  expect(await refresh(db, 't')).toEqual(FOLDED);
  await db.query('DELETE FROM t WHERE id IN (1, 4, 3000)');
  expect(await refresh(db, 't')).toEqual(FOLDED);
  expect(await manifestOf(db, 't')).toMatchObject({ base, delta: { rows: 2, lost: [4] } });
  expect(await statusOf(db, 't')).toMatchObject({ rows: 1998, logLength: 0 });
  await expectPushed(db, 'SELECT * FROM t');

  await db.query('UPDATE t SET n = 0 WHERE id < 1000');
  expect(await refresh(db, 't')).toEqual(BUILT);
  expect((await manifestOf(db, 't')).delta).toBeUndefined();
  await expectPushed(db, 'SELECT * FROM t');
});

test('a large leaf is copied by several backends into several files, under one snapshot', async () => {
  await createLarge(db, 'wide', 20_000);
  const writer = await db.connect();
  let writing: Promise<unknown> | undefined;
  const onProgress = ({ done }: { done: number }) => {
    if (done > 0) writing ??= writer.query('UPDATE wide SET n = -1 WHERE id % 1000 = 0');
  };
  await add(db, 'wide', { sizes: { fileUnits: 2, batchUnits: 1, parallelism: 2 }, onProgress });
  await writing;
  const { base } = await manifestOf(db, 'wide');
  expect(base).toHaveLength(3);
  expect(base.every((part, index) => part.first > (base[index - 1]?.last ?? 0))).toBe(true);
  await expectPushed(db, 'SELECT * FROM wide');
  expect(await refresh(db, 'wide')).toEqual(FOLDED);
  await expectPushed(db, 'SELECT * FROM wide');
});

test('the files of a small leaf take less room than its heap, also with a delta', async () => {
  await db.query(`CREATE TABLE small AS
    SELECT id, current_date AS day, hashint4(id) % 50000 AS customer, 'paid' AS status FROM generate_series(1, 3000) AS id`);
  await add(db, 'small');
  await db.query("UPDATE small SET status = repeat('long', 5000) WHERE id = 1");
  expect(await refresh(db, 'small')).toEqual(FOLDED);
  const [heap] = await db.query("SELECT pg_relation_size('small')::int AS bytes");
  expect((await statusOf(db, 'small'))?.bytes).toBeLessThan(heap?.bytes);
  await expectPushed(db, 'SELECT * FROM small');
});

test('rows too wide for the memory limit go into several files', async () => {
  await db.query(
    "CREATE TABLE documents AS SELECT id, id || repeat('x', 100000) AS body FROM generate_series(1, 700) AS id",
  );
  await add(db, 'documents', { sizes: { memoryLimit: '60MB', spoolFileBytes: 4 << 20 } });
  expect((await manifestOf(db, 'documents')).base.length).toBeGreaterThan(1);
  await expectPushed(db, 'SELECT count(body), sum(id) FROM documents');
});

test('a table may have no key, duplicate rows, no rows or no columns', async () => {
  await db.query(
    'CREATE TABLE twins (n int); CREATE TABLE bare (); INSERT INTO bare SELECT FROM generate_series(1, 3)',
  );
  await add(db, 'twins');
  await add(db, 'bare');
  expect(await expectPushed(db, 'SELECT count(*) FROM bare')).toEqual([['3']]);
  expect(await expectPushed(db, 'SELECT count(*), sum(n) FROM twins')).toEqual([['0', null]]);
  await db.query('INSERT INTO twins SELECT 1 FROM generate_series(1, 100)');
  await refresh(db, 'twins');
  await db.query("DELETE FROM twins WHERE ctid = '(0,5)'");
  expect(await refresh(db, 'twins')).toEqual(FOLDED);
  expect(await expectPushed(db, 'SELECT count(*), sum(n) FROM twins')).toEqual([['99', '99']]);
});

test('no type stops a table from being mirrored, and an odd value needs no rebuild', async () => {
  await createLarge(db, 'odd');
  await db.query(`CREATE TYPE pair AS (a int, b text);
    ALTER TABLE odd ADD price numeric(8,2) DEFAULT 1.5, ADD free numeric DEFAULT 2.50, ADD day date DEFAULT '2024-02-29',
      ADD at timestamptz DEFAULT '2024-01-01 12:00+05', ADD code char(4) DEFAULT 'a b', ADD spot point DEFAULT '(1,2)',
      ADD two pair DEFAULT '(1,x)', ADD class regclass DEFAULT 'pg_class';
    ALTER DATABASE ${db.name} SET DateStyle = German`);
  await add(db, 'odd');
  await db.query(`ALTER DATABASE ${db.name} RESET DateStyle`);
  const sql = 'SELECT id, label, price, free, day, at, code, spot FROM odd';
  for (const change of [
    "price = 'NaN', free = 0.0000001, day = 'infinity', code = '' WHERE id = 1",
    "free = 1e50, day = '0044-03-15 BC', at = '-infinity', label = repeat(md5('x'), 100000) WHERE id = 2",
  ]) {
    await db.query(`UPDATE odd SET ${change}`);
    await expectPushed(db, sql);
    expect(await refresh(db, 'odd')).toEqual(FOLDED);
    await expectPushed(db, sql);
  }
  expect(await refresh(db, 'odd', { compact: true })).toEqual(BUILT);
  await expectPushed(db, sql);
  await expectSame(db, 'SELECT two, class FROM odd');
});

test('row security hides nothing from a build', async () => {
  await createLarge(db, 'guarded');
  await db.query('ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
  await add(db, 'guarded');
  expect((await statusOf(db, 'guarded'))?.rows).toBe(2000);
});

test('a first build waits for the writers that began before its triggers', async () => {
  await createLarge(db, 'busy');
  const writer = await db.connect();
  await writer.query('BEGIN; DELETE FROM busy WHERE id = 1');
  await expect(add(db, 'busy', { retryForMs: 0 })).rejects.toThrow('held by a long transaction');
  expect(await statusOf(db, 'busy')).toBeUndefined();

  const adding = add(db, 'busy');
  const waiting = "SELECT FROM pg_locks WHERE relation = 'busy'::regclass AND NOT granted";
  await expect.poll(() => db.query(waiting), { timeout: 20_000 }).toHaveLength(1);
  await db.query('DELETE FROM busy WHERE id = 2');
  await writer.query('COMMIT');
  await adding;
  expect(await expectPushed(db, 'SELECT count(*) FROM busy')).toEqual([['1998']]);
});

test('a build gives way to DDL, and starts again', async () => {
  await createLarge(db, 'migrated', 100_000);
  const migrator = await db.connect();
  let migration: Promise<unknown> | undefined;
  const onProgress = ({ done }: { done: number }) => {
    if (done > 0) migration ??= migrator.query('ALTER TABLE migrated ADD extra int DEFAULT 1');
  };
  await add(db, 'migrated', { sizes: { fileUnits: 1, batchUnits: 1 }, onProgress });
  await migration;
  await expectPushed(db, 'SELECT sum(extra) FROM migrated');
});

test('refreshes of one mirror take turns', async () => {
  await db.query('DELETE FROM t WHERE id = 1500');
  const results = await Promise.all([refresh(db, 't'), refresh(db, 't'), refresh(db, 't')]);
  expect(results.toSorted((a, b) => b.folded - a.folded)).toEqual([FOLDED, UNCHANGED, UNCHANGED]);
});

test('old files are deleted, but only when no snapshot can name them', async () => {
  const old = (await manifestOf(db, 't')).base[0]?.file;
  const reader = await db.connect();
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await refresh(db, 't', { compact: true });
  await collectGarbage(targetOf(db));
  expect(filesOf(db)).toContain(old);
  await reader.query('COMMIT');
  const remaining = () => collectGarbage(targetOf(db)).then(() => filesOf(db));
  await expect.poll(remaining, { timeout: 30_000, interval: 300 }).not.toContain(old);
  await expectPushed(db, 'SELECT * FROM t');
});

/** Deletes a row and refreshes, several times, and returns the delta file of each generation. */
async function churn(table: string, ids: readonly number[]) {
  const deltas: (string | undefined)[] = [];
  for (const id of ids) {
    await db.query(`DELETE FROM ${table} WHERE id = ${id}`);
    await refresh(db, table);
    deltas.push((await manifestOf(db, table)).delta?.file);
  }
  return deltas;
}

const surviving = (files: readonly (string | undefined)[]) =>
  collectGarbage(targetOf(db)).then(() => files.filter((file) => filesOf(db).includes(file ?? '')));

test('open snapshots keep their own generations, and not all later ones', async () => {
  await mirrorLarge(db, 'churned');
  const open = async () => {
    const reader = await db.connect('sift.transparent = on', 'sift.min_cost = 0');
    await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    return reader;
  };
  // An open writer gives all later snapshots the same xmin, so that xmin cannot tell their generations apart.
  const writer = await db.connect();
  await writer.query('BEGIN; SELECT pg_current_xact_id()');
  const [a] = await churn('churned', [1]);
  const first = await open();
  const [b, c, d] = await churn('churned', [2, 3, 4]);
  const second = await open();
  const [e, f, g, h] = await churn('churned', [5, 6, 7, 8]);
  // A reader is first seen after the next refresh, so it keeps that generation too.
  expect(await surviving([a, b, c, d, e, f, g, h])).toEqual([a, b, d, e, h]);

  for (const [reader, count] of [
    [first, 1999],
    [second, 1996],
  ] as const) {
    const sql = 'SELECT count(*)::int FROM churned';
    expect((await reader.query(sql)).rows).toEqual([{ count }]);
    const plan = JSON.stringify((await reader.query(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`)).rows);
    expect(plan).toMatch(/"Sift Engine":"duckdb"/i);
  }
  await first.query('COMMIT');
  expect(await surviving([a, b, d, e, h])).toEqual([d, e, h]);
  for (const client of [second, writer]) await client.query('COMMIT');
  expect(await surviving([d, e, h])).toEqual([h]);
});

test('nothing is left of a dropped mirror, or of a dropped table', async () => {
  const files = [(await manifestOf(db, 'guarded')).base[0]?.file, (await manifestOf(db, 'busy')).base[0]?.file];
  const [log, busy] = [await logOf(db, 'guarded'), await resolveTable(targetOf(db), 'busy')];
  await dropMirror(targetOf(db), await resolveTable(targetOf(db), 'guarded'));
  expect(await db.query("SELECT FROM pg_trigger WHERE tgrelid = 'guarded'::regclass")).toEqual([]);
  expect(await db.query('SELECT to_regclass($1) AS log', [log])).toEqual([{ log: null }]);
  await expect(refresh(db, 'guarded')).rejects.toThrow('is not mirrored');

  await db.query('DROP TABLE busy');
  const remaining = () => collectGarbage(targetOf(db)).then(() => filesOf(db).filter((file) => files.includes(file)));
  await expect.poll(remaining, { timeout: 30_000, interval: 300 }).toEqual([]);
  const state = 'SELECT FROM sift.manifests WHERE leaf = $1 UNION ALL SELECT FROM sift.definitions WHERE relation = $1';
  expect(await db.query(state, [busy.oid])).toEqual([]);
});

test('a damaged file, or a manifest of another format, means the normal plan and a rebuild', async () => {
  await mirrorLarge(db, 'damaged');
  truncateSync(join(db.dataDir, (await manifestOf(db, 'damaged')).base[0]?.file ?? ''), 100);
  await expectDeclined(db, 'SELECT sum(n) FROM damaged', /damaged/);
  expect(await refresh(db, 'damaged')).toEqual(BUILT);

  const future = JSON.stringify({ ...(await manifestOf(db, 'damaged')), format: 99 });
  await db.query("SELECT sift.amend_manifest('damaged', $1)", [future]);
  await expectDeclined(db, 'SELECT sum(n) FROM damaged', /another version/);
  expect(await refresh(db, 'damaged')).toEqual(BUILT);
  await expectPushed(db, 'SELECT sum(n) FROM damaged');
});

test('deleting the data directory changes no answer, and a refresh recovers', async () => {
  await mirrorLarge(db, 'unread');
  await db.query('DELETE FROM t WHERE id = 1501');
  rmSync(db.dataDir, { recursive: true });
  await expectSame(db, 'SELECT * FROM t');
  await expectDeclined(db, 'SELECT * FROM unread', /missing/);
  for (const table of ['t', 'unread']) {
    expect((await statusOf(db, table))?.problem).toMatch(/missing/);
    expect(await refresh(db, table)).toEqual(BUILT);
    await expectPushed(db, `SELECT * FROM ${table}`);
  }
  expect(statSync(db.dataDir).mode & 0o777).toBe(0o700);
});

test('a scattered update does not take whole pages of old rows into the delta', async () => {
  await db.query(
    'CREATE TABLE scattered WITH (autovacuum_enabled = off) AS SELECT id, 0 AS n FROM generate_series(1, 50000) AS id',
  );
  await db.query('DELETE FROM scattered WHERE id % 2000 = 0');
  await add(db, 'scattered');
  // Most new versions go to the table's end, and a few into the holes that the DELETE left.
  await db.query('UPDATE scattered SET n = 1 WHERE id % 100 = 7');
  await refresh(db, 'scattered');
  expect((await manifestOf(db, 'scattered')).delta?.rows).toBeLessThan(1000);
});
