// The options that declare rollups and sketches, and the checks that advise them.
import { textList } from '../../mirror/option.js';
import type { SidecarEntry } from '../entry.js';

export const ROLLUP = {
  options: {
    rollups: {
      type: textList,
      setBy: 'superuser',
      perTable: true,
      flag: {
        name: 'rollup',
        argument: 'list',
        repeatable: true,
        help: 'pre-aggregate a select list of keys and aggregates',
        removalHelp: 'remove the declared rollups',
        example: "status, date_trunc('month', placed_at), count(*), sum(total)",
      },
    },
  },
  check: { name: 'rollup', title: 'Add a rollup' },
} satisfies SidecarEntry;

export const SKETCH = {
  options: {
    hll: {
      type: textList,
      setBy: 'superuser',
      perTable: true,
      flag: {
        name: 'hll',
        argument: 'column',
        repeatable: true,
        help: 'store a sketch for sift.approx_count_distinct',
        removalHelp: 'remove the declared sketches',
        example: 'customer_id',
      },
    },
  },
  check: { name: 'sketch', title: 'Add a sketch' },
} satisfies SidecarEntry;
