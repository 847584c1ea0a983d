import type { Sql } from '../../kernels/sql.js';
import type { NamedColumn, OpenPart } from '../../mirror/leaf.js';
import { ADDRESS } from '../../mirror/removal.js';
import { ADDED, armsOf, keysOf, type Recipe, selectOver } from '../recipe.js';

/** The path columns of all that a part's file holds. The file never changes, so neither do they. */
export function partPaths(recipe: Recipe, columns: readonly NamedColumn[], { stored }: OpenPart): Sql {
  return selectOver(recipe, armsOf(recipe, columns, [stored], ADDED), [ADDRESS, ...keysOf(recipe)]);
}
