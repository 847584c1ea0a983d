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

/** A volatile or set-returning target is evaluated before DISTINCT, ORDER BY and LIMIT, so they cannot go first. */
export function hasMovableTargets({ targets }: Query): boolean {
  return !descendants(targets.map(({ expr }) => expr)).some((expr) => expr.kind === 'unsupported');
}

/** The last stage that the query has before its ORDER BY, DISTINCT aside. */
export function stageBeforeSort({ windows, having, grouping }: Query): Stage {
  return windows.length > 0 ? 'windows' : having ? 'having' : grouping ? 'groups' : 'rows';
}

/**
 * The first sort keys of a top-N whose later keys only PostgreSQL can order. A fragment that leaves the sort to
 * PostgreSQL can still drop the rows that these keys put out of the race.
 */
export function leadingKeys(query: Query): readonly SortTarget[] {
  const { sort, limit, distinct, targets, setOperation } = query;
  if (limit?.kind !== 'parameter' || distinct || setOperation || !hasMovableTargets(query)) return [];
  const foreign = sort.findIndex(({ target }) => {
    const { type } = at(targets, target).expr;
    return keyOf(storedValue(type, chooseEncoding(type, null), 'c'), 'order') === undefined;
  });
  return sort.slice(0, Math.max(foreign, 0));
}
