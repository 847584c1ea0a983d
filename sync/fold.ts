// Folds a leaf's log into a new delta file: the old delta, less the rows that have left, plus the live rows.
import { z } from 'zod';
import { unionAll } from '../kernels/storage.js';
import { at, native, type Rows } from '../kernels/value.js';
import { loadCsv, storeColumns } from '../mirror/csv.js';
import type { Delta, Manifest } from '../mirror/manifest.js';
import { type LiveRows, noRows } from '../mirror/relation.js';
import { Removal, without } from '../mirror/removal.js';
import { storedRows } from '../mirror/workspace.js';
import type { PgType } from '../protocol/type.js';
import { numbersOf, writePart } from './file.js';
import { sourceOf, spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

const ADDRESS_TYPE: PgType = { oid: 20, name: 'int8' };

/** What a leaf's log holds, under the refresh's snapshot. */
export interface Changes {
  readonly removal: Removal;
  readonly live: LiveRows | undefined;
}

export async function readChanges(task: LeafTask): Promise<Changes> {
  const { session, workspace, leaf } = task;
  const removed = await session.value(z.instanceof(Buffer), 'SELECT sift.read_removed($1::oid)', leaf.oid);
  const removal = new Removal(workspace, removed);
  const files = await spoolRows(task, session, `sift.read_added(${leaf.oid}::oid)`);
  if (files.length === 0) return { removal, live: undefined };
  const [table, source] = [workspace.tableName(), sourceOf(task, files)];
  const encodings = await loadCsv(workspace.connection, `CREATE TEMP TABLE ${table}`, source);
  return { removal, live: { ...storedRows(table, source.types, encodings), most: Infinity } };
}

/** With the address as the first value. */
function addressed({ from, values }: Rows): Rows {
  return { from, values: [native(ADDRESS_TYPE, 'address'), ...values] };
}

/** A query for the addresses of all the base rows that have left, before and now. */
async function lostAddresses({ workspace }: LeafTask, { base, delta }: Manifest, removal: Removal): Promise<string> {
  const selects = ['SELECT NULL::BIGINT AS removed WHERE false'];
  if (delta) selects.push(`SELECT removed FROM ${await workspace.attach(delta.file)}.removed`);
  for (const part of base) {
    for (const { key, table } of await removal.tests(part)) {
      selects.push(
        `SELECT address FROM ${await workspace.attach(part.file)}.rows SEMI JOIN ${table} ON ${key} = removed`,
      );
    }
  }
  return `${selects.join(' UNION ')} ORDER BY 1`;
}

export async function foldLog(task: LeafTask, manifest: Manifest, { removal, live }: Changes): Promise<Delta> {
  const { workspace } = task;
  const { base, delta } = manifest;
  const types = task.description.columns.map(({ type }) => type);
  const arms = live ? [addressed(live)] : [];
  if (delta && delta.rows > 0) {
    const from = without(`${await workspace.attach(delta.file)}.rows`, await removal.tests(delta));
    arms.unshift(addressed(storedRows(from, types, delta.encodings)));
  }
  const { from, values } = arms.length > 0 ? unionAll(arms) : noRows([ADDRESS_TYPE, ...types]);
  const columns = values.slice(1);

  let lost: number[] = [];
  const part = await writePart(workspace, task.folder, async (catalog) => {
    const items = [`${at(values, 0).sql} AS address`, ...storeColumns(columns)];
    await workspace.connection.run(`CREATE TABLE ${catalog}.rows AS SELECT ${items.join(', ')} FROM ${from};
      CREATE TABLE ${catalog}.removed AS ${await lostAddresses(task, manifest, removal)}`);
    const counts = base.map(({ first, last }) => `count(*) FILTER (removed BETWEEN ${first} AND ${last})`);
    lost = await numbersOf(workspace, `SELECT ${counts.join(', ')} FROM ${catalog}.removed`);
    return columns.map(({ encoding }) => encoding);
  });
  return { ...part, lost };
}
