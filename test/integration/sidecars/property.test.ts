// Random writes, maintenance and queries, with sidecars and the result cache on.
// SIFT_TEST_SEED and SIFT_TEST_STEPS give other and longer runs.
import { expect, test } from 'vitest';
import type { Question } from '../../../equiv/answer.js';
import { openEngine } from '../../../mirror/engine.js';
import { Workspace } from '../../../mirror/workspace.js';
import { contentsOf } from '../../../sidecars/contents.js';
import { executionOf, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, manifestOf, refresh } from '../../support/mirrors.js';
import { Random } from '../differential/random.js';
import { askRepeatedly, createOrders, orders } from './support.js';

const SEED = process.env.SIFT_TEST_SEED ?? '1';
const STEPS = Number(process.env.SIFT_TEST_STEPS ?? 30);

const db = await fileDatabase();
await db.serve('--no-refresh');

const CHANGES = [
  "status = 'held'",
  'status = NULL, total = NULL, weight = NULL',
  'total = -total, weight = -weight',
  'total = 2000 + id % 3, free = free + 0.5',
  "placed = placed + 200, created = created + interval '9 hours'",
  'deleted = now(), paid = NOT paid',
  'tenant = 100 + id % 2',
  "tags = '{}', items = '[]', metrics = '{}', attributes = '{}'",
  `items = items || '{"sku": "new", "qty": null}', metrics = metrics || '{"rare": -3.25}'`,
];

/** Writes that hit single rows, whole pages, whole groups and extremes. */
function writer(random: Random, table: string, rows: number) {
  let lastId = rows;
  const where = () => {
    const id = random.below(lastId);
    return random.pick([
      `id = ${id}`,
      `id BETWEEN ${id} AND ${id + 40}`,
      `id % 997 = ${id % 997}`,
      `id > ${lastId - 10}`,
      "status = 'held'",
      'tenant >= 100',
      `total = (SELECT max(total) FROM ${table})`,
    ]);
  };
  const insert = () => {
    const first = lastId + 1;
    lastId += 1 + random.below(30);
    return `INSERT INTO ${table} ${orders(first, lastId)}`;
  };
  const update = () => `UPDATE ${table} SET ${random.pick(CHANGES)} WHERE ${where()}`;
  const statements = [insert, update, update, () => `DELETE FROM ${table} WHERE ${where()}`];
  return () => db.query(`BEGIN; ${random.pick(statements)()}; ${random.chance(0.1) ? 'ROLLBACK' : 'COMMIT'}`);
}

const KEYS = ['status', 'tenant', 'upper(status)', "date_trunc('month', placed)", 'deleted IS NULL'];
const MEASURES = [
  'count(total)',
  'sum(total)',
  'avg(total)',
  'max(total)',
  'min(created)',
  'sum(free)',
  'variance(total)',
  'avg(weight)',
  'stddev(weight)',
  'bool_and(paid)',
  'count(*) FILTER (WHERE paid)',
];
const FILTERS = ['true', "status <> 'new'", 'deleted IS NULL', 'tenant IN (1, 100)', 'status IS NULL OR tenant > 4'];

const RANGED = 'SELECT status, sum(total), max(total) FROM orders WHERE created >= $1 AND created < $2 GROUP BY 1';

const WISHED: readonly Question[] = [
  { sql: RANGED, params: ['2024-03-01 07:00+00', '2024-04-09 16:00+00'] },
  { sql: 'SELECT count(*), sum(total), avg(id) FROM orders' },
  { sql: 'SELECT tag, count(*), sum(total) FROM orders, unnest(tags) tag GROUP BY 1' },
  { sql: "SELECT e->>'sku', sum((e->>'qty')::int) FROM orders, jsonb_array_elements(items) e GROUP BY 1" },
  {
    sql: 'SELECT key, avg(value::float8), min(value::float8) FROM orders, jsonb_each_text(metrics) GROUP BY 1',
    approx: true,
  },
  {
    sql: "SELECT paid, sum(total) FROM orders WHERE created BETWEEN '2024-03-01 07:00+00' AND '2024-04-09 16:00+00' GROUP BY 1",
  },
  { sql: "SELECT id, attributes->>'serial' FROM orders WHERE (attributes->>'serial')::int % 100 = 0" },
  { sql: 'SELECT sift.approx_count_distinct(id / 20) FROM orders' },
];

function randomQuestion(random: Random): Question {
  if (random.chance(0.3)) return random.pick(WISHED);
  if (random.chance(0.25)) {
    const edge = () => `2024-03-${String(1 + random.below(28)).padStart(2, '0')} ${random.pick(['00:00', '13:37'])}+00`;
    return { sql: RANGED, params: [edge(), edge()].sort() };
  }
  const keys = random.shuffled(KEYS).slice(0, random.below(3));
  const grouping = keys.length > 0 && random.chance(0.3) ? `ROLLUP (${keys})` : keys.join() || '()';
  const measures = random.some(1, 2, () => random.pick(MEASURES));
  return {
    sql: `SELECT ${[...keys, ...measures]} FROM orders WHERE ${random.pick(FILTERS)} GROUP BY ${grouping}`,
    approx: measures.join().includes('weight'),
  };
}

test(`answers equal the normal plan's (seed ${SEED})`, { timeout: 10_000 * STEPS }, async () => {
  const random = new Random(SEED);
  await createOrders(db, 'orders', 5000);
  await add(db, 'orders', { definition: { rollups: [[...KEYS, ...MEASURES].join()] } });
  await askRepeatedly(db, ...WISHED);
  await refresh(db, 'orders');
  const write = writer(random, 'orders', 5000);
  const maintenance = [
    () => db.query('VACUUM orders'),
    () => refresh(db, 'orders'),
    () => refresh(db, 'orders'),
    () => refresh(db, 'orders', { compact: true }),
  ];

  const counts = { asked: 0, fromSidecar: 0, cached: 0 };
  for (let step = 0; step < STEPS; step++) {
    await (random.chance(0.3) ? random.pick(maintenance) : write)();
    for (const { sql, ...options } of random.some(3, 3, () => randomQuestion(random))) {
      // Half of the answers that are compared are computed, and half come from the cache.
      const first = random.chance(0.5) ? await executionOf(db, sql, options) : undefined;
      await expectSame(db, sql, options);
      const { nodes } = await executionOf(db, sql, options);
      counts.asked++;
      if (nodes.some((node) => node['Sift Sidecar'])) counts.fromSidecar++;
      if (first && nodes.some((node) => node['Sift Cached'])) counts.cached++;
    }
  }
  expect(counts.fromSidecar / counts.asked).toBeGreaterThan(0.7);
  expect(counts.cached / counts.asked).toBeGreaterThan(0.3);
});

/** Each rollup's keys and values. Which of several equal rows witnesses an extreme is left open. */
async function rollupsOf(table: string) {
  const manifest = await manifestOf(db, table);
  const engine = await openEngine(db.dataDir);
  const workspace = await Workspace.open(engine);
  try {
    const { built } = await contentsOf(workspace, manifest);
    const catalog = await workspace.attach(manifest.sidecars?.file ?? '');
    const groups = [];
    for (const { recipe } of built) {
      const columns = [...recipe.keys, ...recipe.states.map(({ value }) => value.name)];
      const reader = await workspace.connection.runAndReadAll(
        `SELECT ${columns} FROM ${catalog}.${recipe.id} ORDER BY ALL`,
      );
      groups.push(reader.getRowsJson());
    }
    return { groups, folded: built.map(({ folded }) => folded) };
  } finally {
    await workspace.close();
    await engine.close();
  }
}

test(`a folded rollup equals a rebuilt one (seed ${SEED})`, { timeout: 10_000 * STEPS }, async () => {
  const random = new Random(SEED);
  await createOrders(db, 'folded', 4000);
  const rollups = [
    'status, placed, count(total), sum(total), variance(tenant), bool_or(paid), sum(id) FILTER (WHERE deleted IS NULL)',
    "e->>'sku', sum((e->>'qty')::int) FROM jsonb_array_elements(items) e",
    'tenant, sift.approx_count_distinct(id)',
    'tenant, min(created), max(total)',
  ];
  await add(db, 'folded', { definition: { rollups } });
  const write = writer(random, 'folded', 4000);
  for (let round = 0; round < STEPS / 15; round++) {
    for (let fold = 0; fold < 3; fold++) {
      for (let count = 0; count < 3; count++) await write();
      await refresh(db, 'folded');
    }
    const incremental = await rollupsOf('folded');
    // The last is made afresh whenever a group has lost its extreme.
    expect(incremental.folded).toEqual([true, true, true, expect.any(Boolean)]);
    await refresh(db, 'folded', { compact: true });
    expect(await rollupsOf('folded')).toEqual({ groups: incremental.groups, folded: [false, false, false, false] });
  }
});
