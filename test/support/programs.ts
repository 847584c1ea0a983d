import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Database } from '../../tools/sandbox/database.js';

/** Runs one of PostgreSQL's programs, which must succeed, and returns what it printed. */
export function runProgram({ cluster }: Pick<Database, 'cluster'>, program: string, args: string[], input?: string) {
  return execFileSync(join(cluster.bin, program), args, { input, encoding: 'utf8', stdio: 'pipe' });
}

/** Runs a script, such as a dump, and throws at its first error. */
export function runScript(db: Pick<Database, 'cluster' | 'url'>, script: string) {
  return runProgram(db, 'psql', ['--no-psqlrc', '--set=ON_ERROR_STOP=1', db.url], script);
}
