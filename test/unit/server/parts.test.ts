// The server's parts, in this process.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { openEngine } from '../../../mirror/engine.js';
import { Admission } from '../../../server/run/admission.js';
import { Workspaces } from '../../../server/run/workspaces.js';

test('places are given in order of arrival, and not to those who left', async () => {
  const admission = new Admission(1, 60_000);
  const [stays, leaves] = [new AbortController(), new AbortController()];
  const order: string[] = [];
  const run = async (name: string, { signal }: AbortController) => {
    await admission.enter(signal, 1000);
    order.push(name);
    admission.leave(1000);
  };
  await admission.enter(stays.signal, 1000);
  const runs = [run('first', stays), run('gone', leaves), run('second', stays)];
  leaves.abort();
  admission.leave(1000);
  await Promise.allSettled([...runs, run('third', stays)]);
  expect(order).toEqual(['first', 'second', 'third']);
});

test('a short run waits for no long one, and a shorter one passes a longer in the queue', async () => {
  const admission = new Admission(1, 60_000);
  const { signal } = new AbortController();
  const order: number[] = [];
  const run = (expectedMs: number) => admission.enter(signal, expectedMs).then(() => order.push(expectedMs));
  await run(9000);
  const queued = [run(8000), run(700)];
  await run(5);
  for (const expectedMs of [5, 9000, 700]) admission.leave(expectedMs);
  await Promise.all(queued);
  expect(order).toEqual([9000, 5, 700, 8000]);
});

test('an instance is replaced after a fatal error, and kept after any other', async () => {
  const dataDir = mkdtempSync(join(tmpdir(), 'sift-'));
  const open = () => openEngine(dataDir);
  const first = await open();
  const workspaces = new Workspaces(first, open, pino({ level: 'silent' }));
  onTestFinished(() => workspaces.close().finally(() => rmSync(dataDir, { recursive: true })));
  const run = (sql: string) => workspaces.use(async ({ connection }) => void (await connection.run(sql)));
  const name = first.freshName('k');

  await expect(run("SELECT 'x'::INT")).rejects.toThrow(/Conversion/);
  await run('SELECT 1');
  expect(await first.isAlive()).toBe(true);
  expect(workspaces.engine).toBe(first);

  const fatal =
    'SET debug_force_commit_failure = true; SET debug_force_commit_revert_failure = true; CREATE TABLE t AS SELECT 1';
  await expect(run(fatal)).rejects.toThrow();
  await expect.poll(() => workspaces.engine !== first, { timeout: 10_000 }).toBe(true);
  await run('CREATE TABLE t AS SELECT 1');
  // Statements and results are cached under these names.
  expect(workspaces.engine.freshName('k')).not.toBe(name);
});
