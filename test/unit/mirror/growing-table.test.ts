import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { duck } from '../../../kernels/sql.js';
import type { Engine } from '../../../mirror/engine.js';
import { GrowingTable } from '../../../mirror/growing-table.js';

// Vitest fails a run that leaves a rejection unhandled, as Node would end the server.
test('a catalog that fails before the connection is open fails only the table', async () => {
  const [release, closeSync, retire] = [vi.fn(), vi.fn(), vi.fn()];
  const engine = {
    leaseMemory: () => ({ name: 'm0', catalog: Promise.reject(new Error('no catalog')), release }),
    connect: () => setImmediate({ closeSync }),
  } as unknown as Engine;
  const table = new GrowingTable(engine, { key: 'k', columns: () => duck`SELECT 1`, newIndex: () => ({}) }, retire);
  await expect(table.complete).rejects.toThrow('no catalog');
  table.lease.release();
  await vi.waitFor(() => expect([release, closeSync, retire].map(({ mock }) => mock.calls.length)).toEqual([1, 1, 1]));
});
