// A rollup as it stands now: its stored groups, less the removed rows, plus the added ones. Queries and refreshes
// use the same SQL. It raises where the result would not be exact, and the table is then scanned instead.
import { cast, raiseIf } from '../../kernels/sql.js';
import {
  ADDED,
  type Aggregated,
  type Arm,
  columnsOf,
  digestName,
  REMOVED,
  type Recipe,
  type State,
  selectOver,
} from '../recipe.js';

const STORED = 0;
/** Subtracting floats leaves the rounding error of the larger sum. Past this ratio, that could show at 1e-9. */
const MOST_CANCELLATION = 1e4;

/** Every rollup counts the rows of each group, to know when the group is gone. */
export const ROW_COUNT: State = { merge: 'count', value: { name: digestName('count(*)'), call: 'count(*)' } };

function storedColumns({ states }: Recipe): readonly Aggregated[] {
  return [...new Map(states.flatMap(columnsOf).map((column) => [column.name, column])).values()];
}

function net({ name }: Aggregated): string {
  return `sum(if(side = ${REMOVED}, -${name}, ${name}))`;
}

function netCount(column: Aggregated): readonly [string, string] {
  return [column.name, cast(net(column), 'BIGINT')];
}

function mergedSum({ value, terms, mass }: Extract<State, { merge: 'sum' }>): readonly (readonly [string, string])[] {
  const sum = `CASE WHEN ${net(terms)} > 0 THEN ${net(value)} END`;
  if (!mass) return [[value.name, sum], netCount(terms)];
  const subtracted = `count(${value.name}) FILTER (side = ${REMOVED}) > 0 AND ${net(terms)} > 0`;
  const accurate = `isfinite(sum(${mass.name})) AND sum(${mass.name}) <= ${MOST_CANCELLATION} * abs(${net(value)})`;
  return [
    [value.name, raiseIf(`${subtracted} AND NOT (${accurate})`, sum)],
    netCount(terms),
    [mass.name, `sum(${mass.name})`],
  ];
}

function mergedExtreme(state: Extract<State, { witness: unknown }>): readonly (readonly [string, string])[] {
  const { merge, value, witness } = state;
  const best = `${merge}(${value.name}) FILTER (side <> ${REMOVED})`;
  const isNew = `(${merge}(${value.name}) FILTER (side = ${ADDED}) = ${best}) IS TRUE`;
  const witnessOf = (side: number): string => `arg_${merge}(${witness.name}, ${value.name}) FILTER (side = ${side})`;
  const lost = `NOT (${isNew}) AND list_contains(any_value(removed), ${witnessOf(STORED)})`;
  return [
    [value.name, raiseIf(lost, best)],
    [witness.name, `if(${isNew}, ${witnessOf(ADDED)}, ${witnessOf(STORED)})`],
  ];
}

function mergedColumns(state: State): readonly (readonly [string, string])[] {
  if (state.merge === 'count') return [netCount(state.value)];
  if (state.merge === 'bit_or') return [[state.value.name, `bit_or(${state.value.name})`]];
  return state.merge === 'sum' ? mergedSum(state) : mergedExtreme(state);
}

function groupBy(keys: readonly string[]): string {
  return keys.length === 0 ? '' : `GROUP BY ${keys.join(', ')}`;
}

function aggregates(recipe: Recipe): readonly string[] {
  return [...recipe.keys, ...storedColumns(recipe).map(({ name, call }) => `${call} AS ${name}`)];
}

/** The groups of rows that are all added. */
export function groupsSql(recipe: Recipe, arms: readonly Arm[]): string {
  return `${selectOver(recipe, arms, aggregates(recipe))} ${groupBy(recipe.keys)} HAVING count(*) > 0`;
}

/** `stored` are tables that have at least the recipe's columns. With more keys, a group may come several times. */
export function mergedSql(recipe: Recipe, stored: readonly string[], changes: readonly Arm[]): string {
  const columns = [...recipe.keys, ...storedColumns(recipe).map(({ name }) => name)].join(', ');
  if (changes.every(({ side }) => side === ADDED)) {
    const added = changes.length > 0 ? [`(${groupsSql(recipe, changes)})`] : [];
    return [...stored, ...added].map((table) => `SELECT ${columns} FROM ${table}`).join(' UNION ALL ');
  }
  return regroupedSql(recipe, stored, changes);
}

/** The same with each group once. */
export function regroupedSql(recipe: Recipe, stored: readonly string[], changes: readonly Arm[]): string {
  const columns = [...recipe.keys, ...storedColumns(recipe).map(({ name }) => name)].join(', ');
  const extras = ['side', `list(address) FILTER (side = ${REMOVED}) AS removed`];
  const changed = `${selectOver(recipe, changes, [...aggregates(recipe), ...extras])} ${groupBy([...recipe.keys, 'side'])}`;
  const arms = [
    ...stored.map((table) => `SELECT ${columns}, ${STORED} AS side, NULL::BIGINT[] AS removed FROM ${table}`),
    ...(changes.length > 0 ? [`(${changed})`] : []),
  ];
  const merged = [...new Map(recipe.states.flatMap(mergedColumns))];
  // Under other names first, since an alias would hide the column that later aggregates read.
  const items = [...recipe.keys, ...merged.map(([, sql], index) => `${sql} AS m${index}`)];
  const renamed = [...recipe.keys, ...merged.map(([name], index) => `m${index} AS ${name}`)];
  return `SELECT ${renamed.join(', ')} FROM (SELECT ${items.join(', ')} FROM (${arms.join(' UNION ALL ')})
    ${groupBy(recipe.keys)} HAVING ${net(ROW_COUNT.value)} > 0)`;
}
