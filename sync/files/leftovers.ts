// The folders in the data directory that belong to other databases, or to other physical copies of this one. Only a
// folder's owner takes deleted rows out of it. So once the owner is gone, they stay for good unless somebody else acts.
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { ConnectError } from '../../connect/connect.js';
import { databaseFolder, MIRRORS, namesIn, OWNER, ofOneLineage } from '../../mirror/layout.js';
import { databaseIdentity, extensionVersion, Session, type SyncTarget } from '../database/session.js';

const NO_SUCH_DATABASE = '3D000';
const FOLDER_NAME = /^(?<system>\d+)-(?<oid>\d+)-(?<copy>[0-9a-f]+)$/;

/** `since` is when the owner first wrote the file. The file's own time is when it last did. */
const owner = z.object({ site: z.string().nullable(), since: z.number() });
type Owner = z.infer<typeof owner>;

export interface Leftover {
  readonly path: string;
  /** A physical `copy` of this database, a `neighbour` that exists in this cluster, or a database that is `unknown`. */
  readonly of: 'copy' | 'neighbour' | 'unknown';
  /** Whether its owner is gone for certain. */
  readonly isDead: boolean;
  /** Whether this database's manifests name files in it, as a promoted standby's do until its first refresh. */
  readonly isInUse: boolean;
  /** Whether it has any mirror's files, and not just a run history. */
  readonly hasRows: boolean;
  /** When its owner last worked in it. */
  readonly tendedAt: number;
}

/**
 * Names the spot where PostgreSQL runs: a directory and an address on a machine, until that is next booted. Only one
 * cluster can run there, so whichever did before has been replaced. Null where the machine does not tell.
 */
function siteOf(session: Session): Promise<string | null> {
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

/** When this database began to look after its folder. */
export async function ownedSince(session: Session, dataDir: string): Promise<number> {
  return readOwner(join(dataDir, databaseFolder(await databaseIdentity(session))))?.since ?? Date.now();
}

/** Shows those who share the data directory that this database still looks after its folder. */
export async function noteOwner(session: Session, dataDir: string): Promise<void> {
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

function lastTended(path: string): number {
  const timeOf = (name: string): number => statSync(join(path, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return [OWNER, ...mirrorsIn(path)].reduce((latest, name) => Math.max(latest, timeOf(name)), 0);
}

async function isNamed(session: Session, folder: string): Promise<boolean> {
  if ((await extensionVersion(session)) === undefined) return false;
  const sql = 'SELECT EXISTS (SELECT FROM sift.manifests WHERE strpos(manifest, $1) > 0)';
  return session.value(z.boolean(), sql, `${folder}/`);
}

/** Every database's folder but that of the session's own. */
export async function listLeftovers(session: Session, dataDir: string): Promise<Leftover[]> {
  const own = await databaseIdentity(session);
  // Before the databases are read, so that one which is made meanwhile is not taken for dropped.
  const names = namesIn(join(dataDir, MIRRORS)).filter((name) => name !== own && FOLDER_NAME.test(name));
  if (names.length === 0) return [];
  const databases = new Set(await session.column(z.string(), 'SELECT oid::text FROM pg_database'));
  const [here, site] = [FOLDER_NAME.exec(own)?.groups ?? {}, await siteOf(session)];

  const leftovers: Leftover[] = [];
  for (const name of names) {
    const { system, oid = '', copy } = FOLDER_NAME.exec(name)?.groups ?? {};
    const path = join(dataDir, databaseFolder(name));
    const isNeighbour = system === here.system && databases.has(oid);
    const of = ofOneLineage(name, own) ? 'copy' : isNeighbour ? 'neighbour' : 'unknown';
    const wasDropped = system === here.system && copy === here.copy && !databases.has(oid);
    // A neighbour may still have to take files over from its former folder, and then removes that itself.
    const wasReplaced = of !== 'neighbour' && site !== null && readOwner(path)?.site === site;
    leftovers.push({
      path,
      of,
      isDead: wasDropped || wasReplaced,
      isInUse: of === 'copy' && (await isNamed(session, databaseFolder(name))),
      hasRows: mirrorsIn(path).length > 0,
      tendedAt: lastTended(path),
    });
  }
  return leftovers;
}

/** Deletes the folders whose owners are gone for certain. */
export async function removeDeadFolders(session: Session, dataDir: string): Promise<void> {
  for (const { path, isDead, isInUse } of await listLeftovers(session, dataDir)) {
    if (isDead && !isInUse) rmSync(path, { recursive: true, force: true });
  }
}

/** For jobs that cannot run, because their database has been dropped, has lost the extension, or is now a standby. */
export async function removeOrphans(target: SyncTarget, signal?: AbortSignal): Promise<void> {
  const remove = async (session: Session): Promise<void> => {
    const own = join(target.dataDir, databaseFolder(await databaseIdentity(session)));
    // Listed first, so that no mirror of an extension that is created meanwhile is among them.
    const mirrors = mirrorsIn(own);
    if ((await extensionVersion(session)) === undefined) {
      for (const mirror of mirrors) rmSync(join(own, mirror), { recursive: true, force: true });
    }
    await removeDeadFolders(session, target.dataDir);
  };
  try {
    await Session.with(target, remove, signal);
  } catch (error) {
    if (!(error instanceof ConnectError && error.code === NO_SUCH_DATABASE)) throw error;
    await Session.with({ ...target, database: { ...target.database, database: 'postgres' } }, remove, signal);
  }
}
