// Gives a database another data directory, and takes its files along.
import { accessSync, constants, existsSync } from 'node:fs';
import { cp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describeDataDir, identifyDataDir, isSameDataDir, markDataDir } from '../../mirror/data-dir-identity.js';
import { databaseFolder, MIRRORS, makePrivateFolder } from '../../mirror/layout.js';
import type { DataDirIdentity } from '../../protocol/calls.js';
import { lockMirror } from '../database/locks.js';
import { readMirrors } from '../database/mirrors.js';
import {
  databaseIdentity,
  requirePrimary,
  type SyncSession,
  type SyncTarget,
  withExtension,
} from '../database/session.js';
import { Refusal } from '../refusal.js';
import { dataDirOfServer, recordDataDir, recordedDataDir, requireOwner, withRecordLocked } from './data-dir.js';
import { listLeftovers } from './leftovers.js';

export interface MoveResult {
  /** Absent if the database had no directory, or had this one. */
  readonly from?: DataDirIdentity;
  /** False if the former directory has no files of this database within reach. */
  readonly tookFiles: boolean;
  /** The folders of other physical copies of this database that stay in the former directory. */
  readonly copies: readonly string[];
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** `commit` is called once the files are in the new place. If a copy fails before that, the old ones are still whole. */
async function moveFolder(from: string, to: string, commit: () => Promise<void>): Promise<void> {
  const existed = existsSync(to);
  const renamed = await rename(from, to).then(
    () => true,
    () => false,
  );
  if (renamed) return commit();
  // The rename failed because the target is on another file system, or exists already. Copy instead.
  await cp(from, to, { recursive: true, preserveTimestamps: true }).catch(async (error: unknown) => {
    if (!existed) await rm(to, { recursive: true, force: true });
    throw error;
  });
  await commit();
  await rm(from, { recursive: true, force: true });
}

/**
 * Moves to the target's data directory. Waits for the refreshes that are under way. Without a record, as after an
 * upgrade from 0.1.0, the files are looked for in `presumedDir`.
 */
export function moveDataDir(target: SyncTarget, signal?: AbortSignal, presumedDir?: string): Promise<MoveResult> {
  const { dataDir } = target;
  const move = async (session: SyncSession): Promise<MoveResult> => {
    await requirePrimary(session);
    requireOwner(dataDir);
    const served = await dataDirOfServer(session);
    if (served && !isSameDataDir(served, identifyDataDir(dataDir))) {
      throw new Refusal(`\`sift serve\` is running in ${describeDataDir(served)}`, 'Stop it, and its workers, first.');
    }
    // A refresh takes its mirror's lock before the record's. Taking them in the same order avoids a deadlock.
    const mirrors = (await readMirrors(session)).map(({ oid }) => oid).sort((a, b) => a - b);
    for (const mirror of mirrors) await lockMirror(session, mirror, signal);
    return withRecordLocked(session, async () => {
      const folder = databaseFolder(await databaseIdentity(session));
      const presumed = presumedDir && existsSync(join(presumedDir, folder)) ? identifyDataDir(presumedDir) : undefined;
      const from = (await recordedDataDir(session)) ?? presumed;
      const isInReach = from !== undefined && isWritable(join(from.path, folder));
      if (isInReach) requireOwner(from.path);
      const to = markDataDir(dataDir);
      const commit = (): Promise<void> => recordDataDir(session, to);
      if (!from || isSameDataDir(isInReach ? identifyDataDir(from.path) : from, to)) {
        await commit();
        return { tookFiles: false, copies: [] };
      }
      makePrivateFolder(join(dataDir, MIRRORS));
      await (isInReach ? moveFolder(join(from.path, folder), join(dataDir, folder), commit) : commit());
      const left = isInReach ? await listLeftovers(session, from.path) : [];
      return { from, tookFiles: isInReach, copies: left.filter(({ of }) => of === 'copy').map(({ path }) => path) };
    });
  };
  return withExtension(target, move, signal);
}
