// One leaf as PostgreSQL has it, beside the generation that was made of it.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { type Manifest, parseManifest, partsIn } from '../../mirror/manifest.js';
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

export type Verdict =
  | { readonly kind: 'valid'; readonly manifest: Manifest }
  /** `problem` is a predicate of the leaf. With a `manifest`, it concerns only some columns. */
  | { readonly kind: 'invalid'; readonly problem: string; readonly manifest?: Manifest };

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

/** Why the generation's files are of no use to the next, if so. */
export function obstacleTo(manifest: Manifest, dataDir: string, description: LeafDescription): string | undefined {
  if (description.facts === null) return 'has changes that were not logged';
  if (manifest.facts !== description.facts) return 'was truncated or rewritten, or had its triggers changed';
  if (manifest.columns.some(({ number }) => description.excluded.includes(number))) {
    return 'has files that hold an excluded column';
  }
  const intact = partsIn(manifest).every(
    ({ file, bytes }) => statSync(join(dataDir, file), { throwIfNoEntry: false })?.size === bytes,
  );
  return intact ? undefined : `has a file that is missing from ${dataDir}, or damaged`;
}

/** Whether the leaf's generation can be brought up to date from the log. */
export async function judgeLeaf(
  session: Session,
  dataDir: string,
  leaf: Table,
  description: LeafDescription,
): Promise<Verdict> {
  const invalid = (problem: string): Verdict => ({ kind: 'invalid', problem });
  const text = await session.value(
    z.string().optional(),
    'SELECT manifest FROM sift.manifests WHERE leaf = $1',
    leaf.oid,
  );
  if (text === undefined) return invalid('has not been copied yet');
  const manifest = parseManifest(text);
  if (!manifest) return invalid('was copied by another version of sift');
  const obstacle = obstacleTo(manifest, dataDir, description);
  if (obstacle !== undefined) return invalid(obstacle);
  if (!holdsColumns(manifest, description))
    return { kind: 'invalid', problem: 'has columns that have changed', manifest };
  return { kind: 'valid', manifest };
}
