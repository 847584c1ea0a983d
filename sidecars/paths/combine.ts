// Puts the path columns that several queries have wished for into one file. Each needs copies of the plain columns that
// its query reads, mostly the same few, and those take more room than the paths themselves.
import { duck } from '../../kernels/sql.js';
import { digestName, INPUT_TABLE, inputValue, type Recipe } from '../recipe.js';

/** Each recipe nests the SQL of the earlier ones one level deeper. */
const MOST_MEMBERS = 12;

/** Columns are named by what they hold, so where both recipes compute one, either copy will do. */
function chained(first: Recipe, second: Recipe): Recipe {
  const inputs = new Map([...first.inputs, ...second.inputs].map((input) => [inputValue(input).sql.text, input]));
  return {
    ...first,
    inputs: [...inputs.values()],
    keys: [...new Set([...first.keys, ...second.keys])].sort(),
    clauses: duck`FROM (WITH ${INPUT_TABLE} AS (SELECT * ${first.clauses}) SELECT * ${second.clauses})`,
  };
}

/** Recipes that unnest an array have rows of their own, and stay apart. */
export function combinePaths(wished: readonly Recipe[]): readonly Recipe[] {
  const flat = wished.filter(({ expansions }) => expansions.length === 0).toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const combined: Recipe[] = [];
  for (let start = 0; start + 1 < flat.length; start += MOST_MEMBERS) {
    const recipes = flat.slice(start, start + MOST_MEMBERS);
    const members = recipes.map(({ id }) => id);
    combined.push({ ...recipes.reduce(chained), id: digestName(members.join()), members });
  }
  return combined;
}
