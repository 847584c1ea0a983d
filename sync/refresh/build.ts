// Copies a whole leaf into base files. Several backends spool ranges of units under one snapshot; then DuckDB loads
// them, in heap order unless the mirror is sorted. Memory is bounded by DuckDB's limit, and the spool by one base file.
import pg from 'pg';
import { z } from 'zod';
import { duck, tableIn } from '../../kernels/sql.js';
import type { Encoding, Rows } from '../../kernels/value.js';
import { loadCsv } from '../../mirror/csv.js';
import { type Part, UNIT_PAGES } from '../../mirror/manifest.js';
import { spoolCsv, storedRows } from '../../mirror/workspace.js';
import { Preempted } from '../database/contention.js';
import { withGuardedSession } from '../database/guarded-session.js';
import type { SyncSession } from '../database/session.js';
import { isOutOfMemory, writePart } from './file.js';
import { type DescribedColumn, describeLeaf, holdsColumns } from './leaf.js';
import { orderClause } from './leaf-layout.js';
import { type PageRange, type SpoolFile, sourceOf, spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

/** Reports progress, in heap pages. Copying a page and loading it each count as half of it. */
export type OnPages = (pages: number) => void;

/**
 * Splits the pages into equal ranges of at most `most` units. It makes as few as it can, in a number that the workers
 * can share evenly.
 */
export function split({ first, stop }: PageRange, most: number, workers = 1): PageRange[] {
  const units = Math.ceil((stop - first) / UNIT_PAGES);
  const step = Math.ceil(units / (Math.ceil(units / most / workers) * workers)) * UNIT_PAGES;
  const ranges: PageRange[] = [];
  for (let page = first; page < stop; page += step) ranges.push({ first: page, stop: Math.min(page + step, stop) });
  return ranges;
}

export function joinSnapshot(session: SyncSession, snapshot: string): Promise<void> {
  return session.run(`BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(snapshot)}`);
}

/** Runs `work` in the task's session, and in `extra` others that share its snapshot. */
async function inBackends(task: LeafTask, extra: number, work: (session: SyncSession) => Promise<void>): Promise<void> {
  const checked = async (session: SyncSession): Promise<void> => {
    await work(session);
    // An enum's label can be renamed whatever lock we hold, and the copied text would then not match the description.
    if (!holdsColumns(await describeLeaf(session, task.leaf), task.description)) throw new Preempted();
  };
  const snapshot = extra > 0 ? await task.session.value(z.string(), 'SELECT pg_export_snapshot()') : '';
  const join = async (session: SyncSession): Promise<void> => {
    await joinSnapshot(session, snapshot);
    await checked(session);
  };
  const guard = { relations: [task.leaf.oid, task.mirror.log ?? task.leaf.oid] };
  const others = Array.from({ length: extra }, () => withGuardedSession(task.target, guard, task.signal, join));
  for (const outcome of await Promise.allSettled([checked(task.session), ...others])) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

/** Copies the pages to spool files, with several backends if there are enough pages. The files are in heap order. */
async function spoolPages(task: LeafTask, pages: PageRange, onPages: OnPages): Promise<SpoolFile[]> {
  const { batchUnits, parallelism } = task.sizes;
  const isWorthSharing = pages.stop - pages.first > (batchUnits * UNIT_PAGES) / 4;
  const queue = [...split(pages, batchUnits, isWorthSharing ? parallelism : 1).entries()];
  const spooled: SpoolFile[][] = [];
  await inBackends(task, Math.max(Math.min(queue.length, parallelism) - 1, 0), async (session) => {
    try {
      for (let next = queue.shift(); next; next = queue.shift()) {
        const [index, { first, stop }] = next;
        spooled[index] = await spoolRows(task, session, { first, stop });
        onPages((stop - first) / 2);
      }
    } finally {
      queue.length = 0;
    }
  });
  return spooled.flat();
}

/**
 * Loads the spool files as one part. If the rows are so wide that DuckDB runs out of memory, it makes several smaller
 * parts.
 */
async function loadFiles(task: LeafTask, files: readonly SpoolFile[]): Promise<Part[]> {
  const { workspace, folder } = task;
  const order = orderClause(task.layout, task.description);
  const parts: Part[] = [];
  for (let [done, step] = [0, files.length]; done < files.length; ) {
    const source = sourceOf(task, files.slice(done, done + step));
    const fill = (catalog: string): Promise<readonly Encoding[]> =>
      loadCsv(workspace.connection, duck`CREATE TABLE ${tableIn(catalog, 'rows')}`, source, order);
    try {
      parts.push(await writePart(workspace, folder, task.description.pages, fill, task.layout));
      done += step;
    } catch (error) {
      if (step === 1 || !isOutOfMemory(error)) throw error;
      step = Math.ceil(step / 4);
    }
  }
  return parts;
}

/** Copies a range of pages into base files. The range must be no larger than `sizes.fileUnits`. */
export async function buildRange(task: LeafTask, pages: PageRange, onPages: OnPages): Promise<Part[]> {
  const parts = await loadFiles(task, await spoolPages(task, pages, onPages));
  await task.workspace.release();
  onPages((pages.stop - pages.first) / 2);
  return parts;
}

/**
 * Called each time that all the pages before `nextPage` are on disk, with their parts, so that a draft can be saved.
 */
export type OnParts = (parts: readonly Part[], nextPage: number) => void;

/** Copies the pages from `first` to the end of the leaf into base files. */
export async function buildBase(task: LeafTask, first: number, onPages: OnPages, onParts: OnParts): Promise<Part[]> {
  const base: Part[] = [];
  for (const pages of split({ first, stop: task.description.pages }, task.sizes.fileUnits)) {
    base.push(...(await buildRange(task, pages, onPages)));
    onParts(base, pages.stop);
  }
  return base;
}

/** Some columns of the whole leaf, in a temporary table that also has `address`. */
export async function copyColumns(whole: LeafTask, columns: readonly DescribedColumn[]): Promise<Rows> {
  const task = { ...whole, description: { ...whole.description, columns: [...columns] } };
  const { workspace, description } = task;
  const files = await spoolPages(task, { first: 0, stop: description.pages }, () => {});
  const source = { ...sourceOf(task, files), ...(files.length === 0 && spoolCsv(workspace, [], columns.length + 1)) };
  const table = workspace.tableName();
  return storedRows(table, source.types, await loadCsv(workspace.connection, duck`CREATE TEMP TABLE ${table}`, source));
}
