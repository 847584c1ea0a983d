// Takes recorded trees through the cut, the typed plan and the emitter, and compares the results with expected/.
// After a change to the translator, `npm run golden` rewrites those files, and their diff shows what has changed.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Cut } from '../../../../protocol/calls.js';
import type { CorpusCase } from '../../../../tools/sandbox/corpus.js';
import { chooseCuts } from '../../../../translate/cut.js';
import { parseFragment } from '../../../../translate/fragment.js';
import { keyOf, parseTrees, readTopics, TREES_FILE } from './cases.js';
import { indent, printPlan } from './print-plan.js';
import { printStatements } from './print-sql.js';

const trees = parseTrees(readFileSync(TREES_FILE, 'utf8'));

function printCut(cut: Cut, forced: boolean) {
  const fragment = parseFragment(cut.fragment);
  const above = fragment.shape?.above.join(', ') || 'nothing';
  return [
    `Cut at stage "${cut.stage}". Left to PostgreSQL: ${above}.`,
    'Plan:',
    ...indent(printPlan(fragment)),
    ...printStatements(fragment, forced),
  ];
}

function printCase(each: CorpusCase) {
  const tree = trees.get(keyOf(each));
  if (!tree) throw new Error(`${each.id} has no recorded tree; run \`npm run golden:record\``);
  const { settings = [] } = each;
  const forced = settings.includes('sift.min_cost = 0');
  const { cuts, causes = [] } = chooseCuts(tree, forced, true, each.sql);
  const sections = [
    [`=== ${each.id}`, ...settings.map((setting) => `SET ${setting};`), `${each.sql};`],
    ...cuts.map((cut) => printCut(cut, forced)),
    [...(cuts.length === 0 ? ['No cut.'] : []), ...causes.map(({ code, message }) => `Cause ${code}: ${message}`)],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
}

test.for(readTopics())('$name', async ({ name, cases }) => {
  await expect(cases.map(printCase).join('\n\n')).toMatchFileSnapshot(`expected/${name}.txt`);
});
