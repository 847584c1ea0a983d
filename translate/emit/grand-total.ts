// Separates the grand total from the other grouping sets. In a correlated subquery that has no rows for some outer row,
// DuckDB loses the total's row, but keeps that of an aggregate without GROUP BY.
import type { AggregatePlan, Column, Computed, Plan, SetPlan } from '../plan.js';

function constant(column: Column, value: string | null): Computed {
  return { column, expr: { kind: 'parameter', id: -1, type: column.type, value } };
}

function totalOf(plan: AggregatePlan): Plan {
  return {
    kind: 'extend',
    input: { ...plan, keys: [], sets: undefined, groupings: [] },
    computed: [
      ...plan.keys.map(({ column }) => constant(column, null)),
      ...plan.groupings.map(({ column, keys }) => constant(column, String(2 ** keys.length - 1))),
    ],
  };
}

/** The same rows as a union, which reads the input once more for each total. Undefined if there is none to separate. */
export function withTotalsApart(plan: AggregatePlan): SetPlan | undefined {
  const { keys, groupings, measures, sets = [] } = plan;
  const others = sets.filter((set) => set.length > 0);
  if (others.length === sets.length || sets.length === 1) return undefined;
  const columns = [...keys, ...groupings, ...measures].map(({ column }) => column);
  const plans = [
    ...(others.length > 0 ? [{ ...plan, sets: others }] : []),
    ...sets.filter((set) => set.length === 0).map(() => totalOf(plan)),
  ];
  return { kind: 'set', operator: 'union', all: true, columns, arms: plans.map((each) => ({ plan: each, columns })) };
}
