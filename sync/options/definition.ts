// Which tables are mirrored, with what options, and what each consists of.
import type pg from 'pg';
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { blamesText, type Session, sqlState } from '../database/session.js';
import { NAME_SQL, type Table, table } from '../database/tables.js';
import { Refusal } from '../refusal.js';
import { cadence, duration } from './cadence.js';

const DEFAULT_LOG_LIMIT = 16_384;
const NOT_IN_PREREQUISITE_STATE = '55000';

/** An excluded column that has been dropped has no number. */
const layoutColumn = z.object({ name: z.string(), number: z.int().optional() });

/** sql/42-layout.sql describes and writes it. */
const layout = z.object({
  sortBy: z.array(layoutColumn).optional(),
  where: z.object({ text: z.string() }).optional(),
  excluded: z.array(layoutColumn).optional(),
});
export type Layout = z.infer<typeof layout>;

/** Stored as JSON and carried by dumps. Only what the user chose is stored, so that defaults can change. */
export const mirrorOptions = z.object({
  /** The log's size in pages at which queries give up on it. Writers stop logging at twice that. */
  logLimit: z
    .int()
    .min(4)
    .max(2 ** 17)
    .optional(),
  /** Declared sidecars, as the user wrote them. */
  rollups: z.array(z.string()).optional(),
  paths: z.array(z.string()).optional(),
  hll: z.array(z.string()).optional(),
  /** The shim reads these two. A weight counts where the column is one of several fields. */
  search: z.array(z.object({ column: z.string(), weight: z.number().min(0).max(10_000) })).optional(),
  stemmer: z.literal('en').optional(),
  layout: layout.optional(),
  /** In percent of the mirror's size, for each kind of sidecar that nobody declared. */
  sidecarBudget: z.number().min(0).max(1000).optional(),
  refreshSchedule: cadence.optional(),
  /** The number of changed rows at which a refresh does not wait for its schedule. */
  refreshAfter: z.int().min(1).optional(),
  compactSchedule: cadence.optional(),
  sidecarSchedule: cadence.optional(),
  collectSchedule: cadence.optional(),
  /** How long a deleted row may stay in the mirror's files. */
  purgeWithin: duration.optional(),
});
export type MirrorOptions = z.infer<typeof mirrorOptions>;

export interface Mirror extends Table {
  readonly options: MirrorOptions;
  /** What is wrong with an option that was stored from SQL, and is left out above. It stops refreshes. */
  readonly flaw?: string;
  /** Null until the first refresh, as after a restore. */
  readonly log: number | null;
  readonly logName: string;
  /** The mirrored table that this one has become a partition of. That mirror then holds its leaves. */
  readonly coveredBy: string | null;
}

function checked(stored: Readonly<Record<string, unknown>>): Pick<Mirror, 'options' | 'flaw'> {
  const { data, error } = mirrorOptions.safeParse(stored);
  if (data) return { options: data };
  const sound = Object.entries(stored).filter(([name]) => !error.issues.some(({ path }) => path[0] === name));
  const flaw = error.issues.map(({ path, message }) => `option ${path.join('.')} is not valid: ${message}`).join('; ');
  return { options: mirrorOptions.parse(Object.fromEntries(sound)), flaw };
}

const storedOptions = z.record(z.string(), z.unknown());

const mirror: z.ZodType<Mirror> = table
  .extend({
    options: storedOptions,
    log: oid.nullable(),
    logName: z.string(),
    coveredBy: z.string().nullable(),
  })
  .transform((row) => ({ ...row, ...checked(row.options) }));

export function logLimit({ options }: Mirror): number {
  return options.logLimit ?? DEFAULT_LOG_LIMIT;
}

/** All mirrors, or that of one table. */
export function readMirrors(session: Session, only?: Pick<Table, 'oid'>): Promise<Mirror[]> {
  return session.rows(
    mirror,
    `SELECT c.oid, ${NAME_SQL} AS name, d.options::json, sift.log_name(c.oid) AS "logName",
       to_regclass(sift.log_name(c.oid))::oid AS log, sift.covering_mirror(c.oid) AS "coveredBy"
     FROM sift.definitions d JOIN pg_class c ON c.oid = d.relation
     WHERE $1::oid IS NULL OR c.oid = $1 ORDER BY name`,
    only?.oid,
  );
}

/** Options as `sift.add()` takes them: each replaces its earlier value, and null removes it. */
export type OptionChanges = Readonly<Record<string, unknown>>;

/** PostgreSQL's objections to a definition are for the user to act on. */
function refuse(error: unknown): never {
  if (!blamesText(error) && sqlState(error) !== NOT_IN_PREREQUISITE_STATE) throw error;
  const { message, hint } = error as pg.DatabaseError;
  throw new Refusal(message, hint ?? 'Nothing has been changed.');
}

/** What the mirror's options would be after the changes. Throws a Refusal if they cannot be made. */
export async function previewDefinition(
  session: Session,
  { oid }: Table,
  changes: OptionChanges,
): Promise<MirrorOptions> {
  const sql = 'SELECT sift.changed_definition($1::oid, $2)';
  return checked(await session.value(storedOptions, sql, oid, JSON.stringify(changes)).catch(refuse)).options;
}

/** Resolves to whether the mirror is new. */
export function changeDefinition(session: Session, { oid }: Table, changes: OptionChanges): Promise<boolean> {
  const sql = 'SELECT sift.define(quote_ident(current_user)::regrole, $1::oid, $2)';
  return session.value(z.boolean(), sql, oid, JSON.stringify(changes)).catch(refuse);
}

/** Gives the stored definition the names that its columns have now. */
export function followDefinition(session: Session, { oid }: Table): Promise<void> {
  return session.run('CALL sift.follow_definition($1::oid)', oid).catch(refuse);
}

export function removeDefinition(session: Session, { oid }: Table): Promise<void> {
  return session.run('SELECT sift.undefine($1::oid)', oid);
}

export interface Leaf extends Table {
  /** Why this leaf is left out of the mirror. */
  readonly obstacle: string | null;
  /** As last analysed, and at least 1. */
  readonly pages: number;
}

/** The table itself, or all its partitions that hold rows. Inheritance children are mirrors of their own. */
export async function leavesOf(session: Session, { oid, coveredBy }: Mirror): Promise<Leaf[]> {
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
