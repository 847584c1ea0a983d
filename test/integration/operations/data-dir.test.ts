// The database knows its data directory: commands find it, and none writes to another.
import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { moveDataDir } from '../../../sync/files/move.js';
import { runSift, startServing } from '../../../tools/sandbox/command.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { expectPushed } from '../../support/compare.js';
import { testDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  FOLDED,
  filesOf,
  mirrorLarge,
  refresh,
  statusOf,
  targetOf,
  UNCHANGED,
} from '../../support/mirrors.js';
import { diagnose } from './support.js';

const COUNT = 'SELECT count(*) FROM t';
const ANOTHER = /data directory is .* is another/;

async function mirrored() {
  const db = await testDatabase();
  await mirrorLarge(db, 't');
  const other = { url: db.url, dataDir: `${db.dataDir}_other` };
  onTestFinished(() => rmSync(other.dataDir, { recursive: true, force: true }));
  return { db, other };
}

/** With SIFT_DATA_DIR as given, or unset, and a default directory that must stay unused. */
function envWith(db: Database, dataDir?: string) {
  return { ...db.env, SIFT_DATA_DIR: dataDir, XDG_DATA_HOME: `${db.dataDir}_home` };
}

const rewriteRecord = (db: Database, change: string) =>
  db.query(`SELECT sift.put('sift.data_directory', key, (${change})::text) FROM sift.data_directory`);

test('commands need no variable, and refuse another directory without writing to it', async () => {
  const { db, other } = await mirrored();
  await db.query('DELETE FROM t WHERE id = 1');
  for (const command of [['refresh'], ['add', 't'], ['serve'], ['worker'], ['init']]) {
    expect(await runSift(command, envWith(db, other.dataDir)), command.join()).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(new RegExp(`directory is ${db.dataDir} on .*\nUnset SIFT_DATA_DIR.*sift move`)),
    });
  }
  expect((await diagnose(other))['data-directory']).toMatch(/^problem: .* is another/);
  expect(await runSift(['refresh'], envWith(db))).toMatchObject({ stdout: expect.stringContaining('t: refreshed') });
  const server = await startServing(['--no-refresh'], envWith(db));
  onTestFinished(() => server.stop('SIGKILL').then(() => {}));
  expect(await expectPushed(db, COUNT)).toEqual([['1999']]);
  const status = await runSift(['status', '--json'], envWith(db));
  expect(JSON.parse(status.stdout)).toMatchObject({ dataDir: db.dataDir, mirrors: [{ rows: 1999 }] });

  await expect(moveDataDir(targetOf(other))).rejects.toThrow('`sift serve` is running');
  expect([other.dataDir, `${db.dataDir}_home`].filter(existsSync)).toEqual([]);
  await server.stop();
  await runSift(['uninstall'], envWith(db));
  expect(filesOf(db)).toEqual([]);
});

test('the same folder is accepted under any path, and a copy of it is not', async () => {
  const { db, other } = await mirrored();
  symlinkSync(db.dataDir, other.dataDir);
  expect(await runSift(['refresh'], envWith(db, `${relative('.', other.dataDir)}/`))).toMatchObject({ code: 0 });
  rmSync(other.dataDir);

  execFileSync('cp', ['-a', db.dataDir, other.dataDir]);
  await expect(refresh(other, 't')).rejects.toThrow(ANOTHER);
  rmSync(other.dataDir, { recursive: true });

  // As in a container, where the recorded path does not exist.
  renameSync(db.dataDir, other.dataDir);
  await db.query('DELETE FROM t WHERE id = 1');
  expect(await refresh(other, 't')).toEqual(FOLDED);
});

test("the same path on another machine is refused, unless the server shows that it is the server's", async () => {
  const { db } = await mirrored();
  const elsewhere = `value::jsonb || '{"host": "far", "mark": {"made": 1, "inode": "1"}}'`;
  await rewriteRecord(db, elsewhere);
  await expect(refresh(db, 't')).rejects.toThrow(`is ${db.dataDir} on far`);

  // The server may move in, as a new container does.
  await db.serve('--no-refresh');
  expect(await refresh(db, 't')).toEqual(UNCHANGED);
  await rewriteRecord(db, elsewhere);
  rmSync(db.dataDir, { recursive: true });
  expect(await refresh(db, 't')).toEqual(BUILT);
  await expectPushed(db, COUNT);
});

test('without a record, as after an upgrade, only the directory that has the files is taken', async () => {
  const { db, other } = await mirrored();
  await rewriteRecord(db, 'NULL');
  for (const dataDir of [undefined, other.dataDir]) {
    expect(await runSift(['init'], envWith(db, dataDir))).toMatchObject({ code: 0 });
  }
  await expect(refresh(other, 't')).rejects.toThrow(`their files are not in ${other.dataDir}`);
  expect(await db.query('TABLE sift.data_directory')).toEqual([]);
  expect(await refresh(db, 't')).toEqual(UNCHANGED);
  await expect(refresh(other, 't')).rejects.toThrow(ANOTHER);
});

test('without a record, move still takes the files along', async () => {
  const { db, other } = await mirrored();
  const files = filesOf(db);
  await rewriteRecord(db, 'NULL');
  rmSync(join(db.dataDir, 'sift.mark'));
  await db.sift('move', other.dataDir);
  expect([filesOf(db), filesOf(other)]).toEqual([[], files]);
  expect(await refresh(other, 't')).toEqual(UNCHANGED);
});

test("a clone is not bound to its template's directory", async () => {
  const { db, other } = await mirrored();
  const admin = await testDatabase({ init: false });
  await admin.query('SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1', [db.name]);
  await admin.query(`CREATE DATABASE ${db.name}_clone TEMPLATE ${db.name}`);
  onTestFinished(() => admin.query(`DROP DATABASE ${db.name}_clone WITH (FORCE)`).then(() => {}));
  expect(await refresh({ ...other, url: `${db.url}_clone` }, 't')).toEqual(BUILT);
  expect(await refresh(db, 't')).toEqual(UNCHANGED);
});

test('move takes the files along, within a file system or across two, and a job that stayed behind is stopped', async () => {
  const { db, other } = await mirrored();
  const files = filesOf(db);
  expect(await db.sift('move', other.dataDir)).toContain('the files have been moved');
  expect([filesOf(db), filesOf(other)]).toEqual([[], files]);
  expect(await refresh(other, 't')).toEqual(UNCHANGED);
  await expect(refresh(db, 't')).rejects.toThrow(ANOTHER);

  const far = { url: db.url, dataDir: mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'sift-')) };
  onTestFinished(() => rmSync(far.dataDir, { recursive: true }));
  expect(await moveDataDir(targetOf(far))).toMatchObject({ tookFiles: true });
  expect([filesOf(other), filesOf(far)]).toEqual([[], files]);

  symlinkSync(far.dataDir, join(other.dataDir, 'link'));
  expect(await moveDataDir({ ...targetOf(db), dataDir: join(other.dataDir, 'link') })).toMatchObject({
    tookFiles: false,
  });
  expect(await statusOf(far, 't')).toMatchObject({ rows: 2000, problem: undefined });
});

test("root does not write into another user's directory", async ({ skip }) => {
  skip(process.geteuid?.() !== 0, 'only root could');
  const { db } = await mirrored();
  chownSync(join(db.dataDir, 'mirrors'), 1, 1);
  await expect(add(db, 't')).rejects.toThrow('belongs to user 1');
});
