import type { Comparison, Site } from './kernel.js';
import { keyOf } from './storage.js';
import type { Value } from './value.js';

/** The two expressions that DuckDB's own operator compares as PostgreSQL's would, if there are such. */
export function comparands(
  { operator, align }: Comparison,
  site: Site,
  a: Value,
  b: Value,
): readonly [string, string] | undefined {
  const need = operator === '=' || operator === '<>' ? 'equality' : 'order';
  const [left, right] = (align ? align(site, a, b) : [a, b])?.map((value) => keyOf(value, need, site.collation)) ?? [];
  return left === undefined || right === undefined ? undefined : [left, right];
}
