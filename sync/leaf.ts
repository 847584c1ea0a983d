// One leaf as PostgreSQL has it, beside the generation that was made of it.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { type Manifest, parseManifest, partsIn } from '../mirror/manifest.js';
import { pgType } from '../protocol/type.js';
import type { Session } from './session.js';
import type { Table } from './tables.js';

const leafDescription = z.object({
  /** Null if the log may lack a change. */
  facts: z.string().nullable(),
  pages: z.int(),
  /** Those that a mirror can hold. */
  columns: z.array(z.object({ name: z.string(), facts: z.string(), type: pgType })),
});
export type LeafDescription = z.infer<typeof leafDescription>;

export type Verdict =
  | { readonly kind: 'valid'; readonly manifest: Manifest }
  /** `problem` is a predicate of the leaf. */
  | { readonly kind: 'invalid'; readonly problem: string };

/** Locks the leaf until the transaction ends. */
export function describeLeaf(session: Session, leaf: Table): Promise<LeafDescription> {
  return session.value(leafDescription, 'SELECT sift.describe_leaf($1::oid)', leaf.oid);
}

export function columnFacts({ columns }: LeafDescription | Manifest): Manifest['columns'] {
  return columns.map(({ name, facts }) => ({ name, facts }));
}

export function sameColumns(a: LeafDescription | Manifest, b: LeafDescription): boolean {
  return JSON.stringify(columnFacts(a)) === JSON.stringify(columnFacts(b));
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
  if (description.facts === null) return invalid('has changes that were not logged');
  if (manifest.facts !== description.facts) return invalid('was truncated or rewritten, or had its triggers changed');
  if (!sameColumns(manifest, description)) return invalid('has columns that have changed');
  const intact = partsIn(manifest).every(
    ({ file, bytes }) => statSync(join(dataDir, file), { throwIfNoEntry: false })?.size === bytes,
  );
  return intact ? { kind: 'valid', manifest } : invalid(`has a file that is missing from ${dataDir}, or damaged`);
}
