// The earliest and the latest value of a timestamp column in a part's file, by which a query can leave the file out.
import { duck, type Sql } from '../kernels/sql.js';
import type { CacheSpec } from './caches.js';
import type { Workspace } from './workspace.js';

/** In milliseconds since 1970, rounded outwards. Without any value, `first` is greater than `last`. */
export interface TimeRange {
  readonly first: number;
  readonly last: number;
}

/** By the SQL, which names a file that never changes. */
const TIME_RANGES: CacheSpec<TimeRange> = { name: 'time_ranges', pool: 'results', bytesOf: () => 16 };

/** `column` holds finite timestamps, and `table` reads nothing but a generation's files. */
export function timeRangeOf(workspace: Workspace, table: Sql, column: Sql): Promise<TimeRange> {
  const select = duck`SELECT epoch_ms(min(${column})), epoch_ms(max(${column})) FROM ${table}`;
  return workspace.caches.getOrLoad(TIME_RANGES, select.text, async () => {
    const [first, last] = (await workspace.query(select))[0] ?? [];
    return { first: Number(first ?? Infinity) - 1, last: Number(last ?? -Infinity) + 1 };
  });
}
