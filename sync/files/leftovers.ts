// Finds the folders in the data directory that belong to other databases, or to other physical copies of this one. Only
// the jobs of a folder's own database purge deleted rows from it. Once that database is gone, those rows would stay for
// good, so the folder is deleted here, or reported by `sift doctor` where there is doubt.
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { ConnectError } from '../../connect/connect.js';
import { areCopiesOfOneDatabase, databaseFolder, MIRRORS, namesIn, OWNER } from '../../mirror/layout.js';
import { databaseIdentity, extensionVersion, SyncSession, type SyncTarget } from '../database/session.js';

const NO_SUCH_DATABASE = '3D000';
const FOLDER_NAME = /^(?<system>\d+)-(?<oid>\d+)-(?<copy>[0-9a-f]+)$/;

/**
 * The contents of a folder's owner.json. `site` comes from `siteOf`, and `since` is when the database first wrote the
 * file. The file's modification time is when it last did.
 */
const owner = z.object({ site: z.string().nullable(), since: z.number() });
type Owner = z.infer<typeof owner>;

export interface Leftover {
  readonly path: string;
  /**
   * Whose folder it is: a physical `copy` of this database, a `neighbour` that exists in this cluster, or an `unknown`
   * database.
   */
  readonly of: 'copy' | 'neighbour' | 'unknown';
  /** Whether its owner is gone for certain. */
  readonly isDead: boolean;
  /** Whether this database's manifests name files in it, as a promoted standby's do until its first refresh. */
  readonly isInUse: boolean;
  /** Whether it has any mirror's files, and not just a run history. */
  readonly hasRows: boolean;
  /** When a job or a command of its own database last wrote there. */
  readonly lastActiveAt: number;
}

/**
 * A hash of where PostgreSQL runs: the machine since its last boot, the address and the directory. Only one cluster can
 * run there, so a folder whose owner recorded the same site belongs to a cluster that has been replaced. Null if the
 * machine's boot id cannot be read.
 */
function siteOf(session: SyncSession): Promise<string | null> {
  const sql = `SELECT encode(sha256(textsend(
      pg_read_file('/proc/sys/kernel/random/boot_id') || pg_read_file('/proc/sys/kernel/hostname')
      || concat_ws(' ', inet_server_addr(), current_setting('port'), current_setting('data_directory')))), 'hex')`;
  return session.value(z.string(), sql).catch(() => null);
}

function readOwner(path: string): Owner | undefined {
  try {
    return owner.parse(JSON.parse(readFileSync(join(path, OWNER), 'utf8')));
  } catch {
    return undefined;
  }
}

/**
 * When this database first wrote owner.json into its folder, as it does anew after a failover. Now, if it has not yet.
 */
export async function ownedSince(session: SyncSession, dataDir: string): Promise<number> {
  return readOwner(join(dataDir, databaseFolder(await databaseIdentity(session))))?.since ?? Date.now();
}

/** Rewrites owner.json, which shows the other databases in the data directory that this one is still alive. */
export async function noteOwner(session: SyncSession, dataDir: string): Promise<void> {
  const path = join(dataDir, databaseFolder(await databaseIdentity(session)));
  const noted: Owner = { site: await siteOf(session), since: readOwner(path)?.since ?? Date.now() };
  try {
    writeFileSync(join(path, OWNER), JSON.stringify(noted));
  } catch {
    // There is no folder yet, or the disk is full, which must not stop the collection that frees it.
  }
}

function mirrorsIn(path: string): string[] {
  return namesIn(path).filter((name) => /^\d+$/.test(name));
}

function lastActivity(path: string): number {
  const timeOf = (name: string): number => statSync(join(path, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return [OWNER, ...mirrorsIn(path)].reduce((latest, name) => Math.max(latest, timeOf(name)), 0);
}

async function isNamed(session: SyncSession, folder: string): Promise<boolean> {
  if ((await extensionVersion(session)) === undefined) return false;
  const sql = 'SELECT EXISTS (SELECT FROM sift.manifests WHERE strpos(manifest, $1) > 0)';
  return session.value(z.boolean(), sql, `${folder}/`);
}

/** Every database's folder in the data directory, except that of the session's own database. */
export async function listLeftovers(session: SyncSession, dataDir: string): Promise<Leftover[]> {
  const own = await databaseIdentity(session);
  // The folders are listed before the databases, so that a database that is created in between is not taken for a
  // dropped one.
  const names = namesIn(join(dataDir, MIRRORS)).filter((name) => name !== own && FOLDER_NAME.test(name));
  if (names.length === 0) return [];
  const databases = new Set(await session.column(z.string(), 'SELECT oid::text FROM pg_database'));
  const [here, site] = [FOLDER_NAME.exec(own)?.groups ?? {}, await siteOf(session)];

  const leftovers: Leftover[] = [];
  for (const name of names) {
    const { system, oid = '', copy } = FOLDER_NAME.exec(name)?.groups ?? {};
    const path = join(dataDir, databaseFolder(name));
    const isNeighbour = system === here.system && databases.has(oid);
    const of = areCopiesOfOneDatabase(name, own) ? 'copy' : isNeighbour ? 'neighbour' : 'unknown';
    const wasDropped = system === here.system && copy === here.copy && !databases.has(oid);
    // A neighbour's former folder does not count as dead, since it may still have to adopt files from there. It then
    // removes that folder itself.
    const wasReplaced = of !== 'neighbour' && site !== null && readOwner(path)?.site === site;
    leftovers.push({
      path,
      of,
      isDead: wasDropped || wasReplaced,
      isInUse: of === 'copy' && (await isNamed(session, databaseFolder(name))),
      hasRows: mirrorsIn(path).length > 0,
      lastActiveAt: lastActivity(path),
    });
  }
  return leftovers;
}

/** Deletes the folders whose owners are gone for certain. */
export async function removeDeadFolders(session: SyncSession, dataDir: string): Promise<void> {
  for (const { path, isDead, isInUse } of await listLeftovers(session, dataDir)) {
    if (isDead && !isInUse) rmSync(path, { recursive: true, force: true });
  }
}

/**
 * Deletes the files that nobody owns when the jobs cannot run, because their database has been dropped, has lost the
 * extension, or is now a standby.
 */
export async function removeOrphans(target: SyncTarget, signal?: AbortSignal): Promise<void> {
  const remove = async (session: SyncSession): Promise<void> => {
    const own = join(target.dataDir, databaseFolder(await databaseIdentity(session)));
    // The mirrors are listed before the check, so that none is deleted that belongs to an extension created in between.
    const mirrors = mirrorsIn(own);
    if ((await extensionVersion(session)) === undefined) {
      for (const mirror of mirrors) rmSync(join(own, mirror), { recursive: true, force: true });
    }
    await removeDeadFolders(session, target.dataDir);
  };
  try {
    await SyncSession.with(target, remove, signal);
  } catch (error) {
    if (!(error instanceof ConnectError && error.code === NO_SUCH_DATABASE)) throw error;
    await SyncSession.with({ ...target, database: { ...target.database, database: 'postgres' } }, remove, signal);
  }
}
