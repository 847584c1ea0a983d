// Where things are in the data directory:
//
//   sift.mark                                        tells this data directory from others
//   mirrors/<database>/<table oid>/<random>.duckdb   generation files
//   mirrors/<database>/<table oid>/wishes/           the sidecars that queries have asked for
//   mirrors/<database>/history/<table oid>.json      when the mirror's jobs last ran
//   mirrors/<database>/history.jsonl                 the run history; its latest runs are in history.jsonl.recent
//   mirrors/<database>/advice.json                   the advice for the queries in it
//   mirrors/<database>/owner.json                    where the database runs, and when it last collected its files
//   spool/<host>.<pid>.<random>/                     one engine's CSV and spill files
//
// A database writes only under its own folder, and deletes another only if its owner is gone for certain. So a clone or
// a restored dump that is pointed at the same data directory cannot damage the original's files.
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';

export const MARK = 'sift.mark';
export const MIRRORS = 'mirrors';
export const SPOOL = 'spool';
const STALE_SPOOL_MS: number = 6 * 3600_000;
const PRIVATE = 0o700;

export const ADVICE = 'advice.json';
export const HISTORY = 'history.jsonl';
export const OWNER = 'owner.json';
export const WISHES = 'wishes';
export const FILE_EXTENSION = '.duckdb';

/** A generation file as a manifest names it: relative to the data directory. */
export const GENERATION_FILE: RegExp = /^mirrors\/\d+-\d+-[0-9a-f]+\/\d+\/[0-9a-f]+\.duckdb$/;

export function randomName(): string {
  return randomBytes(12).toString('hex');
}

/** What a script calls a generation file, so that two scripts can be run in one DuckDB. */
export function catalogOf(file: string): string {
  return `sift_${basename(file, FILE_EXTENSION)}`;
}

/** `database` is the system identifier, the database's oid and a mark of the physical copy. Relative to the data directory. */
export function databaseFolder(database: string): string {
  return `${MIRRORS}/${database}`;
}

/** Whether two paths, relative to the data directory, belong to physical copies of one database, or to the same. */
export function areCopiesOfOneDatabase(a: string, b: string): boolean {
  const lineage = (path: string): string => path.split('-', 2).join();
  return lineage(a) === lineage(b);
}

export function mirrorFolder(database: string, mirror: number): string {
  return `${databaseFolder(database)}/${mirror}`;
}

/** None, if there is no such folder. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  }
}

export function makePrivateFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: PRIVATE });
}

/** A folder that holds other things too, such as /tmp, keeps its mode; the folders inside are private regardless. */
export function prepareDataDir(dataDir: string): void {
  makePrivateFolder(dataDir);
  if (readdirSync(dataDir).every((name) => [MARK, MIRRORS, SPOOL].includes(name))) chmodSync(dataDir, PRIVATE);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

function hostPart(): string {
  return hostname().replace(/\W/g, '-');
}

/** The spool folders that dead processes of this host left behind. */
function deadSpool(dataDir: string): string[] {
  const isDead = ([owner, pid]: string[]): boolean => owner === hostPart() && !isRunning(Number(pid));
  const spool = join(dataDir, SPOOL);
  return namesIn(spool).flatMap((name) => (isDead(name.split('.')) ? join(spool, name) : []));
}

export async function removeDeadSpool(dataDir: string): Promise<void> {
  for (const path of deadSpool(dataDir)) await rm(path, { recursive: true, force: true });
}

/** Names a spool folder for this process, and removes those of dead ones. */
export function claimSpoolFolder(dataDir: string): string {
  makePrivateFolder(join(dataDir, SPOOL));
  for (const path of deadSpool(dataDir)) rmSync(path, { recursive: true, force: true });
  return join(dataDir, SPOOL, `${hostPart()}.${process.pid}.${randomName()}`);
}

/** Spool files hold rows, and a process that died on another host, or in a container, is not known to be dead. */
export function removeStaleSpool(dataDir: string): void {
  const spool = join(dataDir, SPOOL);
  for (const name of existsSync(spool) ? readdirSync(spool, { recursive: true, encoding: 'utf8' }) : []) {
    const stats = statSync(join(spool, name), { throwIfNoEntry: false });
    if (stats?.isFile() && stats.mtimeMs < Date.now() - STALE_SPOOL_MS) rmSync(join(spool, name), { force: true });
  }
}
