// Finds and runs pg_config, which tells where PostgreSQL's headers and libraries are.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { Refusal } from '../sync/refusal.js';

/** Debian's plain `pg_config` stands for the newest version installed, which may be another. */
const DEBIAN_PG_CONFIG = '/usr/lib/postgresql/15/bin/pg_config';

export function findPgConfig(): string {
  return process.env.PG_CONFIG || (existsSync(DEBIAN_PG_CONFIG) ? DEBIAN_PG_CONFIG : 'pg_config');
}

export function askPgConfig(pgConfig: string, item: string): string {
  try {
    return execFileSync(pgConfig, [`--${item}`], { encoding: 'utf8', stdio: 'pipe' }).trim();
  } catch {
    throw new Refusal(
      `could not run ${pgConfig}`,
      'Install the headers of PostgreSQL 15 (Debian: apt install postgresql-server-dev-15), or set PG_CONFIG.',
    );
  }
}
