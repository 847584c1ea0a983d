import type { Comparison, Site } from './kernel.js';
import { duck, type Sql } from './sql.js';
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
): readonly [Sql, Sql] | undefined {
  const need = needOf(operator);
  const [left, right] = (align ? align(site, a, b) : [a, b])?.map((value) => keyOf(value, need, site.collation)) ?? [];
  return left === undefined || right === undefined ? undefined : [left, right];
}

/** The comparison's SQL, if it has comparands. */
export function compare(comparison: Comparison, site: Site, a: Value, b: Value): Sql | undefined {
  const keys = comparands(comparison, site, a, b);
  if (!keys) return undefined;
  const test = duck`${keys[0]} ${comparison.operator} ${keys[1]}`;
  // DuckDB's optimiser makes a BETWEEN of two bounds, which it then cannot run on lists. It does not look into a list.
  return a.type.element && needOf(comparison.operator) === 'order' ? duck`list_extract([${test}], 1)` : duck`(${test})`;
}
