// The SELECTs that give a rollup's table.

import { duck, type Sql } from '../../kernels/sql.js';
import type { OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { Recipe } from '../recipe.js';
import { groupsSql, regroupedSql } from './merge.js';
import { allRows, changesOf } from './read.js';

export function freshRollup(recipe: Recipe, relation: OpenRelation): Sql {
  return groupsSql(recipe, allRows(recipe, relation));
}

/** From the stored rollup of the relation's one leaf and its changes, without reading the other rows. */
export async function foldedRollup(
  workspace: Workspace,
  recipe: Recipe,
  stored: Sql,
  relation: OpenRelation,
): Promise<Sql> {
  const changes = await changesOf(workspace, recipe, relation, () => true);
  return changes.length === 0 ? duck`FROM ${stored}` : regroupedSql(recipe, [stored], changes);
}
