// How much room the data directory takes, and has left.
import { existsSync } from 'node:fs';
import { readdir, stat, statfs } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export interface DiskSpace {
  readonly free: number;
  readonly total: number;
}

/** Returns the free and total bytes of the file system that holds the path, or would if the path existed. */
export async function spaceAt(path: string): Promise<DiskSpace> {
  if (!existsSync(path)) return spaceAt(dirname(path));
  const { bavail, blocks, bsize } = await statfs(path);
  return { free: bavail * bsize, total: blocks * bsize };
}

/** Adds up the sizes of the files under a path. A file that is deleted during the walk counts as nothing. */
export async function bytesUnder(path: string): Promise<number> {
  let bytes = 0;
  try {
    const found = await stat(path);
    if (!found.isDirectory()) return found.size;
    for (const name of await readdir(path)) bytes += await bytesUnder(join(path, name));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
  return bytes;
}
