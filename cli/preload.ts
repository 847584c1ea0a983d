// Has sessions load the shim at login, without displacing the libraries that they already load.
import type pg from 'pg';
import { Refusal } from '../sync/refusal.js';
import { ANY_ROLE, effectiveDefault, resetDefault, setDefault, storedDefaults } from './session-defaults.js';

const LIBRARIES = 'session_preload_libraries';
const LIBRARY_PATH = 'dynamic_library_path';

/**
 * The name that goes into session_preload_libraries. Naming the shim itself would make every login fail on a machine
 * that lacks it. So this names a harmless library that every PostgreSQL has, and LOADER_FOLDER, which is searched
 * first, holds one of the same name that loads the shim. See fdw-shim/preload/loader.c.
 */
const LOADER = 'euc2004_sjis2004';
const LOADER_FOLDER = '$libdir/sift_fdw_preload';

/** A detached standby leaves a slot behind; one without a slot shows only while it streams. */
const HAS_STANDBYS = `
  SELECT FROM pg_replication_slots WHERE slot_type = 'physical'
  UNION ALL
  SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND datid IS NULL`;

interface Role {
  readonly oid: number;
  readonly name: string;
}

function isShim(library: string): boolean {
  return /(^|[\s"/])sift_fdw(\.so)?($|[\s"])/.test(library);
}

function isLoader(library: string): boolean {
  return library.trim().replaceAll('"', '') === LOADER;
}

function otherLibraries(list: string): string {
  const others = list.split(',').filter((library) => !isShim(library) && !isLoader(library));
  return others.join(',').trim();
}

function otherFolders(path: string): string[] {
  return path.split(':').filter((folder) => folder !== '' && folder !== LOADER_FOLDER);
}

async function loadsShim(client: pg.Client, role: number): Promise<boolean> {
  const libraries = (await effectiveDefault(client, role, LIBRARIES)).split(',');
  const [firstFolder] = (await effectiveDefault(client, role, LIBRARY_PATH)).split(':');
  return libraries.some(isShim) || (libraries.some(isLoader) && firstFolder === LOADER_FOLDER);
}

async function findRole(client: pg.Client, name: string): Promise<Role> {
  const { rows } = await client.query<Role>(
    'SELECT oid, rolname AS name FROM pg_roles WHERE $1::text IN (rolname, quote_ident(rolname)) OR rolname = lower($1) ORDER BY rolname <> $1',
    [name],
  );
  if (rows[0] === undefined) throw new Refusal(`there is no role "${name}"`, "psql's \\du lists the roles.");
  return rows[0];
}

async function refuseUnreadyStandbys(client: pg.Client): Promise<void> {
  if (!(await hasStandbys(client))) return;
  throw new Refusal(
    'this server has standbys, and after a failover to one that lacks the extension, writes to mirrored tables would fail',
    'Run `sift install` on each of them, then `sift init --standbys-ready`. Nothing has been changed.',
  );
}

async function useLoader(client: pg.Client, role: number): Promise<void> {
  const others = otherLibraries(await effectiveDefault(client, role, LIBRARIES));
  const folders = otherFolders(await effectiveDefault(client, role, LIBRARY_PATH));
  await setDefault(client, role, LIBRARIES, others === '' ? LOADER : `${others}, ${LOADER}`);
  // Without PostgreSQL's own folder, a machine that lacks ours would find no library of that name.
  await setDefault(client, role, LIBRARY_PATH, [...new Set([LOADER_FOLDER, ...folders, '$libdir'])].join(':'));
}

/**
 * A role's own dynamic_library_path overrides the database's. If it leads to no library of the loader's name, the role
 * cannot log in, so such a role gets a path that does.
 */
async function keepLoginsOpen(client: pg.Client): Promise<void> {
  for (const { oid } of await rolesWithSettings(client)) {
    const folders = (await effectiveDefault(client, oid, LIBRARY_PATH)).split(':');
    const namesLoader = (await effectiveDefault(client, oid, LIBRARIES)).split(',').some(isLoader);
    if (namesLoader && !folders.includes('$libdir')) await useLoader(client, oid);
  }
}

/**
 * Has new sessions load the shim: those of the given roles, or with none, of the whole database. It also replaces the
 * direct preload of version 0.1.0. Must run in a transaction.
 */
export async function addPreload(
  client: pg.Client,
  roleNames: readonly string[],
  standbysReady: boolean,
): Promise<void> {
  for (const { role, name, value } of await storedDefaults(client)) {
    if (name === LIBRARIES && value.split(',').some(isShim)) await useLoader(client, role);
  }
  const roles = roleNames.length === 0 ? [ANY_ROLE] : [];
  for (const name of roleNames) roles.push((await findRole(client, name)).oid);
  for (const role of roles) {
    if (await loadsShim(client, role)) continue;
    if (!standbysReady) await refuseUnreadyStandbys(client);
    await useLoader(client, role);
  }
  await keepLoginsOpen(client);
}

/** The roles that have settings of their own and whose sessions do not load the shim. */
export function rolesWithoutPreload(client: pg.Client): Promise<string[]> {
  return rolesWhere(client, { loading: false });
}

async function rolesWithSettings(client: pg.Client): Promise<Role[]> {
  const { rows } = await client.query<Role>(
    'SELECT oid, rolname AS name FROM pg_roles WHERE oid IN (SELECT setrole FROM pg_db_role_setting) ORDER BY 2',
  );
  return rows;
}

/** Of the roles that have any settings of their own, those whose sessions do, or do not, load the shim. */
async function rolesWhere(client: pg.Client, { loading }: { readonly loading: boolean }): Promise<string[]> {
  const names: string[] = [];
  for (const { oid, name } of await rolesWithSettings(client)) {
    if ((await loadsShim(client, oid)) === loading) names.push(name);
  }
  return names;
}

export async function hasStandbys(client: pg.Client): Promise<boolean> {
  return (await client.query(HAS_STANDBYS)).rowCount !== 0;
}

/** Whose new sessions load the shim in this database: everybody's, nobody's, or those of the named roles. */
export async function preloadedFor(client: pg.Client): Promise<'everybody' | 'nobody' | readonly string[]> {
  const { rows } = await client.query<{ list: string }>("SELECT current_setting('shared_preload_libraries') AS list");
  if (rows[0]?.list.split(',').some(isShim) || (await loadsShim(client, ANY_ROLE))) return 'everybody';
  const names = await rolesWhere(client, { loading: true });
  return names.length > 0 ? names : 'nobody';
}

/** Takes the shim out of this database's settings, and resets its `sift.*` ones. */
export async function removeSettings(client: pg.Client): Promise<void> {
  await client.query('BEGIN');
  for (const { role, name, value } of await storedDefaults(client)) {
    if (name.startsWith('sift.')) await resetDefault(client, role, name);
    if (name === LIBRARIES && otherLibraries(value) !== value) {
      await setDefault(client, role, name, otherLibraries(value));
    }
    if (name === LIBRARY_PATH && value.includes(LOADER_FOLDER)) {
      await setDefault(client, role, name, otherFolders(value).join(':'));
    }
  }
  await client.query('COMMIT');
}
