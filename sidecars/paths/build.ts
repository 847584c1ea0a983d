import type { NamedColumn, OpenPart } from '../../mirror/leaf.js';
import { ADDED, armsOf, type Recipe, selectOver } from '../recipe.js';

/** The path columns of all that a part's file holds. The file never changes, so neither do they. */
export function partPaths(recipe: Recipe, columns: readonly NamedColumn[], { stored }: OpenPart): string {
  return selectOver(recipe, armsOf(recipe, columns, [stored], ADDED), ['address', ...recipe.keys]);
}
