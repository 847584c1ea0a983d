// Deletes the files of old generations once no snapshot can see a manifest that names them, and what dropped tables and
// databases left behind.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { databaseFolder, mirrorFolder, namesIn, WISHES } from '../../mirror/layout.js';
import { filesIn, parseManifest } from '../../mirror/manifest.js';
import { oid } from '../../protocol/type.js';
import { isContention } from '../database/contention.js';
import { tryLockMirror, unlockMirror } from '../database/locks.js';
import { databaseIdentity, isStandby, type SyncSession, type SyncTarget, withExtension } from '../database/session.js';
import { draftAt, draftName } from '../refresh/draft.js';
import { noteOwner, removeDeadFolders } from './leftovers.js';
import { neededFiles, SIGHTINGS, type UnusedSince, unusedSince } from './readers.js';

/**
 * This file in each mirror's folder records since when each old file has been unused. Losing it only delays deletion.
 */
const LEDGER = 'retired.json';

/**
 * While a standby is attached, old files are kept at least this long, because its snapshots show on the primary only
 * under hot_standby_feedback.
 */
const STANDBY_GRACE_SECONDS = 300;

const ledger = z.record(z.string(), unusedSince);

function readLedger(path: string): z.infer<typeof ledger> {
  try {
    return ledger.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return {};
  }
}

/**
 * Since when the oldest of a mirror's undeleted old files has been unused, in milliseconds since 1970. Infinity if
 * there is none.
 */
export function oldestUnusedSince(dataDir: string, folder: string): number {
  const waiting = Object.values(readLedger(join(dataDir, folder, LEDGER)));
  return waiting.reduce((oldest, { at }) => Math.min(oldest, at * 1000), Infinity);
}

async function filesInUse(session: SyncSession, folder: string): Promise<ReadonlySet<string>> {
  const texts = await session.column(z.string(), 'SELECT manifest FROM sift.manifests_of($1)', basename(folder));
  const manifests = texts.flatMap((text) => parseManifest(text) ?? []);
  return new Set(manifests.flatMap(filesIn).map(({ file }) => file));
}

/** The drafts of leaves that are still captured, and their files. */
async function filesOfDrafts(
  session: SyncSession,
  dataDir: string,
  folder: string,
  names: readonly string[],
): Promise<string[]> {
  const present = new Set(names);
  const leaves = await session.column(oid, 'SELECT DISTINCT leaf FROM sift.captured_leaves');
  return leaves.map(draftName).flatMap((name) => {
    const draft = present.has(name) && draftAt(join(dataDir, folder, name));
    return draft ? [`${folder}/${name}`, ...filesIn(draft.manifest).map(({ file }) => file)] : [];
  });
}

function hasStandby(session: SyncSession): Promise<boolean> {
  const sql = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND datid IS NULL)";
  return session.value(z.boolean(), sql);
}

function generationFiles(path: string): string[] {
  return namesIn(path).filter((name) => ![LEDGER, SIGHTINGS, WISHES].includes(name));
}

/** The files that no manifest or draft names any more. */
export async function unusedFiles(session: SyncSession, dataDir: string, folder: string): Promise<string[]> {
  const names = generationFiles(join(dataDir, folder));
  const drafted = await filesOfDrafts(session, dataDir, folder, names);
  const used = new Set([...(await filesInUse(session, folder)), ...drafted]);
  return names.filter((name) => !used.has(`${folder}/${name}`));
}

/**
 * Deletes those of a mirror's unused files that no snapshot needs, and returns how many. The session must hold the
 * mirror's lock, so that no file is being written.
 */
export async function collectFolder(session: SyncSession, dataDir: string, folder: string): Promise<number> {
  const path = join(dataDir, folder);
  const names = generationFiles(path);
  const unused = await unusedFiles(session, dataDir, folder);
  const known = readLedger(join(path, LEDGER));
  const now = await session.value(
    unusedSince,
    "SELECT json_build_object('xid', pg_snapshot_xmax(pg_current_snapshot())::text, 'at', extract(epoch FROM now()))",
  );

  const retired = new Map(unused.map((name) => [name, known[name] ?? now]));
  const needed = await neededFiles(session, path, names, retired);
  const grace = retired.size > 0 && (await hasStandby(session)) ? STANDBY_GRACE_SECONDS : -Infinity;

  const waiting: Record<string, UnusedSince> = {};
  let deleted = 0;
  for (const [name, since] of retired) {
    if (!needed.has(name) && now.at - since.at > grace) {
      rmSync(join(path, name), { recursive: true, force: true });
      deleted++;
    } else {
      waiting[name] = since;
    }
  }

  if (deleted === names.length) rmSync(path, { recursive: true, force: true });
  else if (Object.keys(waiting).length === 0) rmSync(join(path, LEDGER), { force: true });
  else writeFileSync(join(path, LEDGER), JSON.stringify(waiting));
  return deleted;
}

/**
 * The oids of the mirrors whose folders are empty, or hold anything that no manifest names. Only those are worth
 * locking and collecting.
 */
async function untidyMirrors(session: SyncSession, dataDir: string, database: string): Promise<number[]> {
  const sql = `SELECT (regexp_matches(manifest, 'mirrors/[^"]+', 'g'))[1] FROM sift.manifests`;
  const named = new Set(await session.column(z.string(), sql));
  const mirrors = namesIn(join(dataDir, databaseFolder(database))).filter((name) => /^\d+$/.test(name));
  return mirrors.map(Number).filter((mirror) => {
    const folder = mirrorFolder(database, mirror);
    const names = namesIn(join(dataDir, folder)).filter((name) => name !== WISHES);
    return names.length === 0 || names.some((name) => !named.has(`${folder}/${name}`));
  });
}

/**
 * Collects the whole database's garbage, and returns how many files it deleted. It skips the mirrors in `except`, and
 * those that are being refreshed, since a refresh collects its own.
 */
export function collectGarbage(
  target: SyncTarget,
  signal?: AbortSignal,
  except: readonly number[] = [],
): Promise<number> {
  const collect = async (session: SyncSession): Promise<number> => {
    if (await isStandby(session)) return 0;
    await session.run(`
      SELECT sift.put('sift.definitions', relation, NULL) FROM sift.definitions
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation);
      SELECT sift.put('sift.kept_exclusions', key, NULL) FROM sift.kept_exclusions
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = key)`);

    const database = await databaseIdentity(session);
    let deleted = 0;
    for (const mirror of await untidyMirrors(session, target.dataDir, database)) {
      if (except.includes(mirror) || !(await tryLockMirror(session, mirror))) continue;
      try {
        deleted += await collectFolder(session, target.dataDir, mirrorFolder(database, mirror));
      } catch (error) {
        // The manifests cannot be read while a DROP TABLE holds the log, and that may yet be rolled back.
        if (!isContention(error)) throw error;
      }
      await unlockMirror(session, mirror);
    }
    await noteOwner(session, target.dataDir);
    await removeDeadFolders(session, target.dataDir);
    return deleted;
  };
  return withExtension(target, collect, signal);
}
