// Reads which tables are mirrored, with what options, and which leaves each mirror consists of.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { type CheckedOptions, checkStoredOptions } from '../options/stored.js';
import { Refusal } from '../refusal.js';
import type { SyncSession } from './session.js';
import { NAME_SQL, type Table, table } from './tables.js';

export interface Mirror extends Table, CheckedOptions {
  /** The oid of its change log. It is null until the first refresh, as after a restore. */
  readonly log: number | null;
  /** The mirrored table that this one has become a partition of. That mirror then holds its leaves. */
  readonly coveredBy: string | null;
}

const mirror: z.ZodType<Mirror> = table
  .extend({
    options: z.record(z.string(), z.unknown()),
    log: oid.nullable(),
    coveredBy: z.string().nullable(),
  })
  .transform((row) => ({ ...row, ...checkStoredOptions(row.options) }));

/** All mirrors, or that of one table. */
export function readMirrors(session: SyncSession, only?: Pick<Table, 'oid'>): Promise<Mirror[]> {
  return session.rows(
    mirror,
    `SELECT c.oid, ${NAME_SQL} AS name, d.options::json,
       to_regclass(sift.log_name(c.oid))::oid AS log, sift.covering_mirror(c.oid) AS "coveredBy"
     FROM sift.definitions d JOIN pg_class c ON c.oid = d.relation
     WHERE $1::oid IS NULL OR c.oid = $1 ORDER BY name`,
    only?.oid,
  );
}

/** A text that changes when a mirror comes or goes, is renamed, gets other options, or gets or loses its log. */
export function mirrorsVersion(session: SyncSession): Promise<string> {
  return session.value(
    z.string(),
    `SELECT coalesce(sum(hashtextextended(
       concat_ws(' ', relation::regclass, xmin, to_regclass(sift.log_name(relation))::oid), 0)), 0)::text
     FROM sift.definitions`,
  );
}

/** Throws a Refusal if the table is not mirrored. */
export async function requireMirror(session: SyncSession, table: Table): Promise<Mirror> {
  const [found] = await readMirrors(session, table);
  if (found) return found;
  throw new Refusal(`${table.name} is not mirrored`, '`sift status` lists the mirrors; `sift add` makes one.');
}

export interface Leaf extends Table {
  /** Why this leaf is left out of the mirror, in words that follow its name: "is unlogged, …". */
  readonly obstacle: string | null;
  /** Its size in heap pages when it was last analysed, and at least 1. */
  readonly pages: number;
}

/** The table itself, or all its partitions that hold rows. Inheritance children are mirrors of their own. */
export async function leavesOf(session: SyncSession, { oid, coveredBy }: Mirror): Promise<Leaf[]> {
  if (coveredBy !== null) return [];
  return session.rows(
    table.extend({ obstacle: z.string().nullable(), pages: z.int() }),
    `WITH RECURSIVE tree (oid) AS (
       SELECT $1::oid
       UNION ALL
       SELECT inhrelid FROM tree JOIN pg_class p USING (oid) JOIN pg_inherits ON inhparent = p.oid WHERE relkind = 'p')
     SELECT c.oid, ${NAME_SQL} AS name, sift.obstacle(c.oid) AS obstacle, greatest(c.relpages, 1) AS pages
     FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p' ORDER BY c.oid`,
    oid,
  );
}
