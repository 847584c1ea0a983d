// Gives each process a folder for its CSV and spill files, and deletes those that dead processes left behind.
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { makePrivateFolder, namesIn, randomName, SPOOL } from './layout.js';

const STALE_SPOOL_MS: number = 6 * 3600_000;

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

/**
 * Deletes old spool files, whoever wrote them. They hold users' rows and must not linger, and there is no way to tell
 * whether a process on another host or in a container has died.
 */
export function removeStaleSpool(dataDir: string): void {
  const spool = join(dataDir, SPOOL);
  for (const name of existsSync(spool) ? readdirSync(spool, { recursive: true, encoding: 'utf8' }) : []) {
    const stats = statSync(join(spool, name), { throwIfNoEntry: false });
    if (stats?.isFile() && stats.mtimeMs < Date.now() - STALE_SPOOL_MS) rmSync(join(spool, name), { force: true });
  }
}
