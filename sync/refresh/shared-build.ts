// Shares a large build among processes. The leader, which holds the mirror's lock, exports its snapshot and publishes
// the generation. The other workers only write base files for ranges of pages. The leader copies any range that they
// fail to deliver.
import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { at } from '../../kernels/value.js';
import { openEngine } from '../../mirror/engine.js';
import { mirrorFolder } from '../../mirror/layout.js';
import { type Part, UNIT_PAGES } from '../../mirror/manifest.js';
import { oid } from '../../protocol/type.js';
import { Preempted } from '../database/contention.js';
import { withPausableSession } from '../database/guarded-session.js';
import { leavesOf, readMirrors } from '../database/mirrors.js';
import { databaseIdentity, SyncSession, type SyncTarget } from '../database/session.js';
import { buildRange, joinSnapshot, type OnPages, type OnParts, split } from './build.js';
import { withWorkspace } from './file.js';
import { describeLeaf, manifestColumns } from './leaf.js';
import { leafLayout } from './leaf-layout.js';
import { DEFAULT_SIZES, type Sizes } from './sizes.js';
import type { PageRange } from './spool.js';
import type { LeafTask } from './task.js';

/** Asks a worker to copy a range of pages. It passes through Redis, so it holds no name, SQL or value. */
export const rangeRequest = z.object({
  mirror: oid,
  leaf: oid,
  snapshot: z.string().regex(/^[0-9A-F-]+$/),
  pages: z.object({ first: z.int().nonnegative(), stop: z.int().positive() }),
  /** The leader's `inputsDigest`. A worker that computes another would write files that do not fit, and so refuses. */
  digest: z.string(),
});
export type RangeRequest = z.infer<typeof rangeRequest>;

export interface BuildWorkers {
  /** How many processes can copy ranges, this one included. */
  readonly size: number;
  /** Has some worker copy the range. Undefined if none did. */
  copy(request: RangeRequest, signal: AbortSignal): Promise<Part[] | undefined>;
}

/** The smallest range that is worth a file of its own, as a share of a full base file. */
const SMALLEST_RANGE = 1 / 32;

/** A hash of all that a range's files depend on, besides the snapshot and the pages. */
function inputsDigest({ mirror, description }: LeafTask): string {
  return hash('sha256', JSON.stringify([mirror.options, description.facts, manifestColumns(description)]));
}

/**
 * Whether a worker's file is in this mirror's folder. One that has another data directory writes where no query looks.
 */
function isHere({ target, folder }: LeafTask, { file, bytes }: Part): boolean {
  return (
    file.startsWith(`${folder}/`) && statSync(join(target.dataDir, file), { throwIfNoEntry: false })?.size === bytes
  );
}

export function isWorthSharing({ description, sizes }: LeafTask): boolean {
  return description.pages > (sizes.batchUnits * UNIT_PAGES) / 4;
}

/** Like `buildBase`, but it asks the workers for all the ranges at once. */
export async function buildWithWorkers(
  task: LeafTask,
  buildWorkers: BuildWorkers,
  first: number,
  onPages: OnPages,
  onParts: OnParts,
): Promise<Part[]> {
  const { mirror, leaf, description, sizes, session, signal } = task;
  const mostRanges = Math.floor(
    (description.pages - first) / Math.max(sizes.fileUnits * SMALLEST_RANGE, 1) / UNIT_PAGES,
  );
  const workers = Math.max(Math.min(buildWorkers.size, mostRanges), 1);
  const ranges = split({ first, stop: description.pages }, sizes.fileUnits, workers);
  const snapshot = await session.value(z.string(), 'SELECT pg_export_snapshot()');
  const delivered: Part[][] = [];
  const deliver = (index: number, parts: Part[]): void => {
    delivered[index] = parts;
    const done = ranges.findIndex((_, each) => !delivered[each]);
    if (done > index) onParts(delivered.slice(0, done).flat(), at(ranges, done).first);
  };
  const requestRange = async (pages: PageRange, index: number): Promise<void> => {
    const parts = await buildWorkers.copy(
      { mirror: mirror.oid, leaf: leaf.oid, snapshot, pages, digest: inputsDigest(task) },
      signal,
    );
    if (signal.aborted || !parts?.every((part) => isHere(task, part))) return;
    onPages(pages.stop - pages.first);
    deliver(index, parts);
  };
  await Promise.all(ranges.map(requestRange));
  signal.throwIfAborted();
  for (const [index, pages] of ranges.entries()) {
    if (!delivered[index]) deliver(index, await buildRange(task, pages, onPages));
  }
  return delivered.flat();
}

export interface CopiedRange {
  readonly table: string;
  readonly parts: Part[];
}

/** A worker's side of a shared build. Like the leader, it stops for DDL and for a pause. */
export function copyRequestedRange(
  target: SyncTarget,
  request: RangeRequest,
  chosenSizes: Partial<Sizes> | undefined,
  stop: AbortSignal,
): Promise<CopiedRange> {
  const sizes = { ...DEFAULT_SIZES, ...chosenSizes };
  const copy = async (watcher: SyncSession): Promise<CopiedRange> => {
    const [mirror] = await readMirrors(watcher, { oid: request.mirror });
    const leaf = mirror && (await leavesOf(watcher, mirror)).find((each) => each.oid === request.leaf);
    if (!mirror?.log || !leaf) throw new Preempted();
    const folder = mirrorFolder(await databaseIdentity(watcher), mirror.oid);
    const engine = await openEngine(target.dataDir, {
      memoryLimit: sizes.memoryLimit,
      threads: sizes.parallelism,
      minFreeBytes: target.minFreeBytes,
    });
    const build = (session: SyncSession, signal: AbortSignal): Promise<Part[]> =>
      withWorkspace(engine, signal, async (workspace) => {
        await joinSnapshot(session, request.snapshot);
        const description = await describeLeaf(session, leaf);
        const layout = await leafLayout(session, leaf, description, mirror.options.layout);
        const task = { target, session, workspace, mirror, leaf, description, layout, folder, sizes, signal };
        if (inputsDigest(task) !== request.digest) throw new Preempted();
        return buildRange(task, request.pages, () => {});
      });
    const guard = { watcher, mirror: mirror.oid, relations: [leaf.oid, mirror.log] };
    const parts = await withPausableSession(target, guard, stop, build).finally(() => engine.close());
    return { table: leaf.name, parts };
  };
  return SyncSession.with(target, copy, stop);
}
