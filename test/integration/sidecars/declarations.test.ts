import { expect, test } from 'vitest';
import type { MirrorOptions } from '../../../sync/options/stored.js';
import { fileDatabase } from '../../support/database.js';
import { add, manifestOf, refresh, statusOf, UNCHANGED } from '../../support/mirrors.js';
import { createOrders, expectAnswerer, orders, sidecarsOf } from './support.js';

const db = await fileDatabase();
await db.query(`ALTER DATABASE ${db.name} SET TimeZone = 'Europe/Berlin'`);
await createOrders(db, 'orders', 2000);
await createOrders(db, 'unmirrored', 10);
await db.query(
  `CREATE FUNCTION broken() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE 'out of order'; END$$`,
);
await db.serve('--no-refresh');

const berlin = { settings: ["TimeZone = 'Europe/Berlin'"] };
const MONTHLY = "status, date_trunc('month', placed), count(*), sum(total)";
const declare = (definition: MirrorOptions, table = 'orders') => add(db, table, { definition });
const optionsOf = async () => JSON.parse((await db.query('SELECT options FROM sift.definitions'))[0]?.options);

test('the flags declare, show and remove sidecars, on a table too small to get any unasked', async () => {
  await db.sift('add', 'orders', '--rollup', MONTHLY, '--rollup', 'id, max(total)', '--hll', 'Tenant');
  await expectAnswerer(db, 'rollup', `SELECT ${MONTHLY} FROM orders GROUP BY 1, 2`, berlin);
  await expectAnswerer(
    db,
    'rollup',
    "SELECT date_trunc('year', placed)::date, avg(total) FROM orders GROUP BY 1",
    berlin,
  );
  await expectAnswerer(db, 'hll sketch', 'SELECT sift.approx_count_distinct(tenant) FROM orders');
  const status = await db.sift('status');
  expect(status).toMatch(/orders +rollup +2,000 +[\d.]+ kB +--rollup "id, max\(total\)"/);
  expect(status).toMatch(/orders +hll sketch +7 .*--hll "Tenant"/);
  const { sidecars } = JSON.parse(await db.sift('status', '--json'));
  expect(sidecars).toContainEqual(expect.objectContaining({ kind: 'hll sketch', declared: true, rows: 7 }));

  await db.sift('add', 'orders', '--no-rollup', '--sidecar-budget', '25%');
  expect(await optionsOf()).toEqual({ hll: ['Tenant'], sidecarBudget: 25 });
  await expectAnswerer(db, 'scan', `SELECT ${MONTHLY} FROM orders GROUP BY 1, 2`, berlin);
  await declare({ hll: undefined });
  expect((await manifestOf(db, 'orders')).sidecars).toBeUndefined();
});

test('bad usage of the flags', async () => {
  expect(await db.trySift('add', '--all', '--hll', 'id')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/one table/),
  });
  expect(await db.trySift('add', 'orders', '--sidecar-budget', 'lots')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/percentage/),
  });
});

test("another zone's months are not served from the declared ones, but are from a date", async () => {
  const monthly = (column: string) => `SELECT date_trunc('month', ${column}), count(*) FROM orders GROUP BY 1`;
  await declare({ rollups: ["date_trunc('day', created)", 'placed'] });
  await expectAnswerer(db, 'rollup', monthly('created'), berlin);
  for (const zone of ['UTC', 'Asia/Tokyo']) {
    await expectAnswerer(db, 'scan', monthly('created'), { settings: [`TimeZone = '${zone}'`] });
    await expectAnswerer(db, 'rollup', monthly('placed'), { settings: [`TimeZone = '${zone}'`] });
  }
});

test('a declared day in UTC serves ranges of timestamps', async () => {
  await declare({ rollups: ["date_trunc('day', created, 'UTC'), sum(total)"] });
  await expectAnswerer(db, 'rollup', "SELECT sum(total) FROM orders WHERE created > '2024-03-01 10:30'", berlin);
});

test('constants, aliases, qualified names, comments and unnested arrays', async () => {
  const measure = "sum(total * 1.1) FILTER (WHERE status IN ('new', 'paid') AND total > 5)";
  const lines = 'jsonb_to_recordset(items) AS line (sku text, qty int)';
  await declare({
    rollups: [
      `(orders.deleted IS NULL) AS live, extract(year FROM placed), ${measure} -- net`,
      `sku, sum(qty) from ${lines}`,
    ],
  });
  await expectAnswerer(db, 'rollup', `SELECT ${measure} FROM orders WHERE deleted IS NULL`);
  await expectAnswerer(db, 'rollup', `SELECT sku, sum(qty) FROM orders, ${lines} GROUP BY 1`);
});

test('path columns serve members, arrays of objects and maps, beside plain columns', async () => {
  await declare({
    rollups: undefined,
    paths: [
      "attributes->>'channel', attributes->>'serial'",
      "jsonb_array_elements(items)->>'sku'",
      'key, value FROM jsonb_each_text(metrics)',
    ],
  });
  const check = async () => {
    for (const sql of [
      "SELECT attributes->>'channel', sum(total) FROM orders WHERE (attributes->>'serial')::int > 9 GROUP BY 1",
      "SELECT line->>'sku', count(DISTINCT id) FROM orders, jsonb_array_elements(items) line WHERE paid GROUP BY 1",
      'SELECT key, status, max(value::numeric) FROM orders, jsonb_each_text(metrics) GROUP BY 1, 2',
    ])
      await expectAnswerer(db, 'paths', sql);
  };
  await check();
  await db.query(`INSERT INTO orders ${orders(3001, 3005)}; DELETE FROM orders WHERE id % 300 = 0`);
  await check();
  await refresh(db, 'orders');
  await check();
  await declare({ paths: undefined });
});

/** `^` marks where the message must point. */
test.for([
  ['rollups', 'status, ^, count(*)', 'syntax error'],
  ['rollups', 'status,\n sum(^', 'syntax error at the end'],
  ['rollups', '^', 'expected only expressions'],
  ['rollups', 'status^; DROP TABLE orders', 'syntax error|expected only expressions'],
  ['rollups', 'status^ WHERE paid', 'expected only expressions'],
  ['rollups', "status || '🙂', sum(^nothing)", 'column "nothing" does not exist'],
  ['rollups', 'tenant, ^sum(status)', 'function sum.text. does not exist'],
  ['rollups', 'status, tenant, ^STATUS', 'in the list twice'],
  ['rollups', 'status, ^1', 'reads no column'],
  ['rollups', 'status, ^id + public.broken()', 'out of order'],
  ['rollups', '^*', 'name each column'],
  ['rollups', 'status, ^random() * id', 'volatile'],
  ['rollups', 'status, ^created > now()', 'a value that changes'],
  ['rollups', "status, ^string_agg(status, ',')", 'cannot hold'],
  ['rollups', 'status, ^rank() OVER (ORDER BY id)', 'window function'],
  ['rollups', 'tag FROM ^unnest(tags) tag WHERE paid', 'no further clause'],
  ['rollups', 'tag FROM unnest(^labels) tag', 'column "labels" does not exist'],
  ['paths', '^attributes', 'not a whole column'],
  ['paths', "attributes->>'a', ^count(*)", 'belongs in --rollup'],
  ['hll', 'id, ^tenant', 'of its own'],
  ['hll', '^weight', 'needs integers'],
] as const)('%s %j is refused at its position, and changes nothing', async ([option, marked, message]) => {
  const before = await optionsOf();
  const position = [...marked].indexOf('^') + 1;
  await expect(declare({ sidecarBudget: 1, [option]: [marked.replace('^', '')] })).rejects.toThrow(
    new RegExp(`(${message}).*, at position ${position}\n`),
  );
  expect(await optionsOf()).toEqual(before);
});

test('a bad declaration leaves a new table unmirrored', async () => {
  await expect(declare({ hll: ['nothing'] }, 'unmirrored')).rejects.toThrow('does not exist');
  expect(await statusOf(db, 'unmirrored')).toBeUndefined();
});

test('a declaration cannot read an excluded column', async () => {
  const options = { definition: { rollups: ['status, sum(total)'] }, layout: { excludeColumns: 'total' } };
  await expect(add(db, 'unmirrored', options)).rejects.toThrow('total is in --exclude-columns, at position 9');
  const search = { definition: { search: [{ column: 'status', weight: 1 }] }, layout: { excludeColumns: 'status' } };
  await expect(add(db, 'unmirrored', search)).rejects.toThrow('"status" is excluded');
  expect(await statusOf(db, 'unmirrored')).toBeUndefined();
});

test('a declaration that a migration breaks fails no refresh, and comes back with its column', async () => {
  await declare({ rollups: ['paid, count(*)', 'tenant, count(*)'] });
  await db.query('ALTER TABLE orders RENAME paid TO settled');
  await refresh(db, 'orders');
  expect(await sidecarsOf(db, 'orders')).toMatchObject([
    { origin: '--rollup "tenant, count(*)"', rows: 7, problem: undefined },
    { origin: '--rollup "paid, count(*)"', problem: expect.stringContaining('column "paid" does not exist') },
  ]);
  expect(await refresh(db, 'orders')).toEqual(UNCHANGED);
  await db.query('ALTER TABLE orders RENAME settled TO paid');
  await refresh(db, 'orders');
  await expectAnswerer(db, 'rollup', 'SELECT paid, count(*) FROM orders GROUP BY 1');
});

test('each partition gets the declared sidecars, whatever the order of its columns', async () => {
  await db.query(`CREATE TABLE parted (id int, kind text) PARTITION BY RANGE (id);
    CREATE TABLE parted_1 (kind text, id int); ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES FROM (0) TO (9000);
    CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (9000) TO (20000);
    CREATE TABLE parted_empty PARTITION OF parted DEFAULT;
    INSERT INTO parted SELECT n, n % 3 FROM generate_series(1, 15000) n`);
  await declare({ rollups: ['parted.kind, sum(id)'] }, 'parted');
  expect(await sidecarsOf(db, 'parted')).toMatchObject([{ rows: 6, problem: undefined }]);
  await expectAnswerer(db, 'rollup', 'SELECT kind, sum(id) FROM parted GROUP BY 1');
});

test('a rollup by a timestamp and by its day serves a range on the timestamp itself', async () => {
  await db.query(`CREATE TABLE ticks AS
    SELECT timestamp '2024-01-01' + n % 40 * interval '5 hours' AS at FROM generate_series(1, 900) n`);
  await declare({ rollups: ["at, date_trunc('day', at), count(*)"] }, 'ticks');
  const range = "at >= '2024-01-02 07:00' AND at < '2024-01-06 11:00'";
  await expectAnswerer(db, 'rollup', `SELECT at, count(*) FROM ticks WHERE ${range} GROUP BY at`);
});
