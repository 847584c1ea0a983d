// The rows that stand in for a scan, from path columns. What has none yet is computed on the spot.
import type { Rows } from '../../kernels/value.js';
import { keptRows, type OpenPart, surviving } from '../../mirror/leaf.js';
import type { OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { Item } from '../factor.js';
import { ADDED, armsOf, type Recipe, selectOver } from '../recipe.js';

export async function pathRows(
  workspace: Workspace,
  { recipe, items }: { readonly recipe: Recipe; readonly items: readonly Item[] },
  { columns, leaves, live }: OpenRelation,
  fileOf: (part: OpenPart) => string | undefined,
): Promise<Rows> {
  const keys = recipe.keys.length > 0 ? recipe.keys : ['address'];
  const selects: string[] = [];
  const others: Rows[] = live ? [live] : [];
  for (const part of leaves.flatMap(({ parts }) => parts)) {
    const file = fileOf(part);
    if (file) selects.push(`SELECT ${keys.join(', ')} FROM ${surviving(`${await workspace.attach(file)}.rows`, part)}`);
    else others.push(keptRows(part));
  }
  if (others.length > 0) selects.push(`(${selectOver(recipe, armsOf(recipe, columns, others, ADDED), keys)})`);
  return {
    from: `(${selects.join(' UNION ALL ')})`,
    values: items.flatMap((item) => (item.kind === 'key' ? [item.value] : [])),
  };
}
