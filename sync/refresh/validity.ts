// Whether a generation still stands for its leaf. The rule is `sift.generation_problem` in sql/48-status.sql, where the
// view `sift.status` needs it. This file adds what PostgreSQL cannot see: the manifest's format, and the files.
//
// A query asks less, and of its own snapshot: mirror/relation.ts compares the facts of only the columns that it reads.
import { z } from 'zod';
import { type Manifest, parseManifest, partsIn } from '../../mirror/manifest.js';
import type { SyncSession } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { isIntact } from './file.js';
import type { LeafDescription } from './leaf.js';

export type LeafValidity =
  | { readonly kind: 'valid'; readonly manifest: Manifest }
  /** `problem` follows the leaf's name. With a `manifest`, only some columns have changed, and its files can be kept. */
  | { readonly kind: 'invalid'; readonly problem: string; readonly manifest?: Manifest };

const finding = z.object({ problem: z.string().nullable(), only_columns: z.boolean() });

/** Checks a published manifest or that of an unfinished build. It is undefined for a leaf that has none. */
export async function checkGeneration(
  session: SyncSession,
  dataDir: string,
  manifest: Manifest | undefined,
  description: LeafDescription,
): Promise<LeafValidity> {
  const { problem, only_columns: onlyColumns } = await session.value(
    finding,
    'SELECT to_json(sift.generation_problem($1, $2))',
    manifest && JSON.stringify({ facts: manifest.facts, columns: manifest.columns }),
    JSON.stringify(description),
  );
  if (!manifest || (problem !== null && !onlyColumns)) return { kind: 'invalid', problem: z.string().parse(problem) };
  if (!partsIn(manifest).every((part) => isIntact(dataDir, part))) {
    return { kind: 'invalid', problem: `has a file that is missing from ${dataDir}, or damaged` };
  }
  return problem === null ? { kind: 'valid', manifest } : { kind: 'invalid', problem, manifest };
}

/** Checks the leaf's current generation, as the session's snapshot sees it. */
export async function checkLeaf(
  session: SyncSession,
  dataDir: string,
  leaf: Table,
  description: LeafDescription,
): Promise<LeafValidity> {
  const sql = `SELECT manifest FROM (SELECT log FROM sift.captured_leaves WHERE leaf = $1 LIMIT 1) AS captured,
    sift.read_manifests(log, true, $1)`;
  const text = await session.value(z.string().optional(), sql, leaf.oid);
  const manifest = text === undefined ? undefined : parseManifest(text);
  if (text !== undefined && !manifest) return { kind: 'invalid', problem: 'was copied by another version of sift' };
  return checkGeneration(session, dataDir, manifest, description);
}
