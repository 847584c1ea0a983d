import { expect, test } from 'vitest';
import { Caches } from '../../../mirror/caches.js';
import { requireWorthLoading } from '../../../mirror/load-cost.js';

const DOCUMENT = [{ name: 'items', type: { oid: 3802, name: 'jsonb' } }];

/** For each number of lacking rows in turn, whether a run that may spend 15 ms fetches them. */
function loads(lacking: readonly number[], columns = DOCUMENT) {
  const caches = new Caches();
  return lacking.map((rows) => {
    try {
      requireWorthLoading(caches, { key: 't', columns, rows }, 15);
      return true;
    } catch (error) {
      expect(error).toMatchObject({ reason: { code: 'live-rows' } });
      return false;
    }
  });
}

test('a few documents are fetched, and so are many plain values', () => {
  expect(loads([900])).toEqual([true]);
  expect(loads([90_000], [{ name: 'id', type: { oid: 23, name: 'int4' } }])).toEqual([true]);
});

test('a query that meets thousands of new documents each time never fetches them', () => {
  expect(loads([4000, 8000, 2000, 6000])).toEqual([false, false, false, false]);
});

test('one that comes again after few writes does', () => {
  expect(loads([4000, 4100])).toEqual([false, true]);
});
