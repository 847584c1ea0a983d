import { expect, test } from 'vitest';
import { chooseOrder, HEAP, type ModelScan, type Order, type RankFilter } from '../../../sync/clustering/model.js';

const [TENANT, DAY] = [1, 2];
const ROWS = 4_000_000;
const places = Array.from({ length: 4096 }, (_, row) => row);
/** A thousand days in heap order, each with rows of any of 101 tenants. */
const sample = {
  fileRows: ROWS,
  pages: places.map((row) => row * 10),
  ranks: new Map([
    [TENANT, places.map((row) => (row * 37) % 101)],
    [DAY, places.map((row) => Math.floor(row / 4.096))],
  ]),
};

const tenant: RankFilter = { column: TENANT, spans: [[30, 30]] };
const lastDays = (days: number): RankFilter => ({ column: DAY, spans: [[1000 - days, 1000]] });
const scan = (ms: number, ...filters: RankFilter[]): ModelScan => ({ access: 'alone', rows: ROWS, ms, filters });
const choose = (scans: ModelScan[], present: Order = { keys: [] }) =>
  chooseOrder(sample, scans, present, [TENANT, DAY], 16_384)?.order;

test('scans of one tenant sort by it', () => {
  expect(choose([scan(100, tenant)])).toEqual({ keys: [TENANT] });
});

test('beside as many scans of recent days, only slices are sorted', () => {
  expect(choose([scan(100, tenant), scan(100, lastDays(150))])).toEqual({
    keys: [TENANT],
    slicePages: expect.any(Number),
  });
});

test('runs that sidecars answer also keep the slices', () => {
  const served: ModelScan = { ...scan(100, { column: HEAP, spans: [[2000, 2000]] }), access: 'sidecar' };
  expect(choose([scan(100, tenant), served])?.slicePages).toBeDefined();
});

test('a small share of the time changes nothing', () => {
  expect(choose([scan(10, tenant), scan(100, lastDays(150))])).toBeUndefined();
  expect(choose([scan(20, tenant), scan(100)])).toBeUndefined();
});

test('an order stays when its scans have become quick, and goes when they have given way to others', () => {
  expect(choose([scan(10, tenant), scan(100)], { keys: [TENANT] })).toBeUndefined();
  expect(choose([scan(100, lastDays(150))], { keys: [TENANT] })).toEqual({ keys: [] });
});
