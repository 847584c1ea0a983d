// Copies a whole leaf into base files. Several backends spool ranges of units under one snapshot; then DuckDB loads
// them in heap order. Memory is bounded by DuckDB's limit, and the spool by the size of one base file.
import { availableParallelism } from 'node:os';
import pg from 'pg';
import { z } from 'zod';
import { loadCsv } from '../mirror/csv.js';
import type { Part } from '../mirror/manifest.js';
import { writePart } from './file.js';
import { describeLeaf, sameColumns } from './leaf.js';
import { Overtaken } from './locks.js';
import { Session } from './session.js';
import { spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

const UNIT_PAGES = 256;
const MAX_BACKENDS = 4;

export interface BuildSizes {
  /** Units in one base file. */
  readonly fileUnits: number;
  /** Units that one backend copies at a time. */
  readonly batchUnits: number;
}

const DEFAULT_SIZES: BuildSizes = { fileUnits: 2048, batchUnits: 32 };

/** Copying a page, and loading it, each count as half of it. */
export type OnPages = (pages: number) => void;

interface PageRange {
  readonly first: number;
  readonly stop: number;
}

/** Into as few equal ranges of whole units as `most` allows. */
function split({ first, stop }: PageRange, most: number): PageRange[] {
  const units = Math.ceil((stop - first) / UNIT_PAGES);
  const step = Math.ceil(units / Math.ceil(units / most)) * UNIT_PAGES;
  const ranges: PageRange[] = [];
  for (let page = first; page < stop; page += step) ranges.push({ first: page, stop: Math.min(page + step, stop) });
  return ranges;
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
    await session.run(`BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(snapshot)}`);
    await checked(session);
  };
  const others = Array.from({ length: extra }, () => Session.with(task.target, join, task.signal));
  for (const outcome of await Promise.allSettled([checked(task.session), ...others])) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

async function buildPart(task: LeafTask, pages: PageRange, batchUnits: number, onPages: OnPages): Promise<Part[]> {
  const { workspace, leaf, description } = task;
  const types = description.columns.map(({ type }) => type);
  const batches = split(pages, batchUnits).map((range) => ({ ...range, path: workspace.spoolPath() }));
  const queue = [...batches];
  let longestLine = 0;
  await inBackends(task, Math.min(batches.length, availableParallelism(), MAX_BACKENDS) - 1, async (session) => {
    try {
      for (let batch = queue.shift(); batch; batch = queue.shift()) {
        const call = `sift.read_pages(${leaf.oid}::oid, ${batch.first}, ${batch.stop})`;
        const longest = await spoolRows(session, call, types.length, batch.path);
        longestLine = Math.max(longestLine, longest);
        onPages((batch.stop - batch.first) / 2);
      }
    } finally {
      queue.length = 0;
    }
  });

  const source = { files: batches.map(({ path }) => path), longestLine, fromHeap: true, types };
  const fill = (catalog: string): ReturnType<typeof loadCsv> =>
    loadCsv(workspace.connection, `CREATE TABLE ${catalog}.rows`, source);
  const parts = longestLine === 0 ? [] : [await writePart(workspace, task.folder, fill)];
  await workspace.release();
  onPages((pages.stop - pages.first) / 2);
  return parts;
}

export async function buildBase(task: LeafTask, onPages: OnPages, sizes: BuildSizes = DEFAULT_SIZES): Promise<Part[]> {
  const base: Part[] = [];
  for (const pages of split({ first: 0, stop: task.description.pages }, sizes.fileUnits)) {
    base.push(...(await buildPart(task, pages, sizes.batchUnits, onPages)));
  }
  return base;
}
