// A leaf as PostgreSQL's catalog describes it now, and comparisons of its columns with those of a generation.
import { z } from 'zod';
import type { Manifest } from '../../mirror/manifest.js';
import { type PgType, pgType } from '../../protocol/type.js';
import type { Session } from '../database/session.js';
import type { Table } from '../database/tables.js';

const describedColumn = z.object({
  name: z.string(),
  number: z.int(),
  facts: z.string(),
  type: pgType,
  labels: z.record(z.string(), z.string()).optional(),
  /** Its text in the rows that are older than it. Absent for NULL. */
  missing: z.string().optional(),
});
export type DescribedColumn = z.infer<typeof describedColumn>;

const leafDescription = z.object({
  /** Null if the log may lack a change. */
  facts: z.string().nullable(),
  pages: z.int(),
  /** The highest column number, and those of the excluded columns. */
  attributes: z.int(),
  excluded: z.array(z.int()),
  /** Those that a mirror can and may hold. */
  columns: z.array(describedColumn),
});
export type LeafDescription = z.infer<typeof leafDescription>;

/** Locks the leaf until the transaction ends. */
export function describeLeaf(session: Session, leaf: Table): Promise<LeafDescription> {
  return session.value(leafDescription, 'SELECT sift.describe_leaf($1::oid)', leaf.oid);
}

/** Types whose modifier only limits what may be written. */
const LIMITED = /^(numeric|varbit|time(stamp)?(tz)?)$/;

/** Two types of one form store the same datum alike. */
export function formOf({ oid, name, typmod = -1 }: PgType): string {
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

export function sameColumns(a: LeafDescription | Manifest, b: LeafDescription): boolean {
  const listed = ({ columns }: typeof a): string => JSON.stringify(columns.map(({ name, facts }) => [name, facts]));
  return listed(a) === listed(b);
}
