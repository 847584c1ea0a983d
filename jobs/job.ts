// A job names only its mirror. What is due is worked out when it runs, so a stale or repeated job does no harm.
import { z } from 'zod';
import type { SyncTarget } from '../sync/database/session.js';
import { table } from '../sync/database/tables.js';
import type { Sizes } from '../sync/refresh/sizes.js';
import type { Schedule } from './due.js';
import type { Report } from './events.js';

export const job = z.discriminatedUnion('kind', [
  /** Runs a mirror's due tasks. */
  table.extend({ kind: z.literal('maintain'), long: z.boolean() }),
  /** Removes what dropped mirrors and old generations have left. */
  z.object({ kind: z.literal('sweep') }),
]);
export type Job = z.infer<typeof job>;

/** Jobs with the same key never wait or run at the same time. BullMQ refuses integers and colons. */
export function keyOf(each: Job): string {
  return each.kind === 'maintain' ? `mirror-${each.oid}` : each.kind;
}

/** Plain data, so that it can be handed to another process. */
export interface Orders {
  readonly target: SyncTarget;
  readonly schedule: Schedule;
  readonly redisUrl?: string;
  readonly sizes?: Partial<Sizes>;
}

export interface Context extends Orders {
  readonly report: Report;
  readonly signal: AbortSignal;
}

/** Other mirrors are waiting, and a later job tries again. */
export const RETRY_FOR_MS = 500;
