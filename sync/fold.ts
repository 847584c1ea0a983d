// Folds a leaf's log into a new delta file: the old delta, less the rows that have left, plus the live rows.
import { z } from 'zod';
import { unionAll } from '../kernels/storage.js';
import { at, type Encoding, native, type Rows } from '../kernels/value.js';
import { loadCsv, storeColumns, storedColumn } from '../mirror/csv.js';
import type { Delta, Manifest } from '../mirror/manifest.js';
import { noRows } from '../mirror/relation.js';
import { Removal, without } from '../mirror/removal.js';
import type { PgType } from '../protocol/type.js';
import { numbersOf, writePart } from './file.js';
import { sourceOf, spoolRows } from './spool.js';
import type { LeafTask } from './task.js';

const ADDRESS_TYPE: PgType = { oid: 20, name: 'int8' };

/** With the address as the first value. */
function addressedRows({ description }: LeafTask, from: string, encodings: readonly Encoding[]): Rows {
  const columns = description.columns.map(({ type }, index) => storedColumn(type, at(encodings, index), index));
  return { from, values: [native(ADDRESS_TYPE, 'address'), ...columns] };
}

async function liveRows(task: LeafTask): Promise<Rows[]> {
  const { session, workspace, leaf } = task;
  const files = await spoolRows(task, session, `sift.read_added(${leaf.oid}::oid)`);
  if (files.length === 0) return [];
  const table = workspace.tableName();
  const encodings = await loadCsv(workspace.connection, `CREATE TEMP TABLE ${table}`, sourceOf(task, files));
  return [addressedRows(task, table, encodings)];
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

export async function foldLog(task: LeafTask, manifest: Manifest): Promise<Delta> {
  const { session, workspace, leaf } = task;
  const { base, delta } = manifest;
  const removed = await session.value(z.instanceof(Buffer), 'SELECT sift.read_removed($1::oid)', leaf.oid);
  const removal = new Removal(workspace, removed);

  const kept: Rows[] = [];
  if (delta && delta.rows > 0) {
    const from = without(`${await workspace.attach(delta.file)}.rows`, await removal.tests(delta));
    kept.push(addressedRows(task, from, delta.encodings));
  }
  const arms = [...kept, ...(await liveRows(task))];
  const types = task.description.columns.map(({ type }) => type);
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
