// Passes the ranges of a large build to whichever workers are free, through a queue.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue, Job as Queued } from 'bullmq';
import { z } from 'zod';
import { type Part, part } from '../mirror/manifest.js';
import { isContention } from '../sync/database/locks.js';
import { Paused } from '../sync/database/pause.js';
import { type BuildWorkers, carryOut, type RangeOrder, rangeOrder } from '../sync/refresh/shared-build.js';
import type { Schedule } from './due.js';
import { failure } from './events.js';
import type { Context } from './job.js';
import { type Link, promptly } from './redis.js';

/** For a result whose orderer has died. */
const KEPT_SECONDS = 3600;
/** The snapshot has gone with the transaction of a build that was abandoned. */
const NO_SNAPSHOT = /snapshot/;

/** Null for an order that could not be carried out. */
export async function copyRange({ target, sizes, report, signal }: Context, data: unknown): Promise<Part[] | null> {
  try {
    const order = rangeOrder.parse(data);
    const { table, parts } = await carryOut(target, order, sizes, signal);
    report({ kind: 'copied', table, firstPage: order.pages.first, pages: order.pages.stop - order.pages.first });
    return parts;
  } catch (error) {
    const event = failure(error);
    const isExpected =
      signal.aborted || isContention(error) || error instanceof Paused || NO_SNAPSHOT.test(event.message);
    if (!isExpected) report(event);
    return null;
  }
}

export class QueuedBuildWorkers {
  constructor(
    private readonly ranges: Queue,
    private readonly link: Link,
    private readonly schedule: Schedule,
  ) {}

  /** Undefined for a worker that is alone. */
  async muster(): Promise<BuildWorkers | undefined> {
    const size = await promptly(this.ranges.getWorkersCount()).catch(() => 1);
    return size > 1 ? { size, copy: (order, signal) => this.#copy(order, signal) } : undefined;
  }

  async #copy(order: RangeOrder, signal: AbortSignal): Promise<Part[] | undefined> {
    let queued: Queued | undefined;
    try {
      if (!this.link.isUp) return undefined;
      const kept = { age: KEPT_SECONDS };
      queued = await promptly(this.ranges.add('range', order, { removeOnComplete: kept, removeOnFail: kept }));
      // Polled, since an event that is lost with a connection would be waited for in vain.
      for (;;) {
        await sleep(this.schedule.pollMs / 4, undefined, { signal });
        const now = await promptly(this.ranges.getJob(queued.id ?? ''));
        if (!now || now.finishedOn) return z.array(part).safeParse(now?.returnvalue).data;
      }
    } catch (error) {
      if (!signal.aborted) this.link.complain(error);
      return undefined;
    } finally {
      queued?.remove().catch(() => {});
    }
  }
}
