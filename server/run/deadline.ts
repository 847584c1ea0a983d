// How long a run may take, by what its normal plan costs. An index or an early stop can put that plan far ahead.
import { LRUCache } from 'lru-cache';
import { Decline } from '../../kernels/decline.js';
import { REASONS } from '../../protocol/reasons.js';
import type { Fragment } from '../../translate/fragment.js';
import type { RunContext } from './statements.js';
import { type Alarm, stoppable } from './stoppable.js';

/** The planner's cpu_tuple_cost. A plan that costs less for each row does not read them all. */
const ROW_COST = 0.01;
/** A cost unit is some 5 µs. Plans that read everything get far more, since costly functions are underrated. */
const SELECTIVE = { leastMs: 50, msPerCost: 0.01 } as const;
const THOROUGH = { leastMs: 10_000, msPerCost: 0.1 } as const;
const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

/** One may only have met a cold file or a busy moment. */
const DECLINES_BEFORE_BACKOFF = 2;
const REMEMBERED_MS = 60_000;

/** `work` is stopped with `reason` after `ms`. */
export function withTimeout<T>(
  context: RunContext,
  ms: number,
  reason: () => Decline,
  work: (context: RunContext) => Promise<T>,
): Promise<T> {
  const deadline: Alarm = (stop) => setTimeout(() => stop(reason()), Math.min(ms, LONGEST_TIMER_MS));
  return stoppable(context.signal, deadline, (signal) => work({ ...context, signal }));
}

/** For a statement that scans tables of so many rows. A forced run has no cost, and no limit. */
export function withDeadline<T>(
  context: RunContext,
  childCost: number | undefined,
  rows: number,
  work: (context: RunContext) => Promise<T>,
): Promise<T> {
  if (childCost === undefined) return work(context);
  const { leastMs, msPerCost } = childCost < rows * ROW_COST ? SELECTIVE : THOROUGH;
  const reason = (): Decline => new Decline('slower', 'DuckDB took longer than the normal plan should');
  return withTimeout(context, leastMs + childCost * msPerCost, reason, work);
}

/** Spares a shape the wait for what has just been given up on, at about the same cost. */
export class DeclineBackoff {
  private readonly recent: LRUCache<string, { readonly count: number; readonly decline: Decline }> = new LRUCache({
    max: 1000,
    ttl: REMEMBERED_MS,
  });

  async unlessBackingOff<T>({ shape }: Fragment, childCost: number | undefined, work: () => Promise<T>): Promise<T> {
    if (!shape || childCost === undefined) return work();
    const key = `${Math.round(Math.log2(childCost))} ${shape.part?.number} ${shape.statement}`;
    const known = this.recent.get(key);
    if (known && known.count >= DECLINES_BEFORE_BACKOFF) throw known.decline;
    try {
      const result = await work();
      this.recent.delete(key);
      return result;
    } catch (error) {
      if (error instanceof Decline && REASONS.get(error.reason.code)?.backsOff) {
        this.recent.set(key, { count: (this.recent.get(key)?.count ?? 0) + 1, decline: error });
      }
      throw error;
    }
  }
}
