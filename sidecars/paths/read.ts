// The rows that stand in for a scan, from path columns. What has none yet is computed on the spot.

import { duck, joinSql, type Sql } from '../../kernels/sql.js';
import type { Rows } from '../../kernels/value.js';
import { keptRows, type OpenPart, surviving } from '../../mirror/leaf.js';
import type { OpenRelation } from '../../mirror/relation.js';
import { ADDRESS } from '../../mirror/removal.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { Item } from '../factor.js';
import { ADDED, armsOf, keysOf, type Recipe, selectOver } from '../recipe.js';

export async function pathRows(
  workspace: Workspace,
  { recipe, items }: { readonly recipe: Recipe; readonly items: readonly Item[] },
  { columns, leaves, live }: OpenRelation,
  fileOf: (part: OpenPart) => string | undefined,
): Promise<Rows> {
  const keys = recipe.keys.length > 0 ? keysOf(recipe) : [ADDRESS];
  const selects: Sql[] = [];
  const others: Rows[] = live ? [live] : [];
  for (const part of leaves.flatMap(({ parts }) => parts)) {
    const file = fileOf(part);
    if (file) selects.push(duck`SELECT ${keys} FROM ${surviving(await workspace.tableOf(file, 'rows'), part)}`);
    else others.push(keptRows(part));
  }
  if (others.length > 0) selects.push(duck`(${selectOver(recipe, armsOf(recipe, columns, others, ADDED), keys)})`);
  return {
    from: duck`(${joinSql(selects, ' UNION ALL ')})`,
    values: items.flatMap((item) => (item.kind === 'key' ? [item.value] : [])),
  };
}
