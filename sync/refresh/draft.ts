// A draft records the base files that an unfinished build has written, so that the next attempt can go on from there.
//
// Those files were read under older snapshots, which is safe. A leaf's entries count until a generation of it is
// published, so as long as none has been, the log names every address that may have changed since.
import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { manifestSchema } from '../../mirror/manifest.js';
import type { LeafTask } from './task.js';

/**
 * A draft is ignored after this long, and its files are deleted. They take space, and may hold rows that have been
 * deleted.
 */
const KEPT_MS: number = 12 * 3_600_000;

const draft = z.object({ epoch: z.string(), nextPage: z.int().nonnegative(), manifest: manifestSchema });
export type Draft = z.infer<typeof draft>;

export function draftName(leaf: number): string {
  return `draft-${leaf}.json`;
}

function pathOf({ target, folder, leaf }: LeafTask): string {
  return join(target.dataDir, folder, draftName(leaf.oid));
}

/**
 * A text that must be unchanged for a draft to be resumed. It changes when the leaf's next generation is published. It
 * also changes after a restart, a failover or a crash (which resets the statistics), since those can undo transactions
 * that the draft has seen.
 */
export function epochOf({ session, mirror, leaf }: LeafTask): Promise<string> {
  return session.value(
    z.string(),
    `SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
       extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
       (SELECT hashtextextended(manifest, 0) FROM sift.read_manifests($1, true, $2)))`,
    mirror.log,
    leaf.oid,
  );
}

/** Undefined if the file is missing, damaged or too old. */
export function draftAt(path: string): Draft | undefined {
  try {
    if (Date.now() - statSync(path).mtimeMs > KEPT_MS) return undefined;
    return draft.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}

export function readDraft(task: LeafTask): Draft | undefined {
  return draftAt(pathOf(task));
}

export function writeDraft(task: LeafTask, written: Draft): void {
  writeFileSync(`${pathOf(task)}.new`, JSON.stringify(written));
  renameSync(`${pathOf(task)}.new`, pathOf(task));
}

export function discardDraft(task: LeafTask): void {
  rmSync(pathOf(task), { force: true });
}
