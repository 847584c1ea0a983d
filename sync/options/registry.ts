// Every option of a mirror, one entry each. From the entries follow the schema of a stored definition (stored.ts), the
// flags of `sift add` and what `sift status` shows (cli/option-flags.ts), and the checks of `sift.add()`
// (sql/43-options.sql, which `npm run generate` writes).
import { z } from 'zod';
import {
  count,
  type MirrorOption,
  type OptionType,
  percentage,
  sqlDistinctItems,
  textList,
  typedColumn,
} from '../../mirror/option.js';
import { SIDECAR_OPTIONS } from '../../sidecars/registry.js';
import { duration, schedule } from './schedule.js';

/** Exact names. SQL looks them up in the table once they have passed this check. */
const columnList: OptionType<string[]> = {
  schema: z.array(z.string()),
  jsonType: 'array',
  sqlCheck: `${textList.sqlCheck} AND ${sqlDistinctItems('item')}`,
  requirement: 'must be an array of column names, each once',
  toFlag: (names) => [names.map(typedColumn).join(', ')],
};

/** It needs no check here, since PostgreSQL parses it against the table before it is stored. */
const condition: OptionType<string> = {
  schema: z.string(),
  jsonType: 'string',
  sqlCheck: 'true',
  requirement: 'must be a condition',
  toFlag: (text) => [text],
};

/** These are not stored as they are given. sql/42-layout.sql binds them to the table's columns, as its "layout". */
export const LAYOUT_OPTIONS = {
  sortBy: {
    type: columnList,
    setBy: 'superuser',
    perTable: true,
    flag: {
      name: 'sort-by',
      argument: 'columns',
      help: 'store rows in this order, so that filters on these columns skip most of them',
      removalHelp: 'let sift choose the order',
      example: 'tenant_id, placed_at',
    },
  },
  where: {
    type: condition,
    setBy: 'superuser',
    perTable: true,
    flag: {
      name: 'where',
      argument: 'condition',
      help: 'mirror only these rows, for the queries whose conditions imply it',
      removalHelp: 'mirror every row',
      example: 'deleted_at IS NULL',
    },
  },
  excludeColumns: {
    type: columnList,
    setBy: 'superuser',
    perTable: true,
    flag: {
      name: 'exclude-columns',
      argument: 'columns',
      help: "keep these columns' values inside PostgreSQL",
      removalHelp: 'mirror every column',
      example: 'email, phone',
    },
  },
} satisfies Record<string, MirrorOption>;

/** The sweep, which deletes the old files of mirrors that have no schedule for that, runs as often as refreshes do. */
const DEFAULT_INTERVAL = '30s';

/** In the order of `sift add --help`. */
export const MIRROR_OPTIONS = {
  ...SIDECAR_OPTIONS,
  ...LAYOUT_OPTIONS,
  /** It applies to each kind of automatic sidecar by itself. Each kind has a default of its own. */
  sidecarBudget: {
    type: percentage(1000),
    setBy: 'owner',
    flag: {
      name: 'sidecar-budget',
      argument: 'percent',
      help: "room for automatic sidecars, in percent of the mirror's size; 0 for none, and no clustering",
      removalHelp: 'return to the default budget',
      example: '25',
    },
  },
  refreshSchedule: {
    type: schedule,
    default: DEFAULT_INTERVAL,
    setBy: 'owner',
    flag: {
      name: 'refresh-schedule',
      argument: 'when',
      help: 'an interval such as 5m, or a cron pattern in UTC',
      example: '5m',
    },
  },
  refreshAfter: {
    type: count('rows', 1),
    default: 10_000,
    setBy: 'owner',
    flag: {
      name: 'refresh-after',
      argument: 'rows',
      help: 'also refresh once about this many rows have changed',
      example: '10000',
    },
  },
  compactSchedule: {
    type: schedule,
    setBy: 'owner',
    flag: {
      name: 'compact-schedule',
      argument: 'when',
      help: 'also compact at these times (default: once a fifth of the rows have changed)',
      example: '0 3 * * *',
    },
  },
  sidecarSchedule: {
    type: schedule,
    setBy: 'owner',
    flag: {
      name: 'sidecar-schedule',
      argument: 'when',
      help: 'also build wanted sidecars at these times (default: with each refresh)',
      example: '5m',
    },
  },
  collectSchedule: {
    type: schedule,
    default: DEFAULT_INTERVAL,
    setBy: 'owner',
    flag: {
      name: 'collect-schedule',
      argument: 'when',
      help: 'when to delete old files, besides after each refresh',
      example: '5m',
    },
  },
  purgeWithin: {
    type: duration,
    default: '1d',
    setBy: 'owner',
    flag: {
      name: 'purge-within',
      argument: 'time',
      help: 'how long a deleted row may stay in the files',
      example: '7d',
    },
  },
  /** The size of the change log at which queries stop using the mirror. Writers then stop logging. */
  logLimit: { type: count('pages', 4, 2 ** 17), default: 16_384, setBy: 'superuser' },
} satisfies Record<string, MirrorOption>;

/** The same entries with their names, for code that treats all options alike. */
export const OPTION_ENTRIES: readonly (readonly [string, MirrorOption])[] = Object.entries(MIRROR_OPTIONS);
