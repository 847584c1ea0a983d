// Copies a whole leaf into base files. Several backends spool ranges of units under one snapshot; then DuckDB loads
// them in heap order. Memory is bounded by DuckDB's limit, and the spool by the size of one base file.
import pg from 'pg';
import { z } from 'zod';
import { loadCsv } from '../mirror/csv.js';
import { type Part, UNIT_PAGES } from '../mirror/manifest.js';
import { isOutOfMemory, writePart } from './file.js';
import { describeLeaf, sameColumns } from './leaf.js';
import { Overtaken } from './locks.js';
import { Session } from './session.js';
import { type SpoolFile, sourceOf, spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

/** Copying a page, and loading it, each count as half of it. */
export type OnPages = (pages: number) => void;

export interface PageRange {
  readonly first: number;
  readonly stop: number;
}

/** Into as few equal ranges of whole units as `most` allows, in a number that the workers can share evenly. */
export function split({ first, stop }: PageRange, most: number, workers = 1): PageRange[] {
  const units = Math.ceil((stop - first) / UNIT_PAGES);
  const step = Math.ceil(units / (Math.ceil(units / most / workers) * workers)) * UNIT_PAGES;
  const ranges: PageRange[] = [];
  for (let page = first; page < stop; page += step) ranges.push({ first: page, stop: Math.min(page + step, stop) });
  return ranges;
}

export function joinSnapshot(session: Session, snapshot: string): Promise<void> {
  return session.run(`BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(snapshot)}`);
}

/** Runs `work` in the task's session, and in `extra` others that share its snapshot. */
async function inBackends(task: LeafTask, extra: number, work: (session: Session) => Promise<void>): Promise<void> {
  const checked = async (session: Session): Promise<void> => {
    await work(session);
    // An enum's labels can be renamed under any lock.
    if (!sameColumns(await describeLeaf(session, task.leaf), task.description)) throw new Overtaken();
  };
  const snapshot = extra > 0 ? await task.session.value(z.string(), 'SELECT pg_export_snapshot()') : '';
  const join = async (session: Session): Promise<void> => {
    await joinSnapshot(session, snapshot);
    await checked(session);
  };
  const others = Array.from({ length: extra }, () => Session.with(task.target, join, task.signal));
  for (const outcome of await Promise.allSettled([checked(task.session), ...others])) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

/** In heap order. */
async function spoolPages(task: LeafTask, pages: PageRange, onPages: OnPages): Promise<SpoolFile[]> {
  const { batchUnits, parallelism } = task.sizes;
  const isWorthSharing = pages.stop - pages.first > (batchUnits * UNIT_PAGES) / 4;
  const queue = [...split(pages, batchUnits, isWorthSharing ? parallelism : 1).entries()];
  const spooled: SpoolFile[][] = [];
  await inBackends(task, Math.min(queue.length, parallelism) - 1, async (session) => {
    try {
      for (let next = queue.shift(); next; next = queue.shift()) {
        const [index, { first, stop }] = next;
        spooled[index] = await spoolRows(task, session, `sift.read_pages(${task.leaf.oid}::oid, ${first}, ${stop})`);
        onPages((stop - first) / 2);
      }
    } finally {
      queue.length = 0;
    }
  });
  return spooled.flat();
}

/** As one part, unless the rows are so wide that DuckDB cannot hold 2048 of them. */
async function loadFiles(task: LeafTask, files: readonly SpoolFile[]): Promise<Part[]> {
  const { workspace, folder } = task;
  const parts: Part[] = [];
  for (let [done, step] = [0, files.length]; done < files.length; ) {
    const source = sourceOf(task, files.slice(done, done + step));
    try {
      parts.push(
        await writePart(workspace, folder, (catalog) =>
          loadCsv(workspace.connection, `CREATE TABLE ${catalog}.rows`, source),
        ),
      );
      done += step;
    } catch (error) {
      if (step === 1 || !isOutOfMemory(error)) throw error;
      step = Math.ceil(step / 4);
    }
  }
  return parts;
}

/** `pages` are at most those of one base file. */
export async function buildRange(task: LeafTask, pages: PageRange, onPages: OnPages): Promise<Part[]> {
  const parts = await loadFiles(task, await spoolPages(task, pages, onPages));
  await task.workspace.release();
  onPages((pages.stop - pages.first) / 2);
  return parts;
}

export async function buildBase(task: LeafTask, onPages: OnPages): Promise<Part[]> {
  const base: Part[] = [];
  for (const pages of split({ first: 0, stop: task.description.pages }, task.sizes.fileUnits)) {
    base.push(...(await buildRange(task, pages, onPages)));
  }
  return base;
}
