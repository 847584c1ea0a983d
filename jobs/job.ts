// What a job is, and what it runs with. A job names only its mirror. Which tasks are due is worked out when it runs, so
// a stale or repeated job does no harm.
import { z } from 'zod';
import type { SyncTarget } from '../sync/database/session.js';
import { table } from '../sync/database/tables.js';
import type { Sizes } from '../sync/refresh/sizes.js';
import type { JobTiming } from './due.js';
import type { JobEventHandler } from './events.js';

export const job = z.discriminatedUnion('kind', [
  /** Runs a mirror's due tasks. */
  table.extend({ kind: z.literal('maintain'), long: z.boolean() }),
  /** Removes what dropped mirrors and old generations have left. */
  z.object({ kind: z.literal('sweep') }),
]);
export type ScheduledJob = z.infer<typeof job>;

/**
 * Two jobs with the same key never wait or run at the same time. BullMQ refuses a key that is an integer or has a
 * colon.
 */
export function keyOf(each: ScheduledJob): string {
  return each.kind === 'maintain' ? `mirror-${each.oid}` : each.kind;
}

/** What a process needs to run jobs. It is plain data, so that it can be sent to a child process. */
export interface JobConfig {
  readonly target: SyncTarget;
  readonly timing: JobTiming;
  readonly redisUrl?: string;
  readonly sizes?: Partial<Sizes>;
}

export interface JobContext extends JobConfig {
  readonly report: JobEventHandler;
  readonly signal: AbortSignal;
}

/**
 * How long a job keeps trying for a locked table. It is short, since other mirrors are waiting and a later job tries
 * again.
 */
export const RETRY_FOR_MS = 500;
