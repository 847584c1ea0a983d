// A rollup has a row for each group of its keys, with aggregate states from which a query's measures can be merged.
// A sketch is a rollup that has the marks of a HyperLogLog sketch as a key.
import type { SidecarKind } from '../kind.js';
import { rollupAdvice } from './advice.js';
import { newRollupBuilder } from './build.js';
import { type RollupOptions, rollupForm, sketchForm } from './declare.js';
import { isSketch, ROLLUP_SHAPE } from './grouping.js';
import { rewriteOntoRollup } from './read.js';
import { totalsRecipe } from './totals.js';

/** A smaller leaf is not worth one more file in each generation, unless something asks for a sidecar. */
const TOTALS_FROM_ROWS = 10_000;

export const kind: SidecarKind<RollupOptions> = {
  name: ROLLUP_SHAPE.kind,
  forms: [rollupForm, sketchForm],
  byDefault: { fewestRows: TOTALS_FROM_ROWS, origin: 'totals', recipe: totalsRecipe },
  newBuilder: newRollupBuilder,
  rewrite: rewriteOntoRollup,
  advice: rollupAdvice,
  label: (recipe) => (isSketch(recipe) ? 'hll sketch' : 'rollup'),
};
