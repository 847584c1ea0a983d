// The files in which psql looks for parameters: service files, the password file, and Debian's map of clusters.
import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import pgpass from 'pgpass/lib/helper.js';
import { ParameterError, type ParameterPairs } from './conninfo.js';

// libpq has these two folders compiled in. Here they are Debian's, on which PostgreSQL's own packages agree.
const SYSTEM_FOLDER = '/etc/postgresql-common';
const PACKAGED_SOCKET_FOLDER = '/var/run/postgresql';

/** Where a connection goes when no host is named. A libpq that was not packaged for Linux looks in /tmp. */
export function defaultSocketFolder(): string {
  return existsSync(PACKAGED_SOCKET_FOLDER) ? PACKAGED_SOCKET_FOLDER : '/tmp';
}

/** Trimmed, and without blank lines and comments. */
function linesOf(path: string): readonly string[] {
  const lines = readFileSync(path, 'utf8').split('\n');
  return lines.map((line) => line.trim()).filter((line) => line !== '' && !line.startsWith('#'));
}

function serviceIn(path: string, service: string): ParameterPairs | undefined {
  const lines = linesOf(path);
  const start = lines.findIndex((line) => line.startsWith(`[${service}]`));
  if (start < 0) return undefined;
  const end = lines.findIndex((line, index) => index > start && line.startsWith('['));
  const pairs = lines.slice(start + 1, end < 0 ? undefined : end).map((line) => {
    if (line.startsWith('ldap')) throw new ParameterError(`sift cannot look up service "${service}" in LDAP`);
    const [, keyword, value] = /^(\w+)=(.*)$/.exec(line) ?? [];
    if (keyword === undefined || value === undefined || keyword === 'service') {
      throw new ParameterError(`service "${service}" in ${path} has a line that is not keyword=value, without spaces`);
    }
    return [keyword, value] as const;
  });
  // In a service file it is the first of two lines with one keyword that counts.
  return pairs.reverse();
}

/** The parameters of a service, from the user's service file or else the system's. The two are never merged. */
export function readService(service: string): ParameterPairs {
  const { PGSERVICEFILE, PGSYSCONFDIR = SYSTEM_FOLDER } = process.env;
  if (PGSERVICEFILE !== undefined && !existsSync(PGSERVICEFILE)) {
    throw new ParameterError(`service file "${PGSERVICEFILE}" does not exist`);
  }
  const paths = [PGSERVICEFILE ?? join(homedir(), '.pg_service.conf'), join(PGSYSCONFDIR, 'pg_service.conf')];
  for (const path of paths.filter(existsSync)) {
    const pairs = serviceIn(path, service);
    if (pairs) return pairs;
  }
  throw new ParameterError(`service "${service}" is in neither ${paths.join(' nor ')}`);
}

/** Names the setting, if there is one, by which Debian's psql would choose a cluster and a database for this user. */
export function debianClusterChoice(): string | undefined {
  const { PGCLUSTER, PGHOST, PGPORT } = process.env;
  if (PGHOST !== undefined) return undefined;
  if (PGCLUSTER !== undefined) return 'PGCLUSTER';
  if (PGPORT) return undefined;
  const [own, shared] = [join(homedir(), '.postgresqlrc'), join(SYSTEM_FOLDER, 'user_clusters')];
  if (existsSync(own) && linesOf(own).length > 0) return own;
  const users = existsSync(shared) ? linesOf(shared).map((line) => line.split(/\s/)[0]) : [];
  return users.some((user) => user === '*' || user === userInfo().username) ? shared : undefined;
}

export interface Login {
  readonly host: string;
  readonly port: number;
  readonly database: string;
  readonly user: string;
}

/**
 * Looks the login up in the password file, once a server has asked for a password. Rejects, and says why, if it has
 * none.
 */
export async function readPassword(login: Login, passfile: string | undefined): Promise<string> {
  const path = passfile || join(homedir(), '.pgpass');
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile() && (stats.mode & 0o077) !== 0) {
    throw new ParameterError(`the server asks for a password, and ${path} is ignored until its mode is 0600`);
  }
  const host = login.host === defaultSocketFolder() ? 'localhost' : login.host;
  const password =
    stats?.isFile() &&
    (await new Promise<string | undefined>((resolve) =>
      pgpass.getPassword({ ...login, host }, createReadStream(path), resolve),
    ));
  if (!password) throw new ParameterError(`the server asks for a password, and none is given or found in ${path}`);
  return password;
}
