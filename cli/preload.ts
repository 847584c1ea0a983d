// Has sessions load the shim at login, without displacing the libraries that they already load.
import pg from 'pg';
import { Refusal } from '../sync/refusal.js';

/** The list that a role's sessions get in this database, by PostgreSQL's order of precedence. Role 0 is any role. */
const EFFECTIVE_LIST = `
  SELECT coalesce(
    (SELECT substr(entry, strpos(entry, '=') + 1)
     FROM pg_db_role_setting, unnest(setconfig) AS entry
     WHERE starts_with(entry, 'session_preload_libraries=') AND setrole IN (0, $1)
       AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
     ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
    (SELECT setting FROM pg_settings WHERE name = 'session_preload_libraries' AND source = 'command line'),
    (SELECT setting FROM pg_file_settings WHERE name = 'session_preload_libraries' ORDER BY seqno DESC LIMIT 1),
    '') AS list`;

/** A detached standby leaves a slot behind; one without a slot shows only while it streams. */
const HAS_STANDBYS = `
  SELECT FROM pg_replication_slots WHERE slot_type = 'physical'
  UNION ALL
  SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND datid IS NULL`;

interface Role {
  readonly oid: number;
  readonly name: string;
}

async function effectiveList(client: pg.Client, roleOid: number): Promise<string> {
  return (await client.query<{ list: string }>(EFFECTIVE_LIST, [roleOid])).rows[0]?.list ?? '';
}

function hasShim(list: string): boolean {
  return /(^|[\s,"/])sift_fdw(\.so)?($|[\s,"])/.test(list);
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
    'this server has standbys, and nobody could log in to this database on one that lacks the extension',
    'Run `sift install` on each of them, then `sift init --standbys-ready`. Nothing has been changed.',
  );
}

/** FROM CURRENT takes the list as it stands; SET would quote it as one name. */
async function setList(client: pg.Client, scope: string, list: string): Promise<void> {
  await client.query("SELECT set_config('session_preload_libraries', $1, true)", [list]);
  await client.query(`ALTER ${scope} SET session_preload_libraries FROM CURRENT`);
}

/** For the given roles, or else for the whole database. Must run in a transaction. */
export async function addPreload(
  client: pg.Client,
  roleNames: readonly string[],
  standbysReady: boolean,
): Promise<void> {
  const { rows } = await client.query<{ name: string }>('SELECT current_database() AS name');
  const database = `DATABASE ${pg.escapeIdentifier(rows[0]?.name ?? '')}`;
  const targets = roleNames.length === 0 ? [{ oid: 0, scope: database }] : [];
  for (const given of roleNames) {
    const { oid, name } = await findRole(client, given);
    targets.push({ oid, scope: `ROLE ${pg.escapeIdentifier(name)} IN ${database}` });
  }

  for (const { oid, scope } of targets) {
    const list = await effectiveList(client, oid);
    if (hasShim(list)) continue;
    if (!standbysReady) await refuseUnreadyStandbys(client);
    await setList(client, scope, list.trim() === '' ? 'sift_fdw' : `${list}, sift_fdw`);
  }
}

/** The roles whose own list of libraries hides the database's. */
export function rolesWithoutPreload(client: pg.Client): Promise<string[]> {
  return rolesWhere(client, (list) => !hasShim(list));
}

/** Of the roles that have any settings of their own. */
async function rolesWhere(client: pg.Client, test: (list: string) => boolean): Promise<string[]> {
  const { rows } = await client.query<Role>(
    'SELECT oid, rolname AS name FROM pg_roles WHERE oid IN (SELECT setrole FROM pg_db_role_setting) ORDER BY 2',
  );
  const names: string[] = [];
  for (const { oid, name } of rows) {
    if (test(await effectiveList(client, oid))) names.push(name);
  }
  return names;
}

export async function hasStandbys(client: pg.Client): Promise<boolean> {
  return (await client.query(HAS_STANDBYS)).rowCount !== 0;
}

/** Whose new sessions load the shim in this database, if not everybody's or nobody's. */
export async function preloadedFor(client: pg.Client): Promise<'everybody' | 'nobody' | readonly string[]> {
  const { rows } = await client.query<{ list: string }>("SELECT current_setting('shared_preload_libraries') AS list");
  if (hasShim(rows[0]?.list ?? '') || hasShim(await effectiveList(client, 0))) return 'everybody';
  const names = await rolesWhere(client, hasShim);
  return names.length > 0 ? names : 'nobody';
}

/** Takes the shim out of this database's lists of libraries, and resets its `sift.*` settings. */
export async function removeSettings(client: pg.Client): Promise<void> {
  const { rows } = await client.query<{ oid: number; scope: string; name: string; value: string }>(`
    SELECT setrole AS oid, split_part(entry, '=', 1) AS name, substr(entry, strpos(entry, '=') + 1) AS value,
      CASE setrole WHEN 0 THEN '' ELSE format('ROLE %s IN ', setrole::regrole) END || format('DATABASE %I', datname) AS scope
    FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) AS entry
    WHERE datname = current_database() ORDER BY setrole`);
  await client.query('BEGIN');
  for (const { oid, scope, name, value } of rows) {
    if (/^sift\.\w+$/.test(name)) await client.query(`ALTER ${scope} RESET ${name}`);
    if (name !== 'session_preload_libraries' || !hasShim(value)) continue;
    await client.query(`ALTER ${scope} RESET session_preload_libraries`);
    const rest = value
      .split(',')
      .filter((library) => !hasShim(library))
      .join(',')
      .trim();
    if (rest !== (await effectiveList(client, oid))) await setList(client, scope, rest);
  }
  await client.query('COMMIT');
}
