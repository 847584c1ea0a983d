// The checks that look at one fragment and the state of its mirrors. They need no PostgreSQL.

import { at } from '../../kernels/value.js';
import type { Assessment, Check, DeclarationUsage, Finding } from '../../protocol/advice.js';
import { FRAGMENT_CHECKS } from './checks.js';
import { advise, merged, none, notAssessed, siftCommand } from './findings.js';
import { checkSidecars, declaredOn } from './sidecars.js';
import { CannotAssess, mirrorName, requireSight, type Situation } from './situation.js';
import { checkSortKey } from './sort.js';

/** Reading a live row, sending it and loading it. */
const MS_PER_LIVE_ROW = 0.002;
const FEWEST_LIVE_ROWS = 1000;
/** Live rows may add this share to a run's time. */
const TOLERATED = 0.1;

function checkRefresh(situation: Situation, position: number): readonly Finding[] {
  const { fragment, relations, pending, ms } = situation;
  requireSight(situation);
  const [relation, rows] = [at(relations, position), at(pending, position)];
  const cost = rows * MS_PER_LIVE_ROW;
  // A small table without a mirror is sent whole.
  if (relation.leaves.length === 0 || rows < FEWEST_LIVE_ROWS || cost < ms * TOLERATED) return [];
  const table = mirrorName(at(fragment.tables, position).table, relation);
  const why = `each run sends the rows of ${table} that have changed since its refresh, about ${rows}`;
  return [advise('refresh', siftCommand('add', table, '--refresh-after', String(FEWEST_LIVE_ROWS / 2)), why, cost)];
}

async function attempt(check: Check, run: () => Promise<readonly Finding[]>): Promise<readonly Finding[]> {
  try {
    return await run();
  } catch (error) {
    if (!(error instanceof CannotAssess)) throw error;
    return [notAssessed(check, error.message)];
  }
}

/** It may scan a few columns of one file of each table, so it is not for every run. */
export async function assessFragment(situation: Situation): Promise<Assessment> {
  const { fragment, relations, scanned, used } = situation;
  const findings: Finding[] = FRAGMENT_CHECKS.map(none);
  const declared: DeclarationUsage[] = [];
  for (const [position, relation] of relations.entries()) {
    findings.push(...(await attempt('refresh', async () => checkRefresh(situation, position))));
    await attempt('unused', async () => {
      requireSight(situation);
      const table = mirrorName(at(fragment.tables, position).table, relation);
      declared.push(...(await declaredOn(situation, table, relation)));
      return [];
    });
  }
  for (const candidate of scanned) {
    const sidecars = await checkSidecars(situation, candidate);
    findings.push(...sidecars);
    const replaced = used.some(({ relation }) => relation === candidate.relation);
    if (replaced || sidecars.some(({ verdict }) => verdict === 'advice')) continue;
    findings.push(...(await attempt('sort', () => checkSortKey(situation, candidate))));
  }
  return { findings: [...merged(findings)], declared };
}
