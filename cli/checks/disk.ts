// The data directory, as this machine sees it.
import { accessSync, constants, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { spaceAt } from '../../mirror/disk.js';
import { MIRRORS, SPOOL } from '../../mirror/layout.js';
import type { MirrorStatus } from '../../sync/status/mirrors.js';
import { formatBytes } from '../format.js';
import { type Diagnosis, ok, problem, type Thresholds, warning } from './diagnosis.js';

const CHECK = 'data-directory';
const OTHERS = 0o077;

export function checkDataDir(dataDir: string): Diagnosis[] {
  if (!existsSync(dataDir)) {
    return [warning(CHECK, `${dataDir} does not exist`, '`sift add` or `sift serve` creates it.')];
  }
  try {
    readdirSync(dataDir);
    accessSync(dataDir, constants.W_OK);
  } catch {
    return [problem(CHECK, `this user cannot work in ${dataDir}`, 'Run as its owner.')];
  }
  // A shared folder is safe while those inside it are private.
  const open = [MIRRORS, SPOOL].map((name) => join(dataDir, name)).filter((path) => existsSync(path) && isOpen(path));
  if (!isOpen(dataDir) || open.length === 0) return [ok(CHECK, `only the owner can read the rows in ${dataDir}`)];
  return [problem(CHECK, `other users can look into ${open.join(' and ')}`, `chmod 700 ${open.join(' ')}`)];
}

function isOpen(path: string): boolean {
  return (statSync(path).mode & OTHERS) !== 0;
}

/** A rebuild writes a mirror's new files before the old ones go. */
export async function checkSpace(
  dataDir: string,
  mirrors: readonly MirrorStatus[],
  { freeBytes }: Thresholds,
): Promise<Diagnosis[]> {
  const { free } = await spaceAt(dataDir);
  const needed = freeBytes + mirrors.reduce((most, { bytes }) => Math.max(most, bytes), 0);
  if (free >= needed) return [ok('disk', `${formatBytes(free)} free`)];
  const message = `${formatBytes(free)} is free, and rebuilding the largest mirror could take ${formatBytes(needed)}`;
  return [problem('disk', message, 'Free some space, `sift drop` a mirror, or `sift move` to a larger disk.')];
}
