// A private PostgreSQL installation with the shim in it. PostgreSQL finds its libraries relative to its programs,
// so copied programs beside links to the rest need no privileges and leave the machine's own installation alone.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../../cli/package.js';
import { askPgConfig, findPgConfig } from '../../cli/pg-config.js';

/** Lays the installation out under `root`, without the shim. Returns the folder of its programs. */
export function copyInstallation(root: string): string {
  const ask = (item: string): string => askPgConfig(findPgConfig(), item);
  const [bin, share] = [ask('bindir'), ask('sharedir')];
  cpSync(bin, join(root, bin), { recursive: true, dereference: true });
  for (const folder of [ask('pkglibdir'), share, join(share, 'extension'), ask('includedir')]) {
    mkdirSync(join(root, folder), { recursive: true });
    for (const name of readdirSync(folder)) {
      if (name !== 'extension' && !name.startsWith('sift_fdw'))
        symlinkSync(join(folder, name), join(root, folder, name));
    }
  }
  return join(root, bin);
}

/** Builds in the source folder, so that only what has changed is compiled again. */
export function installShim(root: string, assertions = true): void {
  const variables = [`PG_CONFIG=${findPgConfig()}`, `DESTDIR=${root}`, `ASSERTIONS=${Number(assertions)}`];
  execFileSync('make', ['-s', `-j${availableParallelism()}`, 'install', ...variables], {
    cwd: join(packageRoot, 'fdw-shim'),
    stdio: ['ignore', 'inherit', 'inherit'],
  });
}
