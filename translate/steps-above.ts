// Names the steps of a query that stay above a cut, as the run history shows them to people.
import type { Stage } from '../protocol/calls.js';
import type { Query } from '../protocol/tree.js';
import { reaches } from './stage.js';

/** `isTop` says whether the level is the statement itself, and not a subquery. */
export function stepsAbove(level: Query, stage: Stage, isTop: boolean): string[] {
  const { grouping, having, windows, distinct, sort, limit, offset } = level;
  const steps: readonly (readonly [name: string, within: Stage, applies: unknown])[] = [
    ['Group', 'groups', grouping],
    ['Filter groups', 'having', having],
    ['Window', 'windows', windows.length > 0],
    ['Compute the select list', 'whole', stage !== 'distinct'],
    ['Distinct', distinct?.on ? 'limit' : 'distinct', distinct],
    ['Sort', 'limit', sort.length > 0],
    ['Limit', 'limit', limit ?? offset],
  ];
  const names = steps.filter(([, within, applies]) => applies && !reaches(stage, within)).map(([name]) => name);
  return isTop ? names : [...names, 'The statement around it'];
}
