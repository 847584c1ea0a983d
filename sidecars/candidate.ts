// One scan of one run as a candidate for a sidecar, and the rewrite that would have it read one.
import { at, partsOf } from '../kernels/value.js';
import type { OpenRelation } from '../mirror/relation.js';
import type { RunInputs } from '../translate/emit/fragment.js';
import { type Fragment, sameTable } from '../translate/fragment.js';
import type { ColumnId, ScanPlan } from '../translate/plan.js';
import { type Factored, factor, type KeyPolicy } from './factor.js';
import type { Input, Recipe } from './recipe.js';
import { RecipeWriter } from './recipe-writer.js';

export interface CandidateScan {
  readonly fragment: Fragment;
  readonly run: RunInputs;
  readonly scan: ScanPlan;
  readonly relation: OpenRelation;
  /** The table's column behind each of the scan's columns. */
  readonly inputs: ReadonlyMap<ColumnId, Input>;
}

export interface ScanRewrite extends Factored {
  /** The recipe of the smallest sidecar that would do: it holds just what the query reads. */
  readonly recipe: Recipe;
}

/**
 * `relations` are the fragment's original tables, opened. Undefined if the scan already reads a sidecar, or reads a system
 * column, which none holds.
 */
export function candidateOf(
  fragment: Fragment,
  run: RunInputs,
  relations: readonly OpenRelation[],
  scan: ScanPlan,
): CandidateScan | undefined {
  const position = fragment.tables.findIndex(({ table }) => sameTable(table, scan.table));
  const relation = relations[position];
  if (!relation || scan.columns.some(({ attnum }) => attnum < 0)) return undefined;
  const inputs = scan.columns.map(({ column, attnum }) => {
    const index = at(fragment.tables, position).columns.indexOf(attnum);
    return [column.id, { ...at(relation.columns, index), encoding: at(relation.rows.values, index).encoding }] as const;
  });
  return { fragment, run, scan, relation, inputs: new Map(inputs) };
}

/** How the query would read a sidecar with the keys that `choice` picks, and what that sidecar must hold. */
export function rewriteScan(
  { fragment, run, scan, inputs }: Omit<CandidateScan, 'relation'>,
  policy: KeyPolicy,
): ScanRewrite | undefined {
  const writer = new RecipeWriter(fragment, run, policy, inputs);
  const grouping = policy.newGrouping?.();
  const factored = factor(fragment.program, scan, writer, policy, grouping, fragment.tables.length);
  if (!factored) return undefined;
  const keys = factored.items.flatMap((item) =>
    item.kind === 'state' ? [] : partsOf(item.kind === 'day' ? item.day : item.value),
  );
  const states = factored.items.flatMap((item) => (item.kind === 'state' ? [item.state] : []));
  return { ...factored, recipe: grouping ? grouping.recipe(writer, keys, states) : writer.recipe(keys, []) };
}
