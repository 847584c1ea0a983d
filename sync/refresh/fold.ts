// Folds a leaf's log into a new delta file: the old delta, less the rows that have left, plus the live rows.
import { z } from 'zod';
import { duck, joinSql, type Sql, tableIn } from '../../kernels/sql.js';
import { unionAll } from '../../kernels/storage.js';
import type { Encoding, Rows } from '../../kernels/value.js';
import { loadCsv, parseIntegers } from '../../mirror/csv.js';
import { lostTests } from '../../mirror/leaf.js';
import type { LiveRows } from '../../mirror/live-rows.js';
import { type Delta, deltasIn, type Manifest, partsIn, total } from '../../mirror/manifest.js';
import { addressed, partRows, selectAddressed } from '../../mirror/part.js';
import { type AddressRange, around, gapsIn } from '../../mirror/ranges.js';
import { noRows } from '../../mirror/relation.js';
import { Removal, within, without } from '../../mirror/removal.js';
import { storedRows } from '../../mirror/workspace.js';
import { INT8 } from '../../protocol/builtins.js';
import { numbersOf, writePart } from './file.js';
import { orderClause } from './leaf-layout.js';
import { sourceOf, spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

const MOST_GAPS = 3;

/** What a leaf's log holds, under the refresh's snapshot. */
export interface Changes {
  readonly removal: Removal;
  readonly live: LiveRows | undefined;
}

/**
 * Reads the leaf's log, and the heap rows that it adds. With `withAdded`, the added addresses count as removed too. A
 * resumed build needs that, since its files may hold those rows already.
 */
export async function readChanges(task: LeafTask, withAdded = false): Promise<Changes> {
  const { session, workspace, leaf } = task;
  const removed = await session.value(
    z.instanceof(Buffer),
    'SELECT sift.read_removed($1::oid, $2)',
    leaf.oid,
    withAdded,
  );
  const removal = new Removal(workspace, parseIntegers(removed));
  const files = await spoolRows(task, session, 'added');
  if (files.length === 0) return { removal, live: undefined };
  const [table, source] = [workspace.tableName(), sourceOf(task, files)];
  const encodings = await loadCsv(workspace.connection, duck`CREATE TEMP TABLE ${table}`, source);
  return { removal, live: { ...storedRows(table, source.types, encodings), table, most: Infinity } };
}

/** How much a delta changes: the number of rows that it adds or removes, whichever is larger. */
export function churnOf({ rows, lost }: Delta): number {
  return Math.max(rows, total(lost));
}

/**
 * The delta that this fold keeps as it is, if any. A small delta is rewritten with the new changes. One that has grown
 * to `most` rows is kept as the manifest's `settled` delta, unless there is one already, in which case the two are
 * merged.
 */
function deltaToKeep({ settled, delta }: Manifest, most: number): Delta | undefined {
  if (!delta || churnOf(delta) < most) return settled;
  return settled ? undefined : delta;
}

interface Losses {
  /** Of the columns `removed` and `part`. */
  readonly selects: readonly Sql[];
  readonly ranges: AddressRange[][];
}

/** The rows that the first `kept` parts lose to the rewritten deltas, and to the log. */
async function lossesOf({ workspace }: LeafTask, manifest: Manifest, kept: number, removal: Removal): Promise<Losses> {
  const rewritten = deltasIn(manifest).slice(kept - manifest.base.length);
  const selects = [duck`SELECT NULL::BIGINT AS removed, NULL::INTEGER AS part WHERE false`];
  for (const { file } of rewritten)
    selects.push(duck`FROM ${await workspace.tableOf(file, 'removed')} WHERE part < ${kept}`);
  const ranges: AddressRange[][] = [];
  for (const [index, part] of partsIn(manifest).slice(0, kept).entries()) {
    const tests = await removal.tests(part);
    for (const test of tests) {
      const rows = within(await workspace.tableOf(part.file, 'rows'), test);
      selects.push(duck`SELECT address, ${index} FROM ${without(rows, await lostTests(workspace, manifest, index))}`);
    }
    const whole: AddressRange = [part.first, part.last];
    const dirty = [...rewritten.flatMap((each) => each.ranges[index] ?? []), ...tests.flatMap((test) => test.ranges)];
    ranges.push(dirty.length > 0 ? around(whole, gapsIn(whole, dirty, MOST_GAPS)) : []);
  }
  return { selects, ranges };
}

/**
 * Writes the new delta file, and returns the manifest that has it. With no changes, it returns the manifest as it was.
 */
export async function foldLog(task: LeafTask, manifest: Manifest, { removal, live }: Changes): Promise<Manifest> {
  if (removal.isEmpty && !live) return manifest;
  const { workspace, description } = task;
  const settled = deltaToKeep(manifest, task.sizes.deltaRows);
  const kept = manifest.base.length + (settled ? 1 : 0);
  const placed = description.columns.map(({ type }, index) => ({ type, index }));
  const arms: Rows[] = [];
  for (const [index, part] of partsIn(manifest).entries()) {
    if (index < kept || part.rows === 0) continue;
    const rows = await partRows(workspace, part, placed);
    const tests = [...(await removal.tests(part)), ...(await lostTests(workspace, manifest, index))];
    arms.push(addressed({ ...rows, from: without(rows.from, tests) }));
  }
  if (live) arms.push(addressed(live));
  const all = arms.length > 0 ? unionAll(arms) : noRows([INT8, ...placed.map(({ type }) => type)]);
  const columns = all.values.slice(1);
  const { selects, ranges } = await lossesOf(task, manifest, kept, removal);

  let lost: number[] = [];
  const fill = async (catalog: string): Promise<readonly Encoding[]> => {
    const order = orderClause(manifest, description);
    await workspace.run(duck`CREATE TABLE ${tableIn(catalog, 'rows')} AS FROM (${selectAddressed(all)}) ${order}`);
    await workspace.run(
      duck`CREATE TABLE ${tableIn(catalog, 'removed')} AS ${joinSql(selects, ' UNION ALL ')} ORDER BY 2, 1`,
    );
    const counts = ranges.map((_, index) => duck`count(*) FILTER (part = ${index})`);
    if (kept > 0) lost = await numbersOf(workspace, duck`SELECT ${counts} FROM ${tableIn(catalog, 'removed')}`);
    return columns.map(({ encoding }) => encoding);
  };
  const part = await writePart(workspace, task.folder, description.pages, fill, manifest);
  return { ...manifest, settled, delta: { ...part, lost, ranges } };
}
