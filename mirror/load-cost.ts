// Decides whether a run should fetch the live rows that the server lacks. Documents take long to decode, so a query that
// reads them, and comes only now and then, would spend more on the rows written meanwhile than its normal plan takes.
import { Decline } from '../kernels/decline.js';
import type { CacheSpec, Caches } from './caches.js';
import type { NamedColumn } from './leaf.js';
import { total } from './manifest.js';
import { isBulky } from './shared-columns.js';

/** What fetching and loading one value takes, as measured with documents of 200 bytes. */
const VALUE_MS = { plain: 0.0005, bulky: 0.015 } as const;
/** A query that has run again before the writes used up this share of its allowance is likely to go on doing so. */
const FREQUENT_SHARE = 0.5;

/** How many rows a copy lacked when it was last left as it was, by the copy's key. */
const LACKING: CacheSpec<number> = { name: 'lacking_rows', pool: 'metadata', bytesOf: () => 0 };
/** A copy is kept no longer than this, so a query that comes less often would load it each time. */
const LACKING_MS = 60_000;

export interface PendingLoad {
  readonly key: string;
  readonly columns: readonly NamedColumn[];
  readonly rows: number;
}

/** Throws Decline if the load would take over `mostMs`, unless later runs can be expected to make up for that. */
export function requireWorthLoading(caches: Caches, { key, columns, rows }: PendingLoad, mostMs: number): void {
  const rowMs = total(columns.map(({ type }) => VALUE_MS[isBulky(type) ? 'bulky' : 'plain']));
  if (rows * rowMs <= mostMs || !columns.some(({ type }) => isBulky(type))) return;
  const written = rows - (caches.peek(LACKING, key) ?? 0);
  caches.delete(LACKING, key);
  if (written >= 0 && written * rowMs <= FREQUENT_SHARE * mostMs) return;
  caches.set(LACKING, key, rows, LACKING_MS);
  throw new Decline('live-rows', 'fetching the rows written since the last refresh would cost more than it saves');
}
