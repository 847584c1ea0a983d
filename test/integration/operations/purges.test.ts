// --purge-within where no jobs run: `sift refresh` keeps it, and `sift doctor` tells when it is broken.
import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { refreshManually } from '../../../jobs/manual-refresh.js';
import { holdsDeleted } from '../../../mirror/manifest.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { testDatabase } from '../../support/database.js';
import { FOLDED, filesOf, manifestOf, mirrorLarge, refresh, targetOf } from '../../support/mirrors.js';
import { diagnose } from './support.js';

const HOURS_25 = 25 * 3600_000;

test('a deleted row that is overdue is a problem, until a refresh by hand purges it', async () => {
  const db = await testDatabase();
  await mirrorLarge(db, 't');
  await db.query('DELETE FROM t WHERE id = 1');
  expect((await diagnose(db)).purges).toBeUndefined();
  const longAgo = new Date(Date.now() - HOURS_25);
  for (const file of filesOf(db)) utimesSync(join(db.dataDir, file), longAgo, longAgo);
  const overdue = /^problem: the files of public.t hold deleted rows.* => Run `sift compact --purge public.t`/;
  expect((await diagnose(db)).purges).toMatch(overdue);
  await refresh(db, 't');
  expect((await diagnose(db)).purges).toMatch(overdue);

  expect(await db.sift('refresh')).toContain('t: rebuilt');
  expect(holdsDeleted(await manifestOf(db, 't'))).toBe(false);
  await db.query('DELETE FROM t WHERE id = 2');
  expect(await refreshManually(targetOf(db), await resolveTable(targetOf(db), 't'))).toEqual(FOLDED);
  expect((await diagnose(db)).purges).toBeUndefined();
});

test('so are old files that a transaction keeps', async () => {
  const db = await testDatabase();
  await mirrorLarge(db, 't');
  await (await db.connect()).query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
  await db.query('DELETE FROM t WHERE id = 1');
  await refresh(db, 't', { compact: true });
  expect((await diagnose(db)).purges).toBeUndefined();
  vi.setSystemTime(Date.now() + HOURS_25);
  onTestFinished(() => void vi.useRealTimers());
  expect((await diagnose(db)).purges).toMatch(/^problem: old files of public.t.* => End the transactions/);
});
