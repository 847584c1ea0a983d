// The database's record of its data directory. A refresh into any other would publish files that the server cannot see.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { databaseFolder, MIRRORS, ofOneLineage } from '../../mirror/layout.js';
import { describePlace, isSamePlace, markPlace, placeAt } from '../../mirror/place.js';
import { type Place, place } from '../../protocol/calls.js';
import { lockMirror, unlockMirror } from '../database/locks.js';
import { ping } from '../database/ping.js';
import { databaseIdentity, isStandby, type Session } from '../database/session.js';
import { Refusal } from '../refusal.js';

/** The record's key in its store, and that of its lock. No table has this oid. */
const KEY = 0;
/** On a network file system, root's files often belong to this user. */
const NOBODY = 65534;

/** A clone or a physical copy inherits the record, so it names the database that wrote it. */
const record = place.extend({ database: z.string() });
type RecordedPlace = z.infer<typeof record>;

/** The server has the last word: it may start in a directory that a command would be refused. */
export type Claimant = 'server' | 'command';

/** Absent until a directory is first used, and in an extension of version 0.1.0. */
export async function recordedPlace(session: Session): Promise<RecordedPlace | undefined> {
  if (!(await session.value(z.boolean(), "SELECT to_regclass('sift.data_directory') IS NOT NULL"))) return undefined;
  return session.value(record.optional(), 'SELECT value::json FROM sift.data_directory WHERE key = $1', KEY);
}

/** Absent if no server answers this database. */
export async function servedPlace(session: Session): Promise<Place | undefined> {
  const reply = await ping(session.client);
  return reply.reply === 'pong' ? reply.place : undefined;
}

export async function recordPlace(session: Session, where: Place): Promise<void> {
  const value: RecordedPlace = { ...where, database: await databaseIdentity(session) };
  await session.run("SELECT sift.put('sift.data_directory', $1, $2)", KEY, JSON.stringify(value));
}

/** Nobody else decides on the directory while `change` runs. */
export async function withRecordLocked<T>(session: Session, change: () => Promise<T>): Promise<T> {
  await lockMirror(session, KEY);
  return change().finally(() => unlockMirror(session, KEY));
}

function isSamePath(a: string, b: string): boolean {
  return a === b || (existsSync(a) && existsSync(b) && realpathSync(a) === realpathSync(b));
}

function elsewhere(right: Place, wrong: Place): Refusal {
  const remedy =
    right.host === wrong.host
      ? 'Unset SIFT_DATA_DIR'
      : 'Run this there, or set SIFT_DATA_DIR to a mount of that folder';
  return new Refusal(
    `this database's data directory is ${describePlace(right)}, and ${describePlace(wrong)} is another`,
    `${remedy}. To change it, stop \`sift serve\` and run \`sift move ${wrong.path}\`.`,
  );
}

/** Without a record, as after an upgrade from 0.1.0, the manifests tell: their files are in the right directory. */
async function requireFiles(session: Session, dataDir: string, database: string): Promise<void> {
  const named = await session.column(
    z.string(),
    `SELECT DISTINCT folder FROM sift.manifests, substring(manifest FROM '"(mirrors/[^/"]+)/') AS folder
     WHERE folder IS NOT NULL`,
  );
  const folders = named.filter((folder) => ofOneLineage(folder, databaseFolder(database)));
  if (folders.length === 0 || folders.some((folder) => existsSync(join(dataDir, folder)))) return;
  throw new Refusal(
    `this database has mirrors, and their files are not in ${dataDir}`,
    `Set SIFT_DATA_DIR as for \`sift serve\`. If the files are lost, run \`sift move ${dataDir}\`.`,
  );
}

async function isRecorded(session: Session, dataDir: string): Promise<boolean> {
  const recorded = await recordedPlace(session);
  return recorded?.database === (await databaseIdentity(session)) && isSamePlace(recorded, placeAt(dataDir));
}

/** Throws a Refusal unless the directory is this database's, or may become so. Changes nothing. */
export async function requireDataDir(session: Session, dataDir: string, by: Claimant = 'command'): Promise<void> {
  if (await isRecorded(session, dataDir)) return;
  // First, since the server renews a mark that was deleted.
  const served = await servedPlace(session);
  const here = placeAt(dataDir);
  if (served) {
    if (isSamePlace(served, here)) return;
    throw elsewhere(served, here);
  }

  const [recorded, database] = [await recordedPlace(session), await databaseIdentity(session)];
  // After a restore or a failover, the server may be on a machine that has never seen the files.
  if (by === 'server' && recorded?.database !== database) return;
  if (!recorded || !ofOneLineage(recorded.database, database)) return requireFiles(session, dataDir, database);
  if (isSamePlace(recorded, here)) return;
  // The directory has not been made yet, or has been deleted or replaced since.
  const isSuccessor = !recorded.mark || recorded.host === here.host || by === 'server';
  if (!(isSuccessor && isSamePath(recorded.path, dataDir))) throw elsewhere(recorded, here);
}

/** Root can write anywhere, but the server could not read what it wrote. Other users are stopped by the folder's mode. */
export function requireOwner(dataDir: string): void {
  if (process.geteuid?.() !== 0) return;
  const owner = statSync(join(dataDir, MIRRORS), { throwIfNoEntry: false })?.uid ?? 0;
  if (owner === 0 || owner === NOBODY) return;
  throw new Refusal(
    `${dataDir} belongs to user ${owner}, who could not read the files that root writes`,
    `Run this as that user: sudo -u '#${owner}' sift …`,
  );
}

/** Comes before any file is written. Like `requireDataDir`, and records the directory if it is new. */
export async function claimDataDir(session: Session, dataDir: string, by: Claimant = 'command'): Promise<void> {
  // A standby writes no mirror. Its jobs come here again once it is promoted.
  if (await isStandby(session)) return;
  requireOwner(dataDir);
  // The server always records its own path and host, which are what commands are pointed to.
  if (by === 'command' && (await isRecorded(session, dataDir))) return;
  await withRecordLocked(session, async () => {
    await requireDataDir(session, dataDir, by);
    const served = by === 'command' ? await servedPlace(session) : undefined;
    await recordPlace(session, served ?? markPlace(dataDir));
  });
}

/**
 * For `sift init`, which may run as another user or on another machine than the server, and so makes no file. Where
 * there are mirrors that it cannot find, it leaves the choice to the server.
 */
export function proposeDataDir(session: Session, dataDir: string): Promise<void> {
  return withRecordLocked(session, async () => {
    const [recorded, database] = [await recordedPlace(session), await databaseIdentity(session)];
    if (recorded?.database === database) {
      if (recorded.path !== dataDir) await requireDataDir(session, dataDir);
      return;
    }
    const isCopy = recorded !== undefined && ofOneLineage(recorded.database, database);
    const fits = await requireDataDir(session, dataDir, isCopy ? 'server' : 'command').then(
      () => true,
      () => false,
    );
    if (fits) await recordPlace(session, { path: dataDir, host: hostname() });
  });
}
