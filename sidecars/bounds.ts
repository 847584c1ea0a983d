// Finds the conditions by which DuckDB can skip rows of a scan: those that compare one of its plain columns with a value.
import type { Comparison } from '../kernels/kernel.js';
import { COMPARISONS } from '../kernels/table.js';
import { at } from '../kernels/value.js';
import type { Parameter } from '../protocol/tree.js';
import type { ColumnId, Scalar } from '../translate/plan.js';
import { operatorsOf } from '../translate/traverse.js';
import type { CandidateScan } from './candidate.js';

export interface Bound {
  readonly column: ColumnId;
  /** The condition, written over that column itself. */
  readonly condition: Scalar;
  /** What the value is to the rows that pass. `among` is an array, one of whose items they equal. */
  readonly limit: 'equal' | 'among' | 'low' | 'high';
  readonly value: Parameter;
}

/**
 * The scan's column that the expression reads. This looks through the subquery that stands for a foreign table, and
 * through casts that change nothing.
 */
function columnOf(scalar: Scalar, aliases: ReadonlyMap<ColumnId, Scalar>): ColumnId | undefined {
  if (scalar.kind === 'call' && scalar.signature === 'RELABEL') return columnOf(at(scalar.args, 0), aliases);
  if (scalar.kind !== 'column') return undefined;
  const meant = aliases.get(scalar.column);
  return meant ? columnOf(meant, aliases) : scalar.column;
}

function limitOf(
  kind: 'call' | 'any',
  operator: Comparison['operator'],
  isColumnFirst: boolean,
): Bound['limit'] | undefined {
  if (operator === '=') return kind === 'any' ? 'among' : 'equal';
  if (operator === '<>' || kind === 'any') return undefined;
  return operator.startsWith('>') === isColumnFirst ? 'low' : 'high';
}

/** A row-security policy is a condition like any other. */
export function boundsOn({ fragment, inputs }: Pick<CandidateScan, 'fragment' | 'inputs'>): readonly Bound[] {
  const plans = operatorsOf(fragment.program);
  const computed = plans.flatMap((plan) => (plan.kind === 'extend' ? plan.computed : []));
  const aliases = new Map(computed.map(({ column, expr }) => [column.id, expr]));
  return plans
    .flatMap((plan) => ('conditions' in plan ? plan.conditions : []))
    .flatMap((condition) => {
      if (condition.kind !== 'call' && condition.kind !== 'any') return [];
      const { kind, signature, args, collation } = condition;
      const operator = COMPARISONS.get(signature)?.operator ?? '<>';
      const compared = args.find((arg) => arg.kind !== 'parameter');
      const value = args.find((arg) => arg.kind === 'parameter');
      const column = compared && columnOf(compared, aliases);
      const limit = limitOf(kind, operator, compared === args[0]);
      if (!limit || !value || column === undefined || !inputs.has(column)) return [];
      if (operator !== '=' && collation?.order === 'linguistic') return [];
      const direct = args.map((arg): Scalar => (arg === compared ? { ...arg, kind: 'column', column } : arg));
      return { column, condition: { ...condition, args: direct }, limit, value };
    });
}
