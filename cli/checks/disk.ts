// Checks the data directory's permissions and free space, as this machine sees them.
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
  // Others may be allowed into the data directory itself, as long as sift's folders inside it are private.
  const open = [MIRRORS, SPOOL].map((name) => join(dataDir, name)).filter((path) => existsSync(path) && isOpen(path));
  if (!isOpen(dataDir) || open.length === 0) return [ok(CHECK, `only the owner can read the rows in ${dataDir}`)];
  return [problem(CHECK, `other users can look into ${open.join(' and ')}`, `chmod 700 ${open.join(' ')}`)];
}

function isOpen(path: string): boolean {
  return (statSync(path).mode & OTHERS) !== 0;
}

/**
 * There must be room for a second copy of the largest mirror, since a rebuild writes new files before it deletes the
 * old.
 */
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
