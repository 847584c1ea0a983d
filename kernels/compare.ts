// Writes the comparison operators. Each compares the keys of its operands: expressions that DuckDB orders as PostgreSQL
// orders the values.
import { compareEstimates } from './estimate.js';
import type { CallSite, Comparison } from './kernel.js';
import { duck, type Sql } from './sql.js';
import { keyOf } from './storage.js';
import type { KeyNeed } from './types/codec.js';
import type { Value } from './value.js';

function needOf(operator: Comparison['operator']): KeyNeed {
  return operator === '=' || operator === '<>' ? 'equality' : 'order';
}

/**
 * The two expressions that DuckDB's own operator compares as PostgreSQL's compares `a` and `b`. Undefined if there are
 * none.
 */
export function comparisonKeys(
  { operator, align }: Comparison,
  site: CallSite,
  a: Value,
  b: Value,
): readonly [Sql, Sql] | undefined {
  const need = needOf(operator);
  const [left, right] = (align ? align(site, a, b) : [a, b])?.map((value) => keyOf(value, need, site.collation)) ?? [];
  return left === undefined || right === undefined ? undefined : [left, right];
}

function compareKeys(comparison: Comparison, site: CallSite, a: Value, b: Value): Sql | undefined {
  const keys = comparisonKeys(comparison, site, a, b);
  if (!keys) return undefined;
  const test = duck`${keys[0]} ${comparison.operator} ${keys[1]}`;
  // DuckDB's optimiser merges a lower and an upper bound into a BETWEEN, which it then cannot run on lists. It leaves a
  // comparison alone if that stands inside a list, so one is put around it.
  return a.type.element && needOf(comparison.operator) === 'order' ? duck`list_extract([${test}], 1)` : duck`(${test})`;
}

/** The comparison's SQL. Undefined if DuckDB cannot compare these values, as under a linguistic collation. */
export function compare(comparison: Comparison, site: CallSite, a: Value, b: Value): Sql | undefined {
  const exactly = (): Sql | undefined => compareKeys(comparison, site, a, b);
  return compareEstimates(comparison, site, [a, b], exactly) ?? exactly();
}
