import { expect, test, vi } from 'vitest';
import { Decline } from '../../../kernels/decline.js';
import { DeclineBackoff } from '../../../server/run/deadline.js';
import type { Fragment } from '../../../translate/fragment.js';

test('a shape that was given up twice is not tried again at that cost', async () => {
  const backoff = new DeclineBackoff();
  const fragment = { shape: { statement: 'SELECT ?', above: [] } } as unknown as Fragment;
  const work = vi.fn(() => Promise.reject(new Decline('slower', 'too slow')));
  for (const cost of [1000, 1010, 1020, 1030, 50_000]) {
    await expect(backoff.unlessBackingOff(fragment, cost, work)).rejects.toThrow('too slow');
  }
  expect(work).toHaveBeenCalledTimes(3);
});
