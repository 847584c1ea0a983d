// Each shape of query gets its sidecar unasked, which then answers it with and without live rows.
import { beforeAll, describe, test } from 'vitest';
import type { Question } from '../../../equiv/answer.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { refresh } from '../../support/mirrors.js';
import { askRepeatedly, createOrders, expectAnswerer, orders } from './support.js';

const db = await fileDatabase();
const clerk = await createRole(db, 'clerk');
await createOrders(db, 'orders');
await db.query(`
  CREATE TABLE tenants AS SELECT n AS id, 'plan ' || n % 3 AS plan, n <> 2 AS active FROM generate_series(0, 6) n;
  ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant')::int);
  GRANT SELECT ON orders TO ${clerk};
  CREATE TABLE parted (id int, status text, total numeric) PARTITION BY RANGE (id);
  CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (11000);
  CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (11000) TO (22000);
  CREATE TABLE parted_3 PARTITION OF parted DEFAULT;
  INSERT INTO parted SELECT n, 's' || n % 5, n % 997 * 1.5 FROM generate_series(1, 23000) n`);
await db.accelerate();

/** `taught` is what was asked before, where that is another question. */
type Case = Question & { readonly taught?: Partial<Question>; readonly by?: string };

const NEW_YORK = ["TimeZone = 'America/New_York'"];
const UTC = ["TimeZone = 'UTC'"];
const WIDE = { sql: 'SELECT status, placed, count(*), sum(total), avg(total) FROM orders GROUP BY 1, 2' };
const BY_MONTH = "SELECT date_trunc('month', placed), count(*), sum(total) FROM orders GROUP BY 1";
const RANGE = 'SELECT status, count(*), sum(free) FROM orders WHERE created >= $1 AND created < $2 GROUP BY 1';
const ranged = (...params: string[]): Case => ({
  sql: RANGE,
  params,
  taught: { params: ['2024-03-01 10:00+00', '2024-03-20 10:00+00'] },
});

const CASES: Record<string, Case> = {
  'whole-table totals': { sql: 'SELECT count(*), sum(total), avg(tenant), min(placed) FROM orders', taught: WIDE },
  'a CTE joined with itself': {
    sql: `WITH days AS (SELECT placed, status, sum(total) AS total FROM orders GROUP BY 1, 2)
      SELECT sum(a.total - b.total + c.total - d.total + e.total) FROM days a
      ${['b', 'c', 'd', 'e'].map((each, lag) => `JOIN days ${each} ON ${each}.placed = a.placed - ${lag}`).join(' ')}`,
    settings: ["statement_timeout = '10s'", 'sift.result_cache = off'],
    taught: WIDE,
  },
  'a subset of the keys': { sql: 'SELECT status, avg(total) FROM orders GROUP BY 1', taught: WIDE },
  'filters on keys': {
    sql: "SELECT count(*), sum(total) FROM orders WHERE (status LIKE 'p%' OR status IS NULL) AND placed > '2024-02-03'",
    taught: WIDE,
  },
  'a filter that nothing passes': { sql: "SELECT count(*), sum(total) FROM orders WHERE status = 'no'", taught: WIDE },
  'functions of keys': {
    sql: 'SELECT upper(status), extract(isodow FROM placed), count(*) FROM orders GROUP BY 1, 2',
    taught: WIDE,
  },
  'distinct keys': { sql: 'SELECT status, count(DISTINCT placed), max(placed) FROM orders GROUP BY 1', taught: WIDE },
  'FILTER on keys': {
    sql: "SELECT count(*) FILTER (WHERE status = 'paid'), avg(total) FILTER (WHERE placed < '2024-02-01') FROM orders",
    taught: WIDE,
  },
  'grouping sets': {
    sql: 'SELECT status, placed, grouping(status), count(*), avg(total) FROM orders GROUP BY CUBE (1, 2)',
    taught: WIDE,
  },
  'months from dates': { sql: BY_MONTH, settings: UTC, taught: WIDE },
  'months from dates in another zone': { sql: BY_MONTH, settings: NEW_YORK, taught: WIDE },
  ...Object.fromEntries(
    [UTC, NEW_YORK].map((settings) => [
      `months, weeks and fields from the days of timestamps, with ${settings}`,
      {
        sql: `SELECT date_trunc('month', created), date_trunc('week', created), created::date, extract(dow FROM created),
          to_char(created, 'YYYY-MM'), sum(tenant) FROM orders GROUP BY 1, 2, 3, 4, 5`,
        settings,
        taught: { sql: "SELECT date_trunc('day', created), sum(tenant) FROM orders GROUP BY 1" },
      },
    ]),
  ),
  'months from timestamps cast to dates': {
    sql: "SELECT date_trunc('month', created), sum(id) FROM orders GROUP BY 1",
    settings: ["TimeZone = 'Asia/Kolkata'"],
    taught: { sql: 'SELECT created::date, sum(id) FROM orders GROUP BY 1' },
  },
  "hours in the session's zone": {
    sql: 'SELECT extract(hour FROM created), count(*) FROM orders GROUP BY 1',
    settings: NEW_YORK,
  },
  'soft delete': { sql: 'SELECT status, sum(total) FROM orders WHERE deleted IS NULL GROUP BY 1' },
  'a tenant parameter': {
    sql: 'SELECT paid, sum(total) FROM orders WHERE tenant = $1 GROUP BY 1',
    params: [3],
    taught: { params: [1] },
  },
  'a row-security policy': {
    sql: 'SELECT status, sum(id) FROM orders GROUP BY 1',
    settings: [`ROLE ${clerk}`, 'app.tenant = 4'],
    taught: { settings: [`ROLE ${clerk}`, 'app.tenant = 1'] },
  },
  'a join to a small table': {
    sql: 'SELECT plan, count(*), avg(total) FROM orders JOIN tenants ON tenants.id = tenant WHERE active GROUP BY 1',
  },
  'a join that repeats rows': {
    sql: 'SELECT t.id, count(*), sum(total) FROM orders LEFT JOIN tenants t ON t.id < tenant GROUP BY 1',
  },
  'array elements': { sql: 'SELECT tag, count(*), sum(total) FROM orders, unnest(tags) tag GROUP BY 1' },
  'arrays of objects': {
    sql: 'SELECT sku, sum(qty), max(qty) FROM orders, jsonb_to_recordset(items) line (sku text, qty int) GROUP BY 1',
  },
  'map entries': {
    sql: 'SELECT key, count(*), avg(value::float8), max(value::float8) FROM orders, jsonb_each_text(metrics) GROUP BY 1',
    approx: true,
  },
  'a range with two edge days': ranged('2024-02-25 13:30+00', '2024-04-02 01:00+00'),
  'a range within one day': ranged('2024-03-05 03:00+00', '2024-03-05 19:00+00'),
  'two sums in a range': {
    ...ranged('2024-02-25 13:30+00', '2024-04-02 01:00+00'),
    sql: RANGE.replace('count(*), sum(free)', 'sum(id), sum(tenant)'),
  },
  'the same sums in the other order, with other edge days': {
    ...ranged('2024-02-27 13:30+00', '2024-04-05 01:00+00'),
    sql: RANGE.replace('count(*), sum(free)', 'sum(tenant), sum(id)'),
  },
  'a range with no end': ranged('2024-03-05 03:00+00', 'infinity'),
  'a range with a NULL end': { ...ranged(), params: ['2024-03-05 03:00+00', null] },
  'a range from midnight to midnight': ranged('2024-03-05 00:00+00', '2024-03-07 00:00+00'),
  'a range that includes the midnight at its end': {
    ...ranged('2024-02-20 00:00+00', '2024-03-02 00:00+00'),
    sql: RANGE.replace('>= $1', '> $1').replace('< $2', '<= $2'),
  },
  'a range with the column on the right': {
    ...ranged('2024-02-20 00:00+00', '2024-03-02 00:00+00'),
    sql: RANGE.replace('created >= $1', '$1 < created').replace('created < $2', '$2 >= created'),
  },
  ...Object.fromEntries(
    ['2024-03-02', '2024-03-10', '2024-03-11'].map((day) => [
      `days in another zone, from the date ${day}`,
      {
        sql: "SELECT date_trunc('day', created), count(*), max(created) FROM orders WHERE created >= $1::date GROUP BY 1",
        settings: NEW_YORK,
        params: [day],
        taught: { params: ['2024-02-25'] },
      },
    ]),
  ),
  'distinct keys in a range': {
    ...ranged('2024-02-25 13:30+00', '2024-04-02 01:00+00'),
    sql: RANGE.replace('count(*)', 'count(DISTINCT status)'),
  },
  'FILTER and CASE measures': {
    sql: `SELECT tenant, count(*) FILTER (WHERE status = 'paid'), sum(CASE WHEN paid THEN total ELSE 0 END),
      avg(total) FILTER (WHERE id < 0) FROM orders GROUP BY 1`,
  },
  'variance of numerics': { sql: 'SELECT status, variance(total), stddev_pop(tenant) FROM orders GROUP BY 1' },
  'variance of floats': { sql: 'SELECT status, variance(weight), stddev(weight) FROM orders GROUP BY 1', approx: true },
  'sums of floats': { sql: 'SELECT tenant, sum(weight), avg(weight - 700) FROM orders GROUP BY 1', approx: true },
  'bool_and and bool_or': {
    sql: 'SELECT id % 11, bool_and(paid), bool_or(paid), every(total > 1) FROM orders GROUP BY 1',
  },
  'unconstrained numerics': {
    sql: 'SELECT id % 3, sum(free), avg(free), min(free + id), max(free + id) FROM orders GROUP BY 1',
  },
  'partitions, one too small for a rollup': { sql: 'SELECT status, count(*), sum(total) FROM parted GROUP BY 1' },
  'a JSON member with many values': {
    sql: "SELECT attributes->>'serial', total FROM orders WHERE (attributes->>'serial')::int % 500 = 1",
    by: 'paths',
  },
  'another member, which shares the file of the first': {
    sql: "SELECT id, metrics->>'rating', attributes->>'serial' FROM orders WHERE id % 400 = 1",
    by: 'paths',
  },
};

beforeAll(async () => {
  const taught = Object.values(CASES).map((each) => ({ ...each, ...each.taught }));
  await askRepeatedly(db, ...taught);
  for (const table of ['orders', 'parted']) await refresh(db, table);
});

const STAGES = {
  fresh: async () => {},
  'with live rows': () =>
    db.query(`INSERT INTO orders ${orders(20_001, 20_006)};
      UPDATE orders SET status = 'held', total = total + 1, paid = NOT paid, tenant = 3 WHERE id IN (5001, 5003, 7777);
      DELETE FROM orders WHERE id IN (6001, 6002, 9000);
      UPDATE parted SET id = id + 11000 WHERE id IN (5000, 15000)`),
  'after a refresh': async () => {
    for (const table of ['orders', 'parted']) await refresh(db, table);
  },
};

describe.for(Object.entries(STAGES))('%s', ([, prepare]) => {
  beforeAll(async () => void (await prepare()));
  test.for(Object.entries(CASES))('%s', ([, { sql, by = 'rollup', ...options }]) =>
    expectAnswerer(db, by, sql, options),
  );
});
