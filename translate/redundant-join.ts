// Left joins that cannot change the result, as to a view's subtotals that the query does not read:
//
//   SELECT count(*) FROM orders o LEFT JOIN (SELECT id, sum(qty) FROM lines GROUP BY id) l ON l.id = o.id
//
// PostgreSQL drops these. DuckDB could too, but that part of its optimiser is turned off for its faults.
import { COMPARISONS } from '../kernels/table.js';
import type { Column, JoinPlan, Plan, Scalar } from './plan.js';

const INTEGER = /^int[248]$/;

interface UniqueRows {
  /** No two rows agree in all of these columns. */
  readonly keys: readonly Column[];
  readonly columns: readonly Column[];
}

/** Undefined unless the plan's rows are the groups of a GROUP BY. */
function uniqueRowsOf(plan: Plan): UniqueRows | undefined {
  if (plan.kind === 'fence' || plan.kind === 'filter') return uniqueRowsOf(plan.input);
  if (plan.kind === 'extend') {
    const below = uniqueRowsOf(plan.input);
    return below && { ...below, columns: [...below.columns, ...plan.computed.map(({ column }) => column)] };
  }
  if (plan.kind !== 'aggregate' || plan.sets) return undefined;
  return {
    keys: plan.keys.map(({ column }) => column),
    columns: [...plan.keys, ...plan.carried, ...plan.groupings, ...plan.measures].map(({ column }) => column),
  };
}

/** Whether the condition equates the key with a column from elsewhere, by the equality that made the groups. */
function equatesKey(condition: Scalar, key: Column, { columns }: UniqueRows): boolean {
  if (condition.kind !== 'call' || COMPARISONS.get(condition.signature)?.operator !== '=') return false;
  const { args, collation } = condition;
  const other = args.find((arg) => arg.kind === 'column' && !columns.some(({ id }) => id === arg.column));
  if (!other || !args.some((arg) => arg.kind === 'column' && arg.column === key.id)) return false;
  const isAlike = other.type.oid === key.type.oid || [other, key].every(({ type }) => INTEGER.test(type.name));
  return isAlike && collation?.oid === key.type.collation?.oid;
}

/**
 * Whether the join can be replaced by its left side: each left row comes out once, and nothing reads the right side.
 */
export function isRedundant({ type, right, conditions }: JoinPlan, isRead: (column: Column) => boolean): boolean {
  const groups = type === 'left' ? uniqueRowsOf(right) : undefined;
  if (!groups || groups.columns.some(isRead)) return false;
  return groups.keys.every((key) => conditions.some((condition) => equatesKey(condition, key, groups)));
}
