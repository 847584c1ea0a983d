// Finds tables by the names that users type, and says which can be mirrored.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { Refusal } from '../refusal.js';
import { sqlState } from './errors.js';
import { type SyncSession, type SyncTarget, withExtension } from './session.js';

export interface Table {
  readonly oid: number;
  /** Qualified, and quoted where it must be. */
  readonly name: string;
}

/** A table, and whether it is or can be mirrored. */
export interface Candidate extends Table {
  readonly mirrored: boolean;
  /** Why it cannot be mirrored, in words that follow its name: "is unlogged, …". */
  readonly obstacle?: string;
}

export const table = z.object({ oid, name: z.string() });

/** The SQL for a `Table`'s name, in a query that has `pg_class` under the alias `c`. */
export const NAME_SQL = "format('%s.%I', c.relnamespace::regnamespace, c.relname)";

const candidate = table.extend({
  mirrored: z.boolean(),
  obstacle: z
    .string()
    .nullable()
    .transform((text) => text ?? undefined),
});

const CANDIDATES_SQL = `SELECT c.oid, ${NAME_SQL} AS name,
    EXISTS (SELECT FROM sift.definitions WHERE relation = c.oid) AS mirrored,
    coalesce(sift.obstacle(c.oid), 'is already mirrored as a partition of ' || sift.covering_mirror(c.oid)) AS obstacle
  FROM pg_class c`;

const IS_USERS_SQL = `c.oid >= 16384 AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN (
    SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'pg_toast', 'information_schema', 'sift'))`;

/** The users' tables. Partitions are left to their parents, and sift's foreign tables are only other names. */
export function listCandidates(target: SyncTarget): Promise<readonly Candidate[]> {
  return withExtension(target, (session) =>
    session.rows(
      candidate,
      `${CANDIDATES_SQL} WHERE c.relkind IN ('r', 'p', 'm', 'f') AND NOT c.relispartition AND ${IS_USERS_SQL}
         AND c.oid NOT IN (SELECT ftrelid FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
           JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw WHERE fdwname = 'sift_fdw')
       ORDER BY name`,
    ),
  );
}

/** Throws a Refusal if the table has been dropped. */
export async function inspectTable(session: SyncSession, { oid, name }: Table): Promise<Candidate> {
  const [found] = await session.rows(candidate, `${CANDIDATES_SQL} WHERE c.oid = $1`, oid);
  if (!found) throw new Refusal(`table ${name} no longer exists`, 'Nothing is left to do for it.');
  return found;
}

/** Errors of `to_regclass` for text that is not a name. */
const NOT_A_NAME = ['42601', '42602', '0A000'];

async function asSqlReadsIt(session: SyncSession, typed: string): Promise<number | null> {
  try {
    return await session.value(oid.nullable(), 'SELECT pg_catalog.to_regclass($1)::pg_catalog.oid', typed);
  } catch (error) {
    if (NOT_A_NAME.includes(sqlState(error) ?? '')) return null;
    throw error;
  }
}

function loosely(name: string): string {
  return `lower(replace(${name}, '"', '') COLLATE "default")`;
}

/** Reads the name as SQL would. Failing that, letter case and quotes are forgiven, since shells strip quotes. */
export function resolveTable(target: SyncTarget, typed: string): Promise<Candidate> {
  return withExtension(target, async (session) => {
    await session.run('RESET search_path');
    const exact = await asSqlReadsIt(session, typed);
    const path = await session.value(
      z.array(z.string()),
      'SELECT pg_catalog.current_schemas(false)::pg_catalog.text[]',
    );
    await session.run('SET search_path = pg_catalog, pg_temp');
    if (exact !== null) return inspectTable(session, { oid: exact, name: typed });

    const similar = await session.rows(
      table.extend({ reachable: z.boolean() }),
      `SELECT c.oid, ${NAME_SQL} AS name, n.nspname = ANY ($2) OR typed = qualified AS reachable
       FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, ${loosely('$1')} AS typed,
         ${loosely('c.relname')} AS bare, ${loosely("n.nspname || '.' || c.relname")} AS qualified
       WHERE c.relkind IN ('r', 'p', 'm') AND ${IS_USERS_SQL} AND typed IN (bare, qualified)
       ORDER BY name`,
      typed,
      path,
    );
    const [only, another] = similar.filter(({ reachable }) => reachable);
    if (only && !another) return inspectTable(session, only);
    throw new Refusal(
      `there is no table named ${typed}`,
      similar.length > 0
        ? `Did you mean ${similar.map(({ name }) => name).join(' or ')}?`
        : 'Check the spelling and the database, and name the schema if it is not on the search path.',
    );
  });
}
