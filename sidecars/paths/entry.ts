// The option that declares path columns, and the check that advises them.
import { textList } from '../../mirror/option.js';
import type { SidecarEntry } from '../entry.js';

export const PATHS = {
  options: {
    paths: {
      type: textList,
      setBy: 'superuser',
      perTable: true,
      flag: {
        name: 'paths',
        argument: 'list',
        repeatable: true,
        help: 'store expressions over JSON as columns',
        removalHelp: 'remove the declared path columns',
        example: "attributes->>'channel'",
      },
    },
  },
  check: { name: 'paths', title: 'Add path columns' },
} satisfies SidecarEntry;
