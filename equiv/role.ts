// What a role's own sessions start with. SET ROLE applies none of its ALTER ROLE … SET values.
import type pg from 'pg';
import { z } from 'zod';

/** The settings that decide what a query means or prints. So does an application's own, which a policy may read. */
const MEANINGFUL =
  /^(search_path|row_security|timezone|datestyle|intervalstyle|extra_float_digits|bytea_output|lc_(monetary|numeric|time)|default_text_search_config|(?!sift\.)[^.]+\..+)$/i;

/** The settings that decide which engine answers: sift's own, and those that the planner's costs follow from. */
const CHOOSING = /^(sift\.(min_cost|result_cache)|\w+_cost|enable_\w+|effective_cache_size|work_mem|plan_cache_mode)$/i;

export type Setting = readonly [name: string, value: string];

/**
 * The role's own settings that can change an answer, in the order in which to apply them. Those that only a superuser
 * may set are left out. `production` adds those that decide which engine answers.
 */
export async function settingsOfRole(client: pg.ClientBase, role: string, production = false): Promise<Setting[]> {
  const { rows } = await client.query({
    text: `SELECT name, substr(entry, length(name) + 2)
      FROM pg_catalog.pg_db_role_setting, unnest(setconfig) AS entry, split_part(entry, '=', 1) AS name
      WHERE setrole = (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = $1)
        AND setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
        AND lower(name) NOT IN (SELECT lower(s.name) FROM pg_catalog.pg_settings s WHERE context <> 'user')
      ORDER BY setdatabase`,
    values: [role],
    rowMode: 'array',
  });
  return z
    .array(z.tuple([z.string(), z.string()]))
    .parse(rows)
    .filter(([name]) => MEANINGFUL.test(name) || (production && CHOOSING.test(name)));
}

export async function applySettings(client: pg.ClientBase, settings: readonly Setting[]): Promise<void> {
  for (const setting of settings) await client.query('SELECT pg_catalog.set_config($1, $2, false)', [...setting]);
}
