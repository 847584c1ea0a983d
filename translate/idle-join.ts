// Left joins that cannot change the result, as to a view's subtotals that the query does not read:
//
//   SELECT count(*) FROM orders o LEFT JOIN (SELECT id, sum(qty) FROM lines GROUP BY id) l ON l.id = o.id
//
// PostgreSQL drops these. DuckDB could too, but that part of its optimiser is turned off for its faults.
import { COMPARISONS } from '../kernels/table.js';
import type { Column, JoinPlan, Plan, Scalar } from './plan.js';

const INTEGER = /^int[248]$/;

interface Groups {
  /** No two rows agree in all of these. */
  readonly keys: readonly Column[];
  readonly columns: readonly Column[];
}

function groupsOf(plan: Plan): Groups | undefined {
  if (plan.kind === 'fence' || plan.kind === 'filter') return groupsOf(plan.input);
  if (plan.kind === 'extend') {
    const below = groupsOf(plan.input);
    return below && { ...below, columns: [...below.columns, ...plan.computed.map(({ column }) => column)] };
  }
  if (plan.kind !== 'aggregate' || plan.sets) return undefined;
  return {
    keys: plan.keys.map(({ column }) => column),
    columns: [...plan.keys, ...plan.carried, ...plan.groupings, ...plan.measures].map(({ column }) => column),
  };
}

/** Whether the condition equates the key with a column from elsewhere, by the equality that made the groups. */
function pins(condition: Scalar, key: Column, { columns }: Groups): boolean {
  if (condition.kind !== 'call' || COMPARISONS.get(condition.signature)?.operator !== '=') return false;
  const { args, collation } = condition;
  const other = args.find((arg) => arg.kind === 'column' && !columns.some(({ id }) => id === arg.column));
  if (!other || !args.some((arg) => arg.kind === 'column' && arg.column === key.id)) return false;
  const isAlike = other.type.oid === key.type.oid || [other, key].every(({ type }) => INTEGER.test(type.name));
  return isAlike && collation?.oid === key.type.collation?.oid;
}

/** Whether each left row comes out once, with nothing that is read added to it. */
export function isIdle({ type, right, conditions }: JoinPlan, isRead: (column: Column) => boolean): boolean {
  const groups = type === 'left' ? groupsOf(right) : undefined;
  if (!groups || groups.columns.some(isRead)) return false;
  return groups.keys.every((key) => conditions.some((condition) => pins(condition, key, groups)));
}
