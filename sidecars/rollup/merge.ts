// A rollup as it stands now: its stored groups, less the removed rows, plus the added ones. Queries and refreshes
// use the same SQL. It raises where the result would not be exact, and the table is then scanned instead.
import { cast, columnRef, duck, EMPTY, joinSql, raiseIf, type Sql } from '../../kernels/sql.js';
import {
  ADDED,
  type Aggregated,
  columnsOf,
  digestName,
  keysOf,
  REMOVED,
  type Recipe,
  type SignedRows,
  type State,
  selectOver,
} from '../recipe.js';

const STORED = 0;
/**
 * Subtracting floats leaves the rounding error of the larger sum. If the terms' magnitudes add up to more than this
 * many times the result, that error could exceed a relative 1e-9.
 */
const MOST_CANCELLATION = 1e4;

/** Every rollup counts the rows of each group, to know when the group is gone. */
export const ROW_COUNT: State = { merge: 'count', value: { name: digestName('count(*)'), call: duck`count(*)` } };

function storedColumns({ states }: Recipe): readonly Aggregated[] {
  return [...new Map(states.flatMap(columnsOf).map((column) => [column.name, column])).values()];
}

function columnOf({ name }: Aggregated): Sql {
  return columnRef(name);
}

function net({ name }: Aggregated): Sql {
  return duck`sum(if(side = ${REMOVED}, -${columnRef(name)}, ${columnRef(name)}))`;
}

function netCount(column: Aggregated): readonly [string, Sql] {
  return [column.name, cast(net(column), 'BIGINT')];
}

function mergedSum({ value, terms, mass }: Extract<State, { merge: 'sum' }>): readonly (readonly [string, Sql])[] {
  const sum = duck`CASE WHEN ${net(terms)} > 0 THEN ${net(value)} END`;
  if (!mass) return [[value.name, sum], netCount(terms)];
  const subtracted = duck`count(${columnOf(value)}) FILTER (side = ${REMOVED}) > 0 AND ${net(terms)} > 0`;
  const accurate = duck`isfinite(sum(${columnOf(mass)})) AND sum(${columnOf(mass)}) <= ${MOST_CANCELLATION} * abs(${net(value)})`;
  return [
    [value.name, raiseIf(duck`${subtracted} AND NOT (${accurate})`, sum)],
    netCount(terms),
    [mass.name, duck`sum(${columnOf(mass)})`],
  ];
}

function mergedExtreme(state: Extract<State, { witness: unknown }>): readonly (readonly [string, Sql])[] {
  const { merge, value, witness } = state;
  const best = duck`${merge}(${columnOf(value)}) FILTER (side <> ${REMOVED})`;
  const isNew = duck`(${merge}(${columnOf(value)}) FILTER (side = ${ADDED}) = ${best}) IS TRUE`;
  const witnessOf = (side: number): Sql =>
    duck`arg_${merge}(${columnOf(witness)}, ${columnOf(value)}) FILTER (side = ${side})`;
  const lost = duck`NOT (${isNew}) AND list_contains(any_value(removed), ${witnessOf(STORED)})`;
  return [
    [value.name, raiseIf(lost, best)],
    [witness.name, duck`if(${isNew}, ${witnessOf(ADDED)}, ${witnessOf(STORED)})`],
  ];
}

function mergedColumns(state: State): readonly (readonly [string, Sql])[] {
  if (state.merge === 'count') return [netCount(state.value)];
  if (state.merge === 'bit_or') return [[state.value.name, duck`bit_or(${columnOf(state.value)})`]];
  return state.merge === 'sum' ? mergedSum(state) : mergedExtreme(state);
}

function groupBy(keys: readonly Sql[]): Sql {
  return keys.length === 0 ? EMPTY : duck`GROUP BY ${keys}`;
}

function aggregates(recipe: Recipe): readonly Sql[] {
  return [...keysOf(recipe), ...storedColumns(recipe).map(({ name, call }) => duck`${call} AS ${columnRef(name)}`)];
}

/** The SELECT of the groups of some rows, none of which is to be subtracted. */
export function groupsSql(recipe: Recipe, inputRows: readonly SignedRows[]): Sql {
  return duck`${selectOver(recipe, inputRows, aggregates(recipe))} ${groupBy(keysOf(recipe))} HAVING count(*) > 0`;
}

/**
 * The SELECT of the stored groups with the changes applied. `stored` are tables that have at least the recipe's
 * columns. A group may come in several rows, which the query's own grouping merges.
 */
export function mergedSql(recipe: Recipe, stored: readonly Sql[], changes: readonly SignedRows[]): Sql {
  const columns = joinSql([...keysOf(recipe), ...storedColumns(recipe).map(columnOf)]);
  if (changes.every(({ side }) => side === ADDED)) {
    const added = changes.length > 0 ? [duck`(${groupsSql(recipe, changes)})`] : [];
    return joinSql(
      [...stored, ...added].map((table) => duck`SELECT ${columns} FROM ${table}`),
      ' UNION ALL ',
    );
  }
  return regroupedSql(recipe, stored, changes);
}

/** Like `mergedSql`, but each group comes in exactly one row. */
export function regroupedSql(recipe: Recipe, stored: readonly Sql[], changes: readonly SignedRows[]): Sql {
  const columns = joinSql([...keysOf(recipe), ...storedColumns(recipe).map(columnOf)]);
  const extras = [duck`side`, duck`list(address) FILTER (side = ${REMOVED}) AS removed`];
  const changed = duck`${selectOver(recipe, changes, [...aggregates(recipe), ...extras])} ${groupBy([...keysOf(recipe), duck`side`])}`;
  const inputRows = [
    ...stored.map((table) => duck`SELECT ${columns}, ${STORED} AS side, NULL::BIGINT[] AS removed FROM ${table}`),
    ...(changes.length > 0 ? [duck`(${changed})`] : []),
  ];
  const merged = [...new Map(recipe.states.flatMap(mergedColumns))];
  // The merged columns get other names first, since an alias would hide the column that later aggregates read.
  const items = [...keysOf(recipe), ...merged.map(([, sql], index) => duck`${sql} AS m${index}`)];
  const renamed = [...keysOf(recipe), ...merged.map(([name], index) => duck`m${index} AS ${columnRef(name)}`)];
  return duck`SELECT ${renamed} FROM (SELECT ${items} FROM (${joinSql(inputRows, ' UNION ALL ')})
    ${groupBy(keysOf(recipe))} HAVING ${net(ROW_COUNT.value)} > 0)`;
}
