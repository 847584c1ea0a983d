// A rewrite is remembered without a time limit, so it must not keep its run alive, which holds live rows.
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { at } from '../../../kernels/value.js';
import { rewriteScan } from '../../../sidecars/candidate.js';
import type { RecipeShape } from '../../../sidecars/factor.js';
import { ROLLUP_SHAPE, SIGNED_SHAPE } from '../../../sidecars/rollup/grouping.js';
import { chooseCuts } from '../../../translate/cut.js';
import { dryRunOf } from '../../../translate/dry-run.js';
import { parseFragment } from '../../../translate/fragment.js';
import { parseTrees, TREES_FILE } from '../translate/golden/cases.js';

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

const SQL = 'SELECT customer, sum(total), avg(total) FROM orders GROUP BY 1 HAVING count(*) > 5';

/** The golden query, with `aggregate` over floats in place of its average if one is given. */
function fragmentWith(aggregate?: string) {
  const tree = parseTrees(readFileSync(TREES_FILE, 'utf8')).get(SQL) ?? expect.fail('the golden query has changed');
  const { fragment } = at(chooseCuts(tree, true, true, SQL).cuts, 0);
  if (!aggregate) return parseFragment(fragment);
  const asFloats = (field: string, value: { name?: string } | string) => {
    if (field === 'type' && typeof value === 'object' && value.name === 'numeric') return { oid: 701, name: 'float8' };
    if (value === 'avg(numeric)') return aggregate;
    return value === 'sum(numeric)' ? 'sum(float8)' : value;
  };
  return parseFragment(JSON.stringify(JSON.parse(fragment, asFloats)));
}

function rewriteOnce(shape: RecipeShape, aggregate?: string) {
  const fragment = fragmentWith(aggregate);
  const run = dryRunOf(fragment, true);
  const scan = at(fragment.program.scans, 0);
  const inputs = scan.columns.map(({ column, attnum }) => {
    const { type, encoding } = at(at(run.tables, 0).values, at(fragment.tables, 0).columns.indexOf(attnum));
    return [column.id, { name: `c${attnum}`, type, encoding }] as const;
  });
  const policy = { ...shape, takes: () => true, takesDays: () => false };
  const rewrite = rewriteScan({ fragment, run, scan, inputs: new Map(inputs) }, policy);
  return { rewrite, ofRun: [run.session, run.tables, run.parameters].map((each) => new WeakRef(each)) };
}

test.for([
  ['whole groups', ROLLUP_SHAPE, undefined],
  ['signed groups', SIGNED_SHAPE, undefined],
  ['a variance of floats', ROLLUP_SHAPE, 'var_pop(float8)'],
] as const)('a rewrite for %s holds nothing of its run', async ([, shape, aggregate]) => {
  const { rewrite, ofRun } = rewriteOnce(shape, aggregate);
  // A weak reference holds its target until the turn ends.
  await setImmediate();
  collectGarbage();
  expect(ofRun.map((each) => each.deref() === undefined)).toEqual([true, true, true]);
  expect(rewrite).toBeDefined();
});
