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
  STORED,
  type State,
  selectOver,
} from '../recipe.js';

/**
 * Subtracting floats leaves the rounding error of the larger sum. If the terms' magnitudes add up to more than this
 * many times the result, that error could exceed a relative 1e-9.
 */
export const MOST_CANCELLATION = 1e4;

/** Every rollup counts the rows of each group, to know when the group is gone. */
export const ROW_COUNT: State = { merge: 'count', value: { name: digestName('count(*)'), call: duck`count(*)` } };

export function storedColumns({ states }: Recipe): readonly Aggregated[] {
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

/** Holds for rows of two tables, which are called `left` and `right`, that have the same keys. */
export function sameGroup(recipe: Recipe, left: Sql, right: Sql): Sql {
  const tests = keysOf(recipe).map((key) => duck`${left}.${key} IS NOT DISTINCT FROM ${right}.${key}`);
  return tests.length > 0 ? joinSql(tests, ' AND ') : duck`true`;
}

export function groupBy(keys: readonly Sql[]): Sql {
  return keys.length === 0 ? EMPTY : duck`GROUP BY ${keys}`;
}

function aggregates(recipe: Recipe): readonly Sql[] {
  return [...keysOf(recipe), ...storedColumns(recipe).map(({ name, call }) => duck`${call} AS ${columnRef(name)}`)];
}

/** The SELECT of the groups of some rows, none of which is to be subtracted. */
export function groupsSql(recipe: Recipe, inputRows: readonly SignedRows[]): Sql {
  return duck`${selectOver(recipe, inputRows, aggregates(recipe))} ${groupBy(keysOf(recipe))} HAVING count(*) > 0`;
}

/** What a rollup's present rows are made from. */
export interface RollupInputs {
  readonly recipe: Recipe;
  /** A table of stored groups, which has at least the recipe's columns. */
  readonly stored: Sql;
  readonly changes: readonly SignedRows[];
}

/** The recipe's columns, as a select list. */
export function columnList(recipe: Recipe): Sql {
  return joinSql([...keysOf(recipe), ...storedColumns(recipe).map(columnOf)]);
}

/**
 * A table of the stored groups with the changes applied. A group may come in several rows, which the query's own
 * grouping merges.
 */
export function mergedRows(inputs: RollupInputs): Sql {
  const { recipe, stored, changes } = inputs;
  if (changes.length === 0) return stored;
  if (changes.some(({ side }) => side === REMOVED)) return duck`(${regroupedSql(inputs)})`;
  return duck`(SELECT ${columnList(recipe)} FROM ${stored} UNION ALL (${groupsSql(recipe, changes)}))`;
}

/** The SELECT of the stored groups with the changes applied, of which there must be some. Each group is one row. */
export function regroupedSql({ recipe, stored, changes }: RollupInputs): Sql {
  const extras = [duck`side`, duck`list(address) FILTER (side = ${REMOVED}) AS removed`];
  const changed = duck`${selectOver(recipe, changes, [...aggregates(recipe), ...extras])} ${groupBy([...keysOf(recipe), duck`side`])}`;
  const inputRows = duck`SELECT ${columnList(recipe)}, ${STORED} AS side, NULL::BIGINT[] AS removed FROM ${stored} UNION ALL (${changed})`;
  const merged = [...new Map(recipe.states.flatMap(mergedColumns))];
  // The merged columns get other names first, since an alias would hide the column that later aggregates read.
  const items = [...keysOf(recipe), ...merged.map(([, sql], index) => duck`${sql} AS m${index}`)];
  const renamed = [...keysOf(recipe), ...merged.map(([name], index) => duck`m${index} AS ${columnRef(name)}`)];
  return duck`SELECT ${renamed} FROM (SELECT ${items} FROM (${inputRows})
    ${groupBy(keysOf(recipe))} HAVING ${net(ROW_COUNT.value)} > 0)`;
}
