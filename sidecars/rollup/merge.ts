// A rollup as it stands now: its stored groups, less the removed rows, plus the added ones. Where that would not be
// exact, a query's SQL raises and the table is scanned instead, while a refresh mends the group; see fold.ts.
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

/** One state of a group, from the group's stored row and the rows of its changes. */
export interface MergedState {
  /** By name, with the state's value first. */
  readonly columns: readonly (readonly [string, Sql])[];
  /** Holds for a group whose state can only be had from all its rows. Absent if there can be no such group. */
  readonly isInexact?: Sql;
}

/**
 * Writes the merging of `storedGroups` and `changedGroups`. Each aggregate is computed once in a subquery, however often
 * the states read it, since binding an aggregate takes DuckDB longer than running it on a few groups.
 */
export class GroupMerger {
  /** By their text. */
  private readonly calls: Map<string, { readonly call: Sql; readonly name: Sql }> = new Map();

  constructor(private readonly recipe: Recipe) {}

  /** Whether a group has any rows left. */
  get hasRows(): Sql {
    return duck`${this.net(ROW_COUNT.value)} > 0`;
  }

  state(state: State): MergedState {
    const { value } = state;
    if (state.merge === 'count') return { columns: [this.netCount(value)] };
    if (state.merge === 'bit_or') return { columns: [[value.name, this.once(duck`bit_or(${columnOf(value)})`)]] };
    return state.merge === 'sum' ? this.sum(state) : this.extreme(state);
  }

  /** The SELECT of the keys and these columns, for the groups of `inputRows` that meet the condition. */
  select(columns: MergedState['columns'], inputRows: Sql, condition: Sql): Sql {
    const keys = keysOf(this.recipe);
    const items = [...new Map(columns)].map(([name, sql]) => duck`${sql} AS ${columnRef(name)}`);
    const calls = [...this.calls.values()].map(({ call, name }) => duck`${call} AS ${name}`);
    return duck`SELECT ${[...keys, ...items]} FROM (SELECT ${[...keys, ...calls]} FROM (${inputRows}) ${groupBy(keys)})
      WHERE ${condition}`;
  }

  private once(call: Sql): Sql {
    const known = this.calls.get(call.text) ?? { call, name: duck`m${this.calls.size}` };
    this.calls.set(call.text, known);
    return known.name;
  }

  private net(column: Aggregated): Sql {
    return this.once(duck`sum(if(side = ${REMOVED}, -${columnOf(column)}, ${columnOf(column)}))`);
  }

  private netCount(column: Aggregated): readonly [string, Sql] {
    return [column.name, cast(this.net(column), 'BIGINT')];
  }

  private sum({ value, terms, mass }: Extract<State, { merge: 'sum' }>): MergedState {
    const hasTerms = duck`${this.net(terms)} > 0`;
    const columns = [
      [value.name, duck`CASE WHEN ${hasTerms} THEN ${this.net(value)} END`] as const,
      this.netCount(terms),
    ];
    if (!mass) return { columns };
    const subtracted = this.once(duck`count(${columnOf(value)}) FILTER (side = ${REMOVED})`);
    const magnitudes = this.once(duck`sum(${columnOf(mass)})`);
    const isAccurate = duck`isfinite(${magnitudes}) AND ${magnitudes} <= ${MOST_CANCELLATION} * abs(${this.net(value)})`;
    return {
      columns: [...columns, [mass.name, magnitudes]],
      isInexact: duck`${subtracted} > 0 AND ${hasTerms} AND NOT (${isAccurate})`,
    };
  }

  private extreme({ merge, value, witness }: Extract<State, { witness: unknown }>): MergedState {
    const best = this.once(duck`${merge}(${columnOf(value)}) FILTER (side <> ${REMOVED})`);
    const isNew = duck`(${this.once(duck`${merge}(${columnOf(value)}) FILTER (side = ${ADDED})`)} = ${best}) IS TRUE`;
    const witnessOf = (side: number): Sql =>
      this.once(duck`arg_${merge}(${columnOf(witness)}, ${columnOf(value)}) FILTER (side = ${side})`);
    return {
      columns: [
        [value.name, best],
        [witness.name, duck`if(${isNew}, ${witnessOf(ADDED)}, ${witnessOf(STORED)})`],
      ],
      isInexact: duck`NOT (${isNew}) AND list_contains(${this.once(duck`any_value(removed)`)}, ${witnessOf(STORED)})`,
    };
  }
}

function exactColumns({ columns, isInexact }: MergedState): MergedState['columns'] {
  return columns.map(([name, sql], index) => [name, isInexact && index === 0 ? raiseIf(isInexact, sql) : sql]);
}

/** Holds for rows of two tables, which are called `left` and `right`, that have the same keys. */
export function sameGroup(recipe: Recipe, left: Sql, right: Sql): Sql {
  const tests = keysOf(recipe).map((key) => duck`${left}.${key} IS NOT DISTINCT FROM ${right}.${key}`);
  return tests.length > 0 ? joinSql(tests, ' AND ') : duck`true`;
}

/** The recipe that computes only these states, for only the groups whose keys are in the table. */
export function narrowed(recipe: Recipe, states: Recipe['states'], groups: Sql): Recipe {
  const isListed = sameGroup(recipe, duck`r`, duck`g`);
  return { ...recipe, states, clauses: duck`FROM (SELECT * ${recipe.clauses}) r SEMI JOIN ${groups} g ON ${isListed}` };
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

/** The SELECT of the groups of the changes, with a row for each side of a group. */
export function changedGroups(recipe: Recipe, changes: readonly SignedRows[]): Sql {
  const extras = [duck`side`, duck`list(address) FILTER (side = ${REMOVED}) AS removed`];
  return duck`${selectOver(recipe, changes, [...aggregates(recipe), ...extras])} ${groupBy([...keysOf(recipe), duck`side`])}`;
}

/** The SELECT of stored groups, with the same columns as `changedGroups`. */
export function storedGroups(recipe: Recipe, stored: Sql): Sql {
  return duck`SELECT ${columnList(recipe)}, ${STORED} AS side, NULL::BIGINT[] AS removed FROM ${stored}`;
}

/** The SELECT of the stored groups with the changes applied, of which there must be some. Each group is one row. */
function regroupedSql({ recipe, stored, changes }: RollupInputs): Sql {
  const inputRows = duck`${storedGroups(recipe, stored)} UNION ALL (${changedGroups(recipe, changes)})`;
  const merger = new GroupMerger(recipe);
  const columns = recipe.states.flatMap((state) => exactColumns(merger.state(state)));
  return merger.select(columns, inputRows, merger.hasRows);
}
