// The database records where its data directory is, and every process checks that before it writes. A refresh into any
// other directory would publish files that the server cannot see.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { describeDataDir, identifyDataDir, isSameDataDir, markDataDir } from '../../mirror/data-dir-identity.js';
import { areCopiesOfOneDatabase, databaseFolder, MIRRORS } from '../../mirror/layout.js';
import { type DataDirIdentity, dataDirIdentity } from '../../protocol/calls.js';
import { lockMirror, unlockMirror } from '../database/locks.js';
import { ping } from '../database/ping.js';
import { databaseIdentity, isStandby, type SyncSession } from '../database/session.js';
import { Refusal } from '../refusal.js';

/** The record's key in `sift.data_directory`, and the key of its advisory lock. No table has this oid. */
const KEY = 0;
/** On a network file system, root's files often belong to this user. */
const NOBODY = 65534;

/** A clone or a physical copy inherits the record, so it names the database that wrote it. */
const record = dataDirIdentity.extend({ database: z.string() });
type RecordedDataDir = z.infer<typeof record>;

/**
 * Who wants to use a directory. After a restore or a failover, the server may start in one that a command is refused.
 */
export type CallerKind = 'server' | 'command';

/** Absent until a directory is first used, and in an extension of version 0.1.0. */
export async function recordedDataDir(session: SyncSession): Promise<RecordedDataDir | undefined> {
  if (!(await session.value(z.boolean(), "SELECT to_regclass('sift.data_directory') IS NOT NULL"))) return undefined;
  return session.value(record.optional(), 'SELECT value::json FROM sift.data_directory WHERE key = $1', KEY);
}

/** The data directory of the running server. Undefined if no server answers this database. */
export async function dataDirOfServer(session: SyncSession): Promise<DataDirIdentity | undefined> {
  const reply = await ping(session.client);
  return reply.reply === 'pong' ? reply.place : undefined;
}

export async function recordDataDir(session: SyncSession, where: DataDirIdentity): Promise<void> {
  const value: RecordedDataDir = { ...where, database: await databaseIdentity(session) };
  await session.run("SELECT sift.put('sift.data_directory', $1, $2)", KEY, JSON.stringify(value));
}

/** Runs `change` while no other process can check and record a directory. */
export async function withRecordLocked<T>(session: SyncSession, change: () => Promise<T>): Promise<T> {
  await lockMirror(session, KEY);
  return change().finally(() => unlockMirror(session, KEY));
}

function isSamePath(a: string, b: string): boolean {
  return a === b || (existsSync(a) && existsSync(b) && realpathSync(a) === realpathSync(b));
}

function wrongDirectory(right: DataDirIdentity, wrong: DataDirIdentity): Refusal {
  const remedy =
    right.host === wrong.host
      ? 'Unset SIFT_DATA_DIR'
      : 'Run this there, or set SIFT_DATA_DIR to a mount of that folder';
  return new Refusal(
    `this database's data directory is ${describeDataDir(right)}, and ${describeDataDir(wrong)} is another`,
    `${remedy}. To change it, stop \`sift serve\` and run \`sift move ${wrong.path}\`.`,
  );
}

/**
 * The check for a database that has no record, as after an upgrade from 0.1.0. If it has or had manifests, the
 * directory must hold the folder that they name. The upgrade leaves that under the key 1.
 */
async function requireFiles(session: SyncSession, dataDir: string, database: string): Promise<void> {
  const named = await session.column(
    z.string(),
    `SELECT DISTINCT folder FROM sift.manifests, substring(manifest FROM '"(mirrors/[^/"]+)/') AS folder
     WHERE folder IS NOT NULL
     UNION SELECT value FROM sift.data_directory WHERE key = 1`,
  );
  const folders = named.filter((folder) => areCopiesOfOneDatabase(folder, databaseFolder(database)));
  if (folders.length === 0 || folders.some((folder) => existsSync(join(dataDir, folder)))) return;
  throw new Refusal(
    `this database has mirrors, and their files are not in ${dataDir}`,
    `Set SIFT_DATA_DIR as for \`sift serve\`. If the files are lost, run \`sift move ${dataDir}\`.`,
  );
}

async function isRecorded(session: SyncSession, dataDir: string): Promise<boolean> {
  const recorded = await recordedDataDir(session);
  return recorded?.database === (await databaseIdentity(session)) && isSameDataDir(recorded, identifyDataDir(dataDir));
}

/** Throws a Refusal unless the directory is this database's, or may become so. Changes nothing. */
export async function requireDataDir(session: SyncSession, dataDir: string, by: CallerKind = 'command'): Promise<void> {
  if (await isRecorded(session, dataDir)) return;
  // The server is asked before the directory's mark is read, because a ping makes it write the mark again if that was
  // deleted.
  const served = await dataDirOfServer(session);
  const here = identifyDataDir(dataDir);
  if (served) {
    if (isSameDataDir(served, here)) return;
    throw wrongDirectory(served, here);
  }

  const [recorded, database] = [await recordedDataDir(session), await databaseIdentity(session)];
  // After a restore or a failover, the server may be on a machine that has never seen the files.
  if (by === 'server' && recorded?.database !== database) return;
  if (!recorded || !areCopiesOfOneDatabase(recorded.database, database))
    return requireFiles(session, dataDir, database);
  if (isSameDataDir(recorded, here)) return;
  // The mark differs. That is fine under the recorded path, where it means that the directory has not been made yet, or
  // has been deleted or replaced. On another host the same path is another directory, which only the server may choose.
  const isSuccessor = !recorded.mark || recorded.host === here.host || by === 'server';
  if (!(isSuccessor && isSamePath(recorded.path, dataDir))) throw wrongDirectory(recorded, here);
}

/**
 * Refuses root in a directory that belongs to another user, who could not read what root writes. Users other than root
 * are stopped by the folder's mode.
 */
export function requireOwner(dataDir: string): void {
  if (process.geteuid?.() !== 0) return;
  const owner = statSync(join(dataDir, MIRRORS), { throwIfNoEntry: false })?.uid ?? 0;
  if (owner === 0 || owner === NOBODY) return;
  throw new Refusal(
    `${dataDir} belongs to user ${owner}, who could not read the files that root writes`,
    `Run this as that user: sudo -u '#${owner}' sift …`,
  );
}

/** Like `requireDataDir`, and records the directory if it is new. Call it before writing any file. */
export async function claimDataDir(session: SyncSession, dataDir: string, by: CallerKind = 'command'): Promise<void> {
  // A standby writes no mirror. Its jobs come here again once it is promoted.
  if (await isStandby(session)) return;
  requireOwner(dataDir);
  // The server renews the record at each start, so that it has the path and host under which the server sees the
  // directory.
  if (by === 'command' && (await isRecorded(session, dataDir))) return;
  await withRecordLocked(session, async () => {
    await requireDataDir(session, dataDir, by);
    const served = by === 'command' ? await dataDirOfServer(session) : undefined;
    await recordDataDir(session, served ?? markDataDir(dataDir));
  });
}

/**
 * Records the directory that `sift init` was given. That command may run as another user or on another machine than the
 * server, so this makes no file. If the database has mirrors whose files are not there, it records nothing, and the
 * server decides when it starts.
 */
export function proposeDataDir(session: SyncSession, dataDir: string): Promise<void> {
  return withRecordLocked(session, async () => {
    const [recorded, database] = [await recordedDataDir(session), await databaseIdentity(session)];
    if (recorded?.database === database) {
      if (recorded.path !== dataDir) await requireDataDir(session, dataDir);
      return;
    }
    const isCopy = recorded !== undefined && areCopiesOfOneDatabase(recorded.database, database);
    const fits = await requireDataDir(session, dataDir, isCopy ? 'server' : 'command').then(
      () => true,
      () => false,
    );
    if (fits) await recordDataDir(session, { path: dataDir, host: hostname() });
  });
}
