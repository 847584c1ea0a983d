// Gives the rows that stand in for a scan, from the rollups of its leaves and the changes since they were built.

import { columnRef, distinctSql, duck, joinSql, type Sql } from '../../kernels/sql.js';
import { at, native, partsOf, type Rows } from '../../kernels/value.js';
import { leavingRows, type OpenLeaf } from '../../mirror/leaf.js';
import { type OpenRelation, rowSourcesIn } from '../../mirror/relation.js';
import { ADDRESS } from '../../mirror/removal.js';
import type { Workspace } from '../../mirror/workspace.js';
import { INT8 } from '../../protocol/builtins.js';
import type { CandidateScan, ScanRewrite } from '../candidate.js';
import type { RecipeShape } from '../factor.js';
import type { StandIn } from '../kind.js';
import { type SidecarRows, type StoredSidecar, standInFromStored } from '../match.js';
import { ADDED, REMOVED, type Recipe, type SignedRows, signedRowsOf } from '../recipe.js';
import { withEdges } from './edges.js';
import { ROLLUP_SHAPE, SIGNED_SHAPE } from './grouping.js';
import { columnList, mergedRows, type RollupInputs } from './merge.js';
import { signedRows } from './signed.js';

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

/** The rows that replace the scan, which `combine` makes from the stored rollups and the changes. */
async function rollupRows(
  workspace: Workspace,
  candidate: CandidateScan,
  { recipe, items }: ScanRewrite,
  rollup: StoredSidecar,
  combine: (inputs: RollupInputs) => Sql,
): Promise<SidecarRows> {
  const tables = new Map<OpenLeaf, Sql>();
  for (const leaf of rollup.leaves.keys()) {
    const { sidecars } = leaf.manifest;
    if (sidecars) tables.set(leaf, await workspace.tableOf(sidecars.file, rollup.recipe.id));
  }
  const selects = [...tables.values()].map((table) => duck`SELECT ${columnList(recipe)} FROM ${table}`);
  const stored = tables.size === 1 ? at([...tables.values()], 0) : duck`(${joinSql(selects, ' UNION ALL ')})`;
  const changes = await changesOf(workspace, recipe, candidate.relation, (leaf) => tables.has(leaf));
  const days = items.filter((item) => item.kind === 'day');
  const parts = [...tables.keys()].flatMap((leaf) => leaf.parts);
  const inputs = await withEdges(workspace, candidate, { recipe, stored, changes }, days, parts);
  const values = items.map((item) => {
    if (item.kind === 'state') return native(INT8, columnRef(item.column));
    return item.kind === 'day' ? inputs.comparedAs(item) : item.value;
  });
  return { from: combine(inputs), values, readsRows: inputs.readsRows };
}

/** Replaces the scan with a rollup. Where rows have been removed, the query subtracts them by itself if it can. */
export async function rewriteOntoRollup(workspace: Workspace, candidate: CandidateScan): Promise<StandIn | undefined> {
  const tryAs = (shape: RecipeShape, combine: (inputs: RollupInputs) => Sql): Promise<StandIn | undefined> =>
    standInFromStored(workspace, candidate, shape, (...given) => rollupRows(...given, combine));
  const hasRemovals = candidate.relation.leaves.some(({ parts }) => parts.some(({ leaving }) => leaving.length > 0));
  return (hasRemovals && (await tryAs(SIGNED_SHAPE, signedRows))) || tryAs(ROLLUP_SHAPE, mergedRows);
}
