// The settings that new sessions of this database start with, as ALTER DATABASE and ALTER ROLE make them.
import pg from 'pg';

/** Stands for every role, as in pg_db_role_setting. */
export const ANY_ROLE = 0;

/** The value of the setting $2 for the role $1. It tries the sources in PostgreSQL's order of precedence. */
const EFFECTIVE_VALUE = `
  SELECT coalesce(
    (SELECT substr(entry, strpos(entry, '=') + 1)
     FROM pg_db_role_setting, unnest(setconfig) AS entry
     WHERE starts_with(entry, $2 || '=') AND setrole IN (0, $1)
       AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
     ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
    (SELECT setting FROM pg_settings WHERE name = $2 AND source = 'command line'),
    (SELECT setting FROM pg_file_settings WHERE name = $2 ORDER BY seqno DESC LIMIT 1),
    (SELECT boot_val FROM pg_settings WHERE name = $2), '') AS value`;

export interface StoredDefault {
  readonly role: number;
  readonly name: string;
  readonly value: string;
}

/** What a new session of the role gets in this database. */
export async function effectiveDefault(client: pg.Client, role: number, name: string): Promise<string> {
  return (await client.query<{ value: string }>(EFFECTIVE_VALUE, [role, name])).rows[0]?.value ?? '';
}

/** The settings that are stored for this database alone. Those for every role come first. */
export async function storedDefaults(client: pg.Client): Promise<StoredDefault[]> {
  const { rows } = await client.query<StoredDefault>(`
    SELECT setrole AS role, split_part(entry, '=', 1) AS name, substr(entry, strpos(entry, '=') + 1) AS value
    FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) AS entry
    WHERE datname = current_database() ORDER BY setrole`);
  return rows;
}

async function alter(client: pg.Client, role: number, action: string): Promise<void> {
  const { rows } = await client.query<{ scope: string }>(
    `SELECT CASE $1::oid WHEN 0 THEN '' ELSE format('ROLE %s IN ', $1::oid::regrole) END
       || format('DATABASE %I', current_database()) AS scope`,
    [role],
  );
  await client.query(`ALTER ${rows[0]?.scope} ${action}`);
}

export function resetDefault(client: pg.Client, role: number, name: string): Promise<void> {
  return alter(client, role, `RESET ${pg.escapeIdentifier(name)}`);
}

/** Stores nothing if the role would get that value anyway. Must run in a transaction. */
export async function setDefault(client: pg.Client, role: number, name: string, value: string): Promise<void> {
  await resetDefault(client, role, name);
  if (value === (await effectiveDefault(client, role, name))) return;
  // FROM CURRENT takes a list as it stands; SET would quote it as one name.
  await client.query('SELECT set_config($1, $2, true)', [name, value]);
  await alter(client, role, `SET ${pg.escapeIdentifier(name)} FROM CURRENT`);
}
