// Puts the path columns that several queries have wished for into one file. Each needs copies of the plain columns that
// its query reads, mostly the same few, and those take more room than the paths themselves.
import type { Recipe } from '../recipe.js';
import { unionsOf } from '../union.js';

/** Recipes that unnest an array have rows of their own, and stay apart. */
export function combinePaths(wished: readonly Recipe[]): readonly Recipe[] {
  return unionsOf(wished.filter(({ expansions }) => expansions.length === 0)).filter(({ members }) => members);
}
