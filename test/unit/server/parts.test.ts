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
    await admission.enter(signal);
    order.push(name);
    admission.leave();
  };
  await admission.enter(stays.signal);
  const runs = [run('first', stays), run('gone', leaves), run('second', stays)];
  leaves.abort();
  admission.leave();
  await Promise.allSettled([...runs, run('third', stays)]);
  expect(order).toEqual(['first', 'second', 'third']);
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
