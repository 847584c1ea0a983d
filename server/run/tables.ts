// Gives the rows of a fragment's tables as its scans read them: with the system columns that they ask for, which no file
// holds.
import { Decline } from '../../kernels/decline.js';
import { literal, unionAll } from '../../kernels/storage.js';
import { at, native, type Rows, type Value } from '../../kernels/value.js';
import { noRows, type OpenRelation, rowSourcesIn } from '../../mirror/relation.js';
import { ADDRESS } from '../../mirror/removal.js';
import { OID, TID } from '../../protocol/builtins.js';
import { SYSTEM_COLUMNS } from '../../protocol/tree.js';
import type { Fragment, TableNeed } from '../../translate/fragment.js';

function systemValue({ leafOid }: OpenRelation, attnum: number): Value {
  return attnum === SYSTEM_COLUMNS.ctid ? native(TID, ADDRESS) : literal(OID, String(leafOid));
}

async function rowsOf(relation: OpenRelation, { systemColumns, types }: TableNeed): Promise<Rows> {
  // Nothing locks a composite type, so its fields may have changed since the query was planned.
  if (relation.columns.some(({ type }, position) => type.layout !== at(types, position).layout))
    throw new Decline('changed', 'a composite type changed after the query was planned');
  if (!systemColumns) return relation.rows;
  // The live rows of several leaves share one table, which does not tell them apart.
  const leaves = (systemColumns.includes(SYSTEM_COLUMNS.tableoid) && (await relation.openEachLeaf?.())) || [relation];
  const arms = leaves.flatMap((leaf) =>
    rowSourcesIn(leaf).map(({ from, values }) => ({
      from,
      values: [...values, ...systemColumns.map((attnum) => systemValue(leaf, attnum))],
    })),
  );
  return arms.length > 0 ? unionAll(arms) : noRows(types);
}

/** `relations` are the fragment's tables, opened. Throws Decline if they are no longer as it was planned for. */
export async function scannedRows({ tables }: Fragment, relations: readonly OpenRelation[]): Promise<readonly Rows[]> {
  const rows: Rows[] = [];
  for (const [position, relation] of relations.entries()) rows.push(await rowsOf(relation, at(tables, position)));
  return rows;
}
