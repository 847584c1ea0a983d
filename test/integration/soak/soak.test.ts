import { expect, test } from 'vitest';
import { testDatabase } from '../../support/database.js';
import { soak } from './soak.js';

test('a short soak', { timeout: 120_000 }, async () => {
  // On a busy machine, rebuilds and the shim's back-off take much of so short a run.
  const { counts, figures, failures } = await soak(await testDatabase(), { seconds: 20, seed: 1, minPushed: 0.2 });
  expect(failures, figures.join('\n')).toEqual([]);
  expect(Math.min(counts.writes, counts.migrations, counts.serverKills + counts.refresherKills)).toBeGreaterThan(0);
});
