import { expect, test } from 'vitest';
import { testDatabase } from '../../support/database.js';
import { soak } from './soak.js';
import { trend } from './usage.js';

test('a short soak', { timeout: 120_000 }, async () => {
  // On a busy machine, rebuilds and the shim's back-off take much of so short a run.
  const { counts, figures, failures } = await soak(await testDatabase(), { seconds: 20, seed: 1, minPushed: 0.2 });
  expect(failures, figures.join('\n')).toEqual([]);
  expect(Math.min(counts.writes, counts.migrations, counts.serverKills + counts.refresherKills)).toBeGreaterThan(0);
});

test('steady growth is not level, and growth that ends is', () => {
  const growing = Array.from({ length: 100 }, (_, second) => 200 + 2 * second);
  expect(trend(growing, 5).level).toBe(false);
  expect(
    trend(
      growing.map((bytes) => Math.min(bytes, 300)),
      5,
    ).level,
  ).toBe(true);
});
