// Passes the ranges of a large build to whichever workers are free, through a queue.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue, Job as Queued } from 'bullmq';
import { z } from 'zod';
import { type Part, part } from '../mirror/manifest.js';
import { isContention } from '../sync/database/contention.js';
import { Paused } from '../sync/database/pause.js';
import {
  type BuildWorkers,
  copyRequestedRange,
  type RangeRequest,
  rangeRequest,
} from '../sync/refresh/shared-build.js';
import type { JobTiming } from './due.js';
import { failureEvent } from './events.js';
import type { JobContext } from './job.js';
import { type RedisConnection, withTimeout } from './redis.js';

/** Redis drops a result after this long, in case the process that asked for it has died and cannot remove it. */
const KEPT_SECONDS = 3600;
/** Matches PostgreSQL's error for a snapshot that no longer exists, which means that the build was abandoned. */
const NO_SNAPSHOT = /snapshot/;

/**
 * Handles one job of the queue of ranges. It gives null if the range could not be copied, and the process that asked
 * then copies it itself.
 */
export async function copyRange({ target, sizes, report, signal }: JobContext, data: unknown): Promise<Part[] | null> {
  try {
    const request = rangeRequest.parse(data);
    const { table, parts } = await copyRequestedRange(target, request, sizes, signal);
    report({ kind: 'copied', table, firstPage: request.pages.first, pages: request.pages.stop - request.pages.first });
    return parts;
  } catch (error) {
    const event = failureEvent(error);
    const isExpected =
      signal.aborted || isContention(error) || error instanceof Paused || NO_SNAPSHOT.test(event.message);
    if (!isExpected) report(event);
    return null;
  }
}

export class QueuedBuildWorkers {
  constructor(
    private readonly ranges: Queue,
    private readonly connection: RedisConnection,
    private readonly timing: JobTiming,
  ) {}

  /** The workers that can share a build now. Undefined if this one is alone. */
  async available(): Promise<BuildWorkers | undefined> {
    const size = await withTimeout(this.ranges.getWorkersCount()).catch(() => 1);
    return size > 1 ? { size, copy: (request, signal) => this.#copy(request, signal) } : undefined;
  }

  async #copy(request: RangeRequest, signal: AbortSignal): Promise<Part[] | undefined> {
    let queued: Queued | undefined;
    try {
      if (!this.connection.isUp) return undefined;
      const kept = { age: KEPT_SECONDS };
      queued = await withTimeout(this.ranges.add('range', request, { removeOnComplete: kept, removeOnFail: kept }));
      // This polls, because the event that announces a finished job is lost if the connection drops at that moment.
      for (;;) {
        await sleep(this.timing.pollMs / 4, undefined, { signal });
        const now = await withTimeout(this.ranges.getJob(queued.id ?? ''));
        if (!now || now.finishedOn) return z.array(part).safeParse(now?.returnvalue).data;
      }
    } catch (error) {
      if (!signal.aborted) this.connection.reportError(error);
      return undefined;
    } finally {
      queued?.remove().catch(() => {});
    }
  }
}
