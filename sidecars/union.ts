// Puts several recipes into one that has all their keys and states, and so serves all their queries.
import { duck } from '../kernels/sql.js';
import { digestName, INPUT_TABLE, idsServedBy, inputValue, type Recipe } from './recipe.js';

/** Each recipe nests the SQL of the earlier ones one level deeper. */
export const MOST_MEMBERS = 12;

/** Columns are named by what they hold, so where both recipes compute one, either copy will do. */
function chained(first: Recipe, second: Recipe): Recipe {
  const inputs = new Map([...first.inputs, ...second.inputs].map((input) => [inputValue(input).sql.text, input]));
  const states = new Map([...first.states, ...second.states].map((state) => [state.value.name, state]));
  return {
    ...first,
    inputs: [...inputs.values()],
    keys: [...new Set([...first.keys, ...second.keys])].sort(),
    states: [...states.values()],
    clauses: duck`FROM (WITH ${INPUT_TABLE} AS (SELECT * ${first.clauses}) SELECT * ${second.clauses})`,
  };
}

/** The recipes must be of one kind, and unnest nothing. The id depends only on the wishes that the union serves. */
export function unionOf(recipes: readonly Recipe[]): Recipe {
  const members = recipes.flatMap(idsServedBy).sort();
  return { ...recipes.reduce(chained), id: digestName(members.join()), members };
}

/** Unions of all the recipes, as few as `MOST_MEMBERS` allows. One that is left over stays as it is. */
export function unionsOf(recipes: readonly Recipe[]): readonly Recipe[] {
  const sorted = recipes.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const unions: Recipe[] = [];
  for (let start = 0; start < sorted.length; start += MOST_MEMBERS) {
    const some = sorted.slice(start, start + MOST_MEMBERS);
    unions.push(...(some.length > 1 ? [unionOf(some)] : some));
  }
  return unions;
}
