import { expect, test, vi } from 'vitest';
import { type CacheSpec, Caches } from '../../../mirror/caches.js';
import { firstLease } from '../../../mirror/lease.js';

const MIB = 2 ** 20;
/** Each value is its own size in MiB. */
const spec = (name: string, pool: CacheSpec<number>['pool']) => ({
  name,
  pool,
  bytesOf: (size: number) => size * MIB,
  dispose: vi.fn(),
});

test('the caches of one pool evict each other, and leave other pools alone', () => {
  const caches = new Caches();
  const [a, b, other] = [spec('a', 'results'), spec('b', 'results'), spec('other', 'metadata')];
  caches.set(other, 'key', 1);
  caches.set(a, 'key', 30);
  caches.set(b, 'key', 20);
  caches.set(b, 'second', 25);
  expect([a, b, other].map((each) => caches.get(each, 'key'))).toEqual([undefined, 20, 1]);
  expect(a.dispose.mock.calls).toEqual([[30]]);
  expect(caches.figures().map(({ bytes, ...rest }) => ({ ...rest, mib: Math.round(bytes / MIB) }))).toEqual([
    { name: 'other', hits: 1, misses: 0, entries: 1, mib: 1 },
    { name: 'a', hits: 0, misses: 1, entries: 0, mib: 0 },
    { name: 'b', hits: 1, misses: 0, entries: 2, mib: 45 },
  ]);
});

test('each value is disposed of once, whether it is too large, replaced or cleared', () => {
  const [caches, a] = [new Caches(), spec('a', 'results')];
  for (const size of [1, 2, 40]) caches.set(a, 'key', size);
  expect(caches.get(a, 'key')).toBe(2);
  caches.clear();
  expect(a.dispose.mock.calls.flat()).toEqual([1, 40, 2]);
  expect(caches.figures()).toMatchObject([{ entries: 0, bytes: 0 }]);
});

test('a leased thing lasts until its last holder has let go', () => {
  const drop = vi.fn();
  const first = firstLease(drop);
  const second = first.share();
  first.release();
  first.release();
  expect(drop).not.toHaveBeenCalled();
  second.release();
  expect(drop).toHaveBeenCalledOnce();
});
