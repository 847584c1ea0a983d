import type { Comparison, Site } from './kernel.js';
import { keyOf } from './storage.js';
import type { KeyNeed } from './types/codec.js';
import type { Value } from './value.js';

function needOf(operator: Comparison['operator']): KeyNeed {
  return operator === '=' || operator === '<>' ? 'equality' : 'order';
}

/** The two expressions that DuckDB's own operator compares as PostgreSQL's would, if there are such. */
export function comparands(
  { operator, align }: Comparison,
  site: Site,
  a: Value,
  b: Value,
): readonly [string, string] | undefined {
  const need = needOf(operator);
  const [left, right] = (align ? align(site, a, b) : [a, b])?.map((value) => keyOf(value, need, site.collation)) ?? [];
  return left === undefined || right === undefined ? undefined : [left, right];
}

/** The comparison's SQL, if it has comparands. */
export function compare(comparison: Comparison, site: Site, a: Value, b: Value): string | undefined {
  const test = comparands(comparison, site, a, b)?.join(` ${comparison.operator} `);
  if (test === undefined) return undefined;
  // DuckDB's optimiser makes a BETWEEN of two bounds, which it then cannot run on lists. It does not look into a list.
  return a.type.element && needOf(comparison.operator) === 'order' ? `list_extract([${test}], 1)` : `(${test})`;
}
