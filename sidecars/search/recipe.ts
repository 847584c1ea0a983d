// The recipe of a search sidecar.
import { EMPTY } from '../../kernels/sql.js';
import { digestName, type Input, type Recipe } from '../recipe.js';

export const SEARCH_KIND = 'search';

/** A search sidecar is not made by SQL of its own, so its recipe only names its columns and their analyzer. */
export function searchRecipe(inputs: Input[], analyzer: string): Recipe {
  const id = digestName(JSON.stringify([SEARCH_KIND, inputs.map(({ name }) => name), analyzer]));
  return { id, kind: SEARCH_KIND, inputs, analyzer, expansions: [], clauses: EMPTY, keys: [], states: [] };
}
