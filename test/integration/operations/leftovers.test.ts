// Folders whose databases are gone. lifetime.test.ts has those of physical copies.
import { cpSync, existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type * as Local from '../../../jobs/local.js';
import { collectGarbage } from '../../../sync/files/garbage.js';
import { testDatabase } from '../../support/database.js';
import { add, filesOf, mirrorLarge, targetOf } from '../../support/mirrors.js';
import { diagnose } from './support.js';

// The built module, since it forks the built child.
const { startLocalJobs }: typeof Local = await import(new URL('../../../dist/jobs/local.js', import.meta.url).href);
const WAIT = { timeout: 30_000 };

function leaveAlone(folder: string) {
  const longAgo = new Date(Date.now() - 13 * 3600_000);
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), longAgo, longAgo);
}

test("a neighbour's folder stays while it exists, and goes once it is dropped", async () => {
  const [db, neighbour] = [await testDatabase({ init: false }), await testDatabase()];
  await db.query('CREATE TABLE t AS SELECT 1 AS n');
  await db.sift('init');
  await mirrorLarge(neighbour, 't');
  await db.sift('move', neighbour.dataDir);
  const sharing = { url: db.url, dataDir: neighbour.dataDir };
  await add(sharing, 't');
  await collectGarbage(targetOf(sharing));
  const [{ manifest }] = await db.query('SELECT manifest FROM sift.manifests');
  const file = filesOf(sharing).find((name) => manifest.includes(name)) as string;
  const folder = join(sharing.dataDir, dirname(dirname(file)));

  leaveAlone(folder);
  await collectGarbage(targetOf(neighbour));
  expect((await diagnose(neighbour)).copies).toMatch(/^warning: .*another database of this cluster/);
  expect(filesOf(neighbour)).toContain(file);

  await neighbour.query(`DROP DATABASE ${db.name} WITH (FORCE)`);
  expect((await diagnose(neighbour)).copies).toMatch(/^problem: .*is gone/);
  await collectGarbage(targetOf(neighbour));
  expect(existsSync(folder)).toBe(false);
  expect(filesOf(neighbour)).toHaveLength(1);
});

test("another cluster's folder is never deleted, and fails the check once nobody looks after it", async () => {
  const db = await testDatabase();
  await mirrorLarge(db, 't');
  await db.serve('--no-refresh');
  const stranger = join(db.dataDir, 'mirrors/1-2-abcd');
  cpSync(join(db.dataDir, dirname(dirname(filesOf(db)[0] as string))), stranger, { recursive: true });
  expect(await db.trySift('status', '--check')).toMatchObject({ code: 0 });

  leaveAlone(stranger);
  await collectGarbage(targetOf(db));
  expect(await db.trySift('status', '--check')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`rm -r ${stranger}`),
  });
  rmSync(stranger, { recursive: true });
  expect((await diagnose(db)).copies).toBeUndefined();
});

test.for(['DATABASE', 'EXTENSION'])('running jobs delete their own files after DROP %s', async (what) => {
  const [db, admin] = [await testDatabase(), await testDatabase({ init: false })];
  await mirrorLarge(db, 't');
  const jobs = startLocalJobs(targetOf(db), { intervalMs: 200, pollMs: 50 });
  onTestFinished(jobs.stop);
  await expect.poll(() => readdirSync(db.dataDir, { recursive: true }).join(), WAIT).toContain('owner.json');
  expect(filesOf(db)).toHaveLength(1);
  await (what === 'DATABASE'
    ? admin.query(`DROP DATABASE ${db.name} WITH (FORCE)`)
    : db.query('DROP EXTENSION sift_fdw CASCADE'));
  await expect.poll(() => filesOf(db), WAIT).toEqual([]);
});
