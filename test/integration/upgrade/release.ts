import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot } from '../../../cli/package.js';
import { findPgConfig } from '../../../cli/pg-config.js';

const sh = (script: string, cwd: string, ...args: string[]) =>
  promisify(execFile)('sh', ['-ec', script, 'sh', ...args], { cwd });

/** Builds a released commit from this repository's history, with its own dependencies, or finds it built. */
export async function buildRelease(commit: string) {
  const folder = join(packageRoot, 'node_modules/.cache/sift-releases', commit);
  if (!existsSync(folder)) {
    const unfinished = `${folder}.unfinished`;
    rmSync(unfinished, { recursive: true, force: true });
    mkdirSync(unfinished, { recursive: true });
    await sh(
      'git archive --output="$2/source.tar" "$1"; tar -xf "$2/source.tar" -C "$2"',
      packageRoot,
      commit,
      unfinished,
    );
    await sh('npm ci --include=dev --prefer-offline --no-audit --no-fund', unfinished);
    renameSync(unfinished, folder);
  }
  return {
    entry: join(folder, 'dist/cli/sift.cjs'),
    /** Unoptimised, to spare the suite's time. */
    installShim: (root: string) =>
      sh('make -s -C fdw-shim install COPT=-O0 PG_CONFIG="$1" DESTDIR="$2"', folder, findPgConfig(), root),
  };
}
