// The stages of SQL's pipeline at which a query level can be cut, and which of them a given query allows.
import { chooseEncoding, keyOf, storedValue } from '../kernels/storage.js';
import { at } from '../kernels/value.js';
import type { Stage } from '../protocol/calls.js';
import type { Query, SortTarget } from '../protocol/tree.js';
import { descendants } from './walk.js';

export const PIPELINE: readonly Stage[] = ['rows', 'groups', 'having', 'windows', 'distinct', 'limit', 'whole'];

/** Whether a fragment cut at `stage` runs `step`. */
export function reaches(stage: Stage, step: Stage): boolean {
  return PIPELINE.indexOf(stage) >= PIPELINE.indexOf(step);
}

/**
 * Whether the select list may be computed after DISTINCT, ORDER BY and LIMIT. PostgreSQL evaluates a volatile or
 * set-returning target before them, so with such a target they cannot go to DuckDB while it stays behind.
 */
export function hasMovableTargets({ targets }: Query): boolean {
  return !descendants(targets.map(({ expr }) => expr)).some((expr) => expr.kind === 'unsupported');
}

/** The last stage that the query has before its ORDER BY, DISTINCT aside. */
export function stageBeforeSort({ windows, having, grouping }: Query): Stage {
  return windows.length > 0 ? 'windows' : having ? 'having' : grouping ? 'groups' : 'rows';
}

/**
 * The first sort keys of a query with a LIMIT, if DuckDB can order them but not the keys that follow. A fragment that
 * leaves the sort to PostgreSQL can still drop the rows that these keys alone put beyond the limit. If DuckDB
 * cannot order even the first key of a table's rows, it is that key alone, by which they are narrowed.
 */
export function leadingKeys(query: Query): readonly SortTarget[] {
  const { sort, limit, distinct, targets, setOperation, grouping } = query;
  if (limit?.kind !== 'parameter' || distinct || setOperation || !hasMovableTargets(query)) return [];
  const foreign = sort.findIndex(({ target }) => {
    const { type } = at(targets, target).expr;
    return keyOf(storedValue(type, chooseEncoding(type, null), 'c'), 'order') === undefined;
  });
  return sort.slice(0, foreign === 0 && !grouping ? 1 : Math.max(foreign, 0));
}
