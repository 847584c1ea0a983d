// Turns the text of `--rollup` and of `--hll` into the query that such a sidecar would answer.
import { Decline } from '../../kernels/decline.js';
import { at } from '../../kernels/value.js';
import type { Query } from '../../protocol/tree.js';
import { BadDeclaration, type DeclarationForm } from '../declaration.js';
import type { OptionsOf } from '../entry.js';
import type { ROLLUP, SKETCH } from './entry.js';
import { isSketch, ROLLUP_SHAPE } from './grouping.js';

export type RollupOptions = OptionsOf<typeof ROLLUP> & OptionsOf<typeof SKETCH>;

function starFault({ targets }: Query): string | undefined {
  return targets.length === 1 ? undefined : 'name each column, rather than *';
}

/** The items that hold no aggregate are the keys to group by. */
export const rollupForm: DeclarationForm<RollupOptions> = {
  flag: 'rollup',
  example: `--rollup "status, date_trunc('month', placed_at), count(*), sum(total)"`,
  textsIn: ({ rollups }) => rollups,
  itemFault: starFault,
  async bind({ items, list, keyPositions, analyse, recipeOf }) {
    const grouped = await analyse(list, ` GROUP BY ${keyPositions.join(', ') || '()'}`);
    const ids = grouped.query.targets.map(({ expr }) => expr.id);
    const repeated = items.find((_, index) => ids.indexOf(at(ids, index)) < index);
    if (repeated) throw new BadDeclaration('this is in the list twice', repeated.start);
    return recipeOf(ROLLUP_SHAPE, grouped);
  },
};

/** A sketch is the rollup that answers `sift.approx_count_distinct` of its one item. */
export const sketchForm: DeclarationForm<RollupOptions> = {
  flag: 'hll',
  example: '--hll customer_id',
  textsIn: ({ hll }) => hll,
  checkList({ items: [, second] }) {
    if (second) throw new BadDeclaration('each column needs a --hll of its own', second.start);
  },
  itemFault: (query) => (query.grouping ? 'an aggregate belongs in --rollup' : starFault(query)),
  async bind({ list, analyse, recipeOf }) {
    const recipe = await recipeOf(ROLLUP_SHAPE, await analyse(['sift.approx_count_distinct(', ...list, ')']));
    if (isSketch(recipe)) return recipe;
    throw new Decline('type', 'a sketch needs integers, text, UUIDs, dates or timestamps');
  },
};
