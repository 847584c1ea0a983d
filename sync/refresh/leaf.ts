// A leaf as PostgreSQL's catalog describes it now, and comparisons of its columns with those of a generation.
import { z } from 'zod';
import type { Manifest } from '../../mirror/manifest.js';
import { type PgType, pgType } from '../../protocol/type.js';
import type { SyncSession } from '../database/session.js';
import type { Table } from '../database/tables.js';

const describedColumn = z.object({
  name: z.string(),
  number: z.int(),
  facts: z.string(),
  type: pgType,
  labels: z.record(z.string(), z.string()).optional(),
  /** The text of its value in the rows that were written before it was added. Absent if that is NULL. */
  missing: z.string().optional(),
});
export type DescribedColumn = z.infer<typeof describedColumn>;

const leafDescription = z.object({
  /** What a generation relies on in the catalog, as text. Null if the log may lack a change. */
  facts: z.string().nullable(),
  pages: z.int(),
  /** The highest column number, counting dropped columns. */
  attributes: z.int(),
  /** The numbers of the columns in --exclude-columns. */
  excluded: z.array(z.int()),
  /** The columns that the mirror holds: those that are not excluded, and whose type it can store. */
  columns: z.array(describedColumn),
});
export type LeafDescription = z.infer<typeof leafDescription>;

/** Locks the leaf until the transaction ends. */
export function describeLeaf(session: SyncSession, leaf: Table): Promise<LeafDescription> {
  return session.value(leafDescription, 'SELECT sift.describe_leaf($1::oid)', leaf.oid);
}

/** Types whose modifier only limits what may be written. */
const LIMITED = /^(numeric|varbit|time(stamp)?(tz)?)$/;

/**
 * Names how a type's values are written. If a column's type changes to another of the same form, as from varchar(10) to
 * text, the values in the files are still right.
 */
export function formOf({ oid, name, typmod = -1, layout }: PgType): string {
  if (layout !== undefined) return `${oid}/${layout}`;
  if (name === 'text' || name === 'varchar') return 'text';
  return typmod < 0 || LIMITED.test(name) ? `${oid}` : `${oid}/${typmod}`;
}

export function manifestColumns({ columns }: LeafDescription): Manifest['columns'] {
  return columns.map(({ name, number, facts, type, labels }) => ({ name, number, facts, form: formOf(type), labels }));
}

/** Whether `a` has each column of `b`, under whatever name. */
export function holdsColumns(a: LeafDescription | Manifest, b: LeafDescription): boolean {
  const held = new Set(a.columns.map(({ facts }) => facts));
  return b.columns.every(({ facts }) => held.has(facts));
}

/** Whether both have the same columns, in the same order and under the same names. */
export function sameColumns(a: LeafDescription | Manifest, b: LeafDescription): boolean {
  const listed = ({ columns }: typeof a): string => JSON.stringify(columns.map(({ name, facts }) => [name, facts]));
  return listed(a) === listed(b);
}
