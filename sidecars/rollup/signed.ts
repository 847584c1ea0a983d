// Subtracts removed rows in the query's own grouping. The stand-in then has a row for each stored group, and signed rows
// for the changes. That spares grouping the whole rollup once more, as merge.ts does. And a minimum or maximum is lost
// only with the row that held it for one of the query's groups, which are far fewer than the rollup's.
//
// The price is that the operators below the grouping see groups that have no rows any more.
import type { AggregateKernel, AggregateSite } from '../../kernels/kernel.js';
import { cast, duck, EMPTY, raiseIf, type Sql } from '../../kernels/sql.js';
import { keyOf } from '../../kernels/storage.js';
import { at, native } from '../../kernels/value.js';
import { BOOL } from '../../protocol/builtins.js';
import type { PgType } from '../../protocol/type.js';
import { hasOnlyKernels } from '../../translate/emit/filter.js';
import { type AggregatePlan, columnScalar, type Measure, type Plan, type Scalar } from '../../translate/plan.js';
import { mapScalars, operatorsOf } from '../../translate/traverse.js';
import { type Factoring, rejectScan } from '../factor.js';
import { ADDED, columnsOf, keysOf, REMOVED, STORED, type State, selectOver } from '../recipe.js';
import { columnList, groupBy, MOST_CANCELLATION, ROW_COUNT, type RollupInputs, storedColumns } from './merge.js';
import { type StateMerger, WHOLE_GROUPS } from './states.js';

/** The columns that signed rows have besides the recipe's. `removed` lists a group's addresses, with commas between. */
const [SIDE, REMOVED_ADDRESSES] = ['side', 'removed'];

function sumOf(site: AggregateSite, { mass }: Extract<State, { merge: 'sum' }>, columns: readonly Sql[]): Sql {
  const net = site.state('sum', at(columns, 0));
  const hasTerms = duck`${site.state('sum', at(columns, 1))} > 0`;
  const sum = duck`CASE WHEN ${hasTerms} THEN ${net} END`;
  if (!mass) return sum;
  const magnitudes = site.state('sum', duck`abs(${at(columns, 2)})`);
  const isAccurate = duck`isfinite(${magnitudes}) AND ${magnitudes} <= ${MOST_CANCELLATION} * abs(${net})`;
  return raiseIf(duck`${site.state('min', at(columns, 3))} = ${REMOVED} AND ${hasTerms} AND NOT (${isAccurate})`, sum);
}

function extremeOf(site: AggregateSite, merge: 'min' | 'max', columns: readonly Sql[]): Sql {
  const [value, witness] = [at(columns, 0), at(columns, 1)];
  const [side, removed, rows] = [at(columns, 2), at(columns, 3), at(columns, 4)];
  const best = site.state(merge, duck`if(${side} = ${REMOVED}, NULL, ${value})`);
  const isNew = duck`(${site.state(merge, duck`if(${side} = ${ADDED}, ${value}, NULL)`)} = ${best}) IS TRUE`;
  const address = site.state(`arg_${merge}`, witness, duck`if(${side} = ${STORED}, ${value}, NULL)`);
  const isGone = duck`list_contains(string_split(${site.state('string_agg', removed)}, ','), ${cast(address, 'VARCHAR')})`;
  return duck`CASE WHEN ${site.state('sum', rows)} > 0 THEN ${raiseIf(duck`NOT (${isNew}) AND ${isGone}`, best)} END`;
}

export const SIGNED_GROUPS: StateMerger = {
  columnsOf(state) {
    const stored = columnsOf(state).map(({ name }) => name);
    if ('witness' in state) return [...stored, SIDE, REMOVED_ADDRESSES, ROW_COUNT.value.name];
    return state.merge === 'sum' && state.mass ? [...stored, SIDE] : stored;
  },
  merge(site, state, columns) {
    if ('witness' in state) return extremeOf(site, state.merge, columns);
    return state.merge === 'sum' ? sumOf(site, state, columns) : WHOLE_GROUPS.merge(site, state, columns);
  },
};

/** A table of the stored groups, and of the groups of the changes. Removed rows have their counts and sums negated. */
export function signedRows({ recipe, stored, changes }: RollupInputs): Sql {
  const additive = recipe.states.filter(({ merge }) => merge === 'count' || merge === 'sum').flatMap(columnsOf);
  const states = storedColumns(recipe).map(({ name, call }) =>
    additive.some((each) => each.name === name) ? duck`${call} * if(side = ${REMOVED}, -1, 1)` : call,
  );
  const hasExtremes = recipe.states.some((state) => 'witness' in state);
  const removed = hasExtremes ? [duck`string_agg(if(side = ${REMOVED}, address, NULL))`] : [];
  const changed = selectOver(recipe, changes, [...keysOf(recipe), ...states, duck`side`, ...removed]);
  return duck`(SELECT ${columnList(recipe)}, ${STORED} AS side${hasExtremes ? duck`, NULL::VARCHAR AS removed` : EMPTY}
    FROM ${stored} UNION ALL (${changed} ${groupBy([...keysOf(recipe), duck`side`])}))`;
}

/** Whether values of the type are equal only if they also print the same, unlike 1.0 and 1.00. */
function hasOneSpelling({ name, collation, enum: isEnum }: PgType): boolean {
  if (name === 'text' || name === 'varchar') return collation?.deterministic === true;
  return Boolean(isEnum) || /^(bool|int[248]|uuid|date|time|timestamp(tz)?)$/.test(name);
}

/** A group prints the key of any one of its rows, which must not be a spelling that only removed rows had. */
function isSafeKey(key: Scalar, factoring: Factoring): boolean {
  if (hasOneSpelling(key.type)) return true;
  const value = factoring.asKey(key);
  return value !== undefined && value.rest.length === 0 && value.sql.equals(keyOf(value, 'equality'));
}

/** A lookup could show the values of a removed row to a user's function. */
function mayLookUp(plan: Plan): boolean {
  let found = false;
  for (const operator of operatorsOf({ plan, ctes: [] })) {
    found ||= operator.kind === 'function';
    mapScalars(operator, (scalar) => {
      found ||= !hasOnlyKernels(scalar);
      return scalar;
    });
  }
  return found;
}

/** It is no closure, since a remembered rewrite would then keep its whole run alive; see rewrites.ts. */
const hasRowsLeft: AggregateKernel = (site, rows) => native(BOOL, duck`(${site.state('sum', rows.sql)} > 0)`);

/** The grouping, without the groups whose rows have all been removed. Throws Decline if it cannot take signed rows. */
export function signedGrouping(rewritten: AggregatePlan, original: AggregatePlan, factoring: Factoring): Plan {
  const hasSafeKeys = original.keys.every(({ expr }) => isSafeKey(expr, factoring));
  if (original.sets || original.carried.length > 0 || !hasSafeKeys || mayLookUp(rewritten)) rejectScan();
  if (original.keys.length === 0) return rewritten;

  const count: Measure = {
    column: factoring.newColumn(BOOL),
    signature: 'count(*)',
    args: [],
    distinct: false,
    order: [],
  };
  const hasRows: Measure = {
    ...count,
    args: [factoring.offer({ kind: 'state', state: ROW_COUNT, column: ROW_COUNT.value.name }, count)],
    kernel: hasRowsLeft,
  };
  const input = { ...rewritten, measures: [...rewritten.measures, hasRows] };
  return { kind: 'filter', input, conditions: [columnScalar(hasRows.column, 0)] };
}
