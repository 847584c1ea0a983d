// Which rollups would serve a scan, and how much they would save.
import { rewriteScan } from '../candidate.js';
import { readsZonedTime } from '../date-buckets.js';
import { testsParameter } from '../expressions.js';
import type { KeyPolicy } from '../factor.js';
import type { SidecarAdvice } from '../kind.js';
import { rollupForm } from './declare.js';
import { ROLLUP, SKETCH } from './entry.js';
import { isSketch, ROLLUP_SHAPE } from './grouping.js';

/** With fewer rows to a group, a rollup is hardly faster than the table. */
const FEWEST_ROWS_PER_GROUP = 10;
/** A sketch pays with fewer, because it also saves hashing each value. */
const FEWEST_ROWS_PER_MARK = 3;

/** Keeps what the filters compare as keys, so that the rollup serves any values of their parameters. */
const FOR_ANY_VALUES: KeyPolicy = {
  ...ROLLUP_SHAPE,
  takes: (expr, _, isCondition) => !(isCondition && testsParameter(expr)),
  takesDays: () => true,
};

/** Keeps only each filter's outcome. Such a rollup is far smaller, but serves only this query's values. */
const FOR_THESE_VALUES: KeyPolicy = { ...ROLLUP_SHAPE, takes: () => true, takesDays: () => false };

/** Keeps UTC's hours or quarter hours in place of a zone's dates; see date-buckets.ts. */
const FOR_ANY_ZONE: KeyPolicy = {
  ...FOR_ANY_VALUES,
  takes: (expr, ...rest) => !readsZonedTime(expr) && FOR_ANY_VALUES.takes(expr, ...rest),
};

const proposeForAnyZone: SidecarAdvice['proposeGeneral'] = (candidate) => {
  if (![...candidate.inputs.values()].some(({ type }) => type.name === 'timestamptz')) return undefined;
  const rewrite = rewriteScan(candidate, FOR_ANY_ZONE);
  const [variant] = rewrite?.items.flatMap((item) => (item.kind === 'key' && item.clock?.zone) || []) ?? [];
  return rewrite && variant && { recipe: rewrite.recipe, variant };
};

export const rollupAdvice: SidecarAdvice = {
  proposeGeneral: proposeForAnyZone,
  propose: (candidate) => [FOR_ANY_VALUES, FOR_THESE_VALUES].flatMap((policy) => rewriteScan(candidate, policy) ?? []),
  flag: rollupForm.flag,
  impliesColumns: false,
  checkOf: (recipe) => (isSketch(recipe) ? SKETCH : ROLLUP).check.name,
  gain(recipe, { rows, groups, tableRows }) {
    const needed = groups * (isSketch(recipe) ? FEWEST_ROWS_PER_MARK : FEWEST_ROWS_PER_GROUP);
    if (needed <= rows) return 1 - groups / rows;
    if (needed > tableRows) return 0;
    return { doubt: 'one file of the mirror has too many groups, but the other files may have the same ones' };
  },
  why: (table, rows) => `each run groups the ${rows} rows of ${table}`,
};
