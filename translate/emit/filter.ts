// Applies the conditions of a WHERE, an inner join or a HAVING: in which order, and how far down in the FROM clause.
import { blaming } from '../../kernels/decline.js';
import type { Sql } from '../../kernels/sql.js';
import { COMPARISONS } from '../../kernels/table.js';
import { operandsOf, type Scalar, type SublinkScalar } from '../plan.js';
import { hasKernel } from './call.js';
import { placeFor, readsOuter, type Scope } from './scope.js';
import { filterByExists } from './sublink.js';

const [JOINS_COLUMNS, HAS_KERNELS, NEEDS_LOOKUP, HAS_SUBLINK] = [0, 1, 2, 3];

function costClassOf(scalar: Scalar): number {
  if (scalar.kind === 'sublink') return HAS_SUBLINK;
  const own = 'signature' in scalar && !hasKernel(scalar) ? NEEDS_LOOKUP : HAS_KERNELS;
  return operandsOf(scalar).reduce((most, operand) => Math.max(most, costClassOf(operand)), own);
}

/** Whether the expression has no subquery, and a kernel for each call. A kernel may still refuse its arguments. */
export function hasOnlyKernels(scalar: Scalar): boolean {
  return costClassOf(scalar) === HAS_KERNELS;
}

/**
 * Lower numbers are applied first. A comparison of two columns leads, so that a later lookup sees joined rows and not
 * all pairs.
 */
function priorityOf(condition: Scalar): number {
  const costClass = costClassOf(condition);
  const operands = operandsOf(condition);
  const joins = costClass === HAS_KERNELS && operands.length === 2 && operands.every(({ kind }) => kind === 'column');
  return joins ? JOINS_COLUMNS : costClass;
}

/** Whether the condition can tell nothing about a hidden row: it compares columns and constants, and cannot raise. */
function isLeakproof(condition: Scalar, sql: Sql): boolean {
  const plain = operandsOf(condition).every(({ kind }) => kind === 'column' || kind === 'parameter');
  return plain && 'signature' in condition && COMPARISONS.has(condition.signature) && !sql.mayRaise;
}

function isEquality(condition: Scalar): boolean {
  return condition.kind === 'call' && COMPARISONS.get(condition.signature)?.operator === '=';
}

/** Undefined unless the condition is EXISTS or NOT EXISTS. */
function asExists(condition: Scalar): { readonly sublink: SublinkScalar; readonly isNegated: boolean } | undefined {
  const isNegated = condition.kind === 'call' && condition.signature === 'NOT';
  const sublink = isNegated ? condition.args[0] : condition;
  return sublink?.kind === 'sublink' && sublink.form === 'exists' ? { sublink, isNegated } : undefined;
}

/** Cheap conditions go first, and as far down as they can, so that a lookup sees only the rows that pass them. */
export function applyConditions(conditions: readonly Scalar[], scope: Scope): void {
  const ranked = conditions.map((condition) => ({ condition, priority: priorityOf(condition) }));
  for (const { condition, priority } of ranked.sort((a, b) => a.priority - b.priority)) {
    const exists = asExists(condition);
    if (exists) {
      blaming(condition.id, () => filterByExists(exists.sublink, exists.isNegated, scope));
      continue;
    }
    const { sql } = scope.emitter.scalar(condition, scope);
    const movable = priority !== HAS_SUBLINK && !readsOuter(scope.outer, sql);
    const place = (movable && placeFor(scope, sql)) || scope.fromClause;
    if (movable && isLeakproof(condition, sql)) place.filterLeakproof(sql);
    else place.filter(sql, priority === JOINS_COLUMNS && isEquality(condition));
  }
}
