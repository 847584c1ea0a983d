// Gives the rows that stand in for a scan, from the rollups of its leaves and the changes since they were built.

import { columnRef, distinctSql, duck, joinSql, type Sql } from '../../kernels/sql.js';
import { at, native, partsOf, type Rows, type Value } from '../../kernels/value.js';
import { leavingRows, type OpenLeaf } from '../../mirror/leaf.js';
import { type OpenRelation, rowSourcesIn } from '../../mirror/relation.js';
import { ADDRESS } from '../../mirror/removal.js';
import type { Workspace } from '../../mirror/workspace.js';
import { INT8 } from '../../protocol/builtins.js';
import { parameterValue } from '../../translate/emit/parameters.js';
import type { CandidateScan, ScanRewrite } from '../candidate.js';
import type { SidecarColumn } from '../factor.js';
import type { StoredSidecar } from '../match.js';
import { ADDED, REMOVED, type Recipe, type SignedRows, signedRowsOf } from '../recipe.js';
import { groupsSql, mergedSql } from './merge.js';

/** Finding removed rows means scanning for their addresses, so they are fetched once for all the queries that ask. */
function cachedRemovedRows(workspace: Workspace, rows: Rows): Promise<Rows> {
  const parts = distinctSql(rows.values.flatMap(partsOf));
  const select = duck`SELECT ${[ADDRESS, ...parts]} FROM ${rows.from}`;
  return workspace.cachedTable([select.text], async (create, table) => {
    await workspace.run(duck`${create} AS ${select}`);
    return { from: table, values: rows.values };
  });
}

/**
 * The rows to add to and subtract from the stored rollups, to bring them up to the snapshot. All the rows of a leaf
 * that has no rollup count as added.
 */
export async function changesOf(
  workspace: Workspace,
  recipe: Recipe,
  { columns, leaves, live }: OpenRelation,
  hasRollup: (leaf: OpenLeaf) => boolean,
): Promise<readonly SignedRows[]> {
  const added = rowSourcesIn({ leaves: leaves.filter((leaf) => !hasRollup(leaf)), live });
  const removed: Rows[] = [];
  for (const rows of leaves.filter(hasRollup).flatMap(({ parts }) => parts.flatMap(leavingRows))) {
    removed.push(await cachedRemovedRows(workspace, rows));
  }
  return [...signedRowsOf(recipe, columns, added, ADDED), ...signedRowsOf(recipe, columns, removed, REMOVED)];
}

/** All the rows that the snapshot sees, as input to the recipe. */
export function allRows(recipe: Recipe, relation: OpenRelation): readonly SignedRows[] {
  return signedRowsOf(recipe, relation.columns, rowSourcesIn(relation), ADDED);
}

type DayItem = Extract<SidecarColumn, { kind: 'day' }>;

/** Whole days come from the rollup. The days in which a range begins or ends come from the rows themselves. */
function withEdges(
  merged: Sql,
  recipe: Recipe,
  relation: OpenRelation,
  days: readonly DayItem[],
  edgeOf: (item: DayItem) => Value,
): Sql {
  const starts = days.map((item) => duck`date_trunc('day', ${edgeOf(item).sql})`);
  const onEdge = days.map(
    ({ value }, index) =>
      duck`(${value.sql} >= ${at(starts, index)} AND ${value.sql} < ${at(starts, index)} + INTERVAL 24 HOURS)`,
  );
  const instants = [...new Map(days.map(({ value, day }) => [value.sql.text, day.sql]))];
  const exact = { ...recipe, keys: [...new Set([...recipe.keys, ...instants.map(([instant]) => instant)])] };
  // One scan for each edge, because DuckDB skips row groups by a range but not by an OR of ranges.
  const edges = onEdge.map((condition, index) => {
    const where = joinSql(
      [condition, ...onEdge.slice(0, index).map((earlier) => duck`${earlier} IS NOT TRUE`)],
      ' AND ',
    );
    const clauses = duck`FROM (SELECT * ${recipe.clauses}) WHERE ${where}`;
    return duck`(${groupsSql({ ...exact, clauses }, allRows(recipe, relation))})`;
  });
  const inside = joinSql(
    days.map(({ day }, index) => duck`(${day.sql} = ${at(starts, index)}) IS NOT TRUE`),
    ' AND ',
  );
  const standIns = joinSql(instants.map(([instant, day]) => duck`${day} AS ${columnRef(instant)}`));
  return joinSql([duck`SELECT *, ${standIns} FROM (${merged}) WHERE ${inside}`, ...edges], ' UNION ALL BY NAME ');
}

/**
 * Returns the rows that replace the scan. That is the stored rollup itself if there is just one and nothing has
 * changed. Otherwise it is the stored rollups merged with the changes.
 */
export async function rollupRows(
  workspace: Workspace,
  { relation, fragment, run }: CandidateScan,
  { recipe, items }: ScanRewrite,
  rollup: StoredSidecar,
): Promise<Rows> {
  const tables = new Map<OpenLeaf, Sql>();
  for (const leaf of rollup.leaves.keys()) {
    const { sidecars } = leaf.manifest;
    if (sidecars) tables.set(leaf, await workspace.tableOf(sidecars.file, rollup.recipe.id));
  }
  const changes = await changesOf(workspace, recipe, relation, (leaf) => tables.has(leaf));
  const values = items.map((item) =>
    item.kind === 'state' ? native(INT8, columnRef(item.state.value.name)) : item.value,
  );
  const days = items.filter((item) => item.kind === 'day');
  const stored = [...tables.values()];
  if (stored.length === 1 && changes.length === 0 && days.length === 0) return { from: at(stored, 0), values };
  const merged = mergedSql(recipe, stored, changes);
  const edgeOf = ({ edge }: DayItem): Value => parameterValue(fragment, run, edge);
  return {
    from: duck`(${days.length === 0 ? merged : withEdges(merged, recipe, relation, days, edgeOf)})`,
    values,
  };
}
