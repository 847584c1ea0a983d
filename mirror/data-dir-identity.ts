// Tells whether two processes mean the same data directory. Comparing paths is not enough: containers mount one folder
// under several paths, and two machines have different folders under the same path. So each data directory holds an
// empty marker file, whose time and inode identify it.
import { closeSync, openSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { DataDirIdentity } from '../protocol/calls.js';
import { MARK, prepareDataDir } from './layout.js';

/** The data directory as this process sees it. It need not exist. */
export function identifyDataDir(path: string): DataDirIdentity {
  const stats = statSync(join(path, MARK), { bigint: true, throwIfNoEntry: false });
  return { path, host: hostname(), mark: stats && { made: Number(stats.mtimeMs), inode: String(stats.ino) } };
}

/** Makes the directory and its mark, where they are missing. */
export function markDataDir(path: string): DataDirIdentity {
  const found = identifyDataDir(path);
  if (found.mark) return found;
  prepareDataDir(path);
  closeSync(openSync(join(path, MARK), 'a', 0o600));
  return identifyDataDir(path);
}

/**
 * Whether both are the same directory. `cp -a` keeps a mark's time, so under another path the inode must agree too.
 * Under the same path it need not, since some network file systems number inodes anew on each machine.
 */
export function isSameDataDir(a: DataDirIdentity, b: DataDirIdentity): boolean {
  if (!a.mark || !b.mark) return false;
  return a.mark.made === b.mark.made && (a.path === b.path || a.mark.inode === b.mark.inode);
}

export function describeDataDir({ path, host }: DataDirIdentity): string {
  return `${path} on ${host}`;
}
