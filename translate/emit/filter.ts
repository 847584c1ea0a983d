import type { Sql } from '../../kernels/sql.js';
import { COMPARISONS } from '../../kernels/table.js';
import { operandsOf, type Scalar } from '../plan.js';
import { hasKernel } from './call.js';
import { placeFor, readsOuter, type Scope } from './scope.js';

const [JOINS_COLUMNS, HAS_KERNELS, NEEDS_LOOKUP, HAS_SUBLINK] = [0, 1, 2, 3];

function effortOf(scalar: Scalar): number {
  if (scalar.kind === 'sublink') return HAS_SUBLINK;
  const own = 'signature' in scalar && !hasKernel(scalar) ? NEEDS_LOOKUP : HAS_KERNELS;
  return operandsOf(scalar).reduce((most, operand) => Math.max(most, effortOf(operand)), own);
}

function turnOf(condition: Scalar): number {
  const effort = effortOf(condition);
  const operands = operandsOf(condition);
  const joins = effort === HAS_KERNELS && operands.length === 2 && operands.every(({ kind }) => kind === 'column');
  return joins ? JOINS_COLUMNS : effort;
}

/** A comparison of columns and constants. */
function isLeakproof(condition: Scalar, sql: Sql): boolean {
  const plain = operandsOf(condition).every(({ kind }) => kind === 'column' || kind === 'parameter');
  return plain && 'signature' in condition && COMPARISONS.has(condition.signature) && !sql.mayRaise;
}

/** Cheap conditions go first, and as low as they can, so that a lookup sees only the rows that pass them. */
export function applyConditions(conditions: readonly Scalar[], scope: Scope): void {
  const turns = conditions.map((condition) => ({ condition, turn: turnOf(condition) }));
  for (const { condition, turn } of turns.sort((a, b) => a.turn - b.turn)) {
    const { sql } = scope.emitter.scalar(condition, scope);
    const movable = turn !== HAS_SUBLINK && !readsOuter(scope.outer, sql);
    const place = (movable && placeFor(scope, sql)) || scope.source;
    if (movable && isLeakproof(condition, sql)) place.filterLeakproof(sql);
    else place.filter(sql);
  }
}
