// Tests on a query's expressions, by which the kinds decide what a proposed sidecar should hold.
import type { PgType } from '../protocol/type.js';
import { operandsOf, type Scalar } from '../translate/plan.js';

export function isJson({ name }: PgType): boolean {
  return name === 'jsonb' || name === 'json';
}

/** Whether the condition compares something with a value that the next query is likely to change. */
export function testsParameter(condition: Scalar): boolean {
  const operands = operandsOf(condition);
  if (
    condition.kind === 'and' ||
    condition.kind === 'or' ||
    ('signature' in condition && condition.signature === 'NOT')
  ) {
    return operands.some(testsParameter);
  }
  return operands.some(({ kind }) => kind === 'parameter') && !operands.some(({ type }) => isJson(type));
}

export function readsJson(scalar: Scalar): boolean {
  return isJson(scalar.type) || operandsOf(scalar).some(readsJson);
}
