// The data directory, as this machine sees it.
import { accessSync, constants, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { bytesUnder, spaceAt } from '../../mirror/disk.js';
import { databaseFolder, MIRRORS, ofOneLineage, SPOOL } from '../../mirror/layout.js';
import { databaseIdentity, isStandby, type Session } from '../../sync/session.js';
import type { MirrorStatus } from '../../sync/status.js';
import { formatBytes } from '../format.js';
import { type Finding, ok, problem, type Thresholds, warning } from './finding.js';

const CHECK = 'data-directory';
const OTHERS = 0o077;

export function checkDataDir(dataDir: string): Finding[] {
  if (!existsSync(dataDir)) {
    return [
      warning(CHECK, `${dataDir} does not exist`, 'Set SIFT_DATA_DIR as for `sift serve`; `sift add` creates it.'),
    ];
  }
  try {
    readdirSync(dataDir);
    accessSync(dataDir, constants.W_OK);
  } catch {
    return [
      problem(
        CHECK,
        `this user cannot work in ${dataDir}`,
        'Run as its owner, or set SIFT_DATA_DIR to a folder of your own.',
      ),
    ];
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
): Promise<Finding[]> {
  const { free } = await spaceAt(dataDir);
  const needed = freeBytes + mirrors.reduce((most, { bytes }) => Math.max(most, bytes), 0);
  if (free >= needed) return [ok('disk', `${formatBytes(free)} free`)];
  const message = `${formatBytes(free)} is free, and rebuilding the largest mirror could take ${formatBytes(needed)}`;
  return [problem('disk', message, 'Free some space, `sift drop` a mirror, or move SIFT_DATA_DIR to a larger disk.')];
}

/** The folders of other physical copies. Only a person knows whether those still exist. */
export async function checkOtherCopies(session: Session, dataDir: string): Promise<Finding[]> {
  if (!existsSync(join(dataDir, MIRRORS)) || (await isStandby(session))) return [];
  const own = databaseFolder(await databaseIdentity(session));
  const findings: Finding[] = [];
  for (const folder of readdirSync(join(dataDir, MIRRORS)).map(databaseFolder)) {
    if (folder === own || !ofOneLineage(folder, own)) continue;
    const path = join(dataDir, folder);
    findings.push(
      warning(
        'copies',
        `${path} holds ${formatBytes(await bytesUnder(path))} for another physical copy of this database, such as a former primary`,
        'If that copy is gone, run `sift refresh` and then delete the folder.',
      ),
    );
  }
  return findings;
}
