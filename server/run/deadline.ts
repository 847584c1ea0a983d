// Stops work that has taken too long.
import type { Decline } from '../../kernels/decline.js';
import { type Alarm, stoppable } from './stoppable.js';

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

/** On a busy machine work may go on for this many times its limit. */
const MOST_STRETCH = 10;
/** How often its time is looked at, as a share of its limit. */
const CHECK_SHARE = 0.25;

/**
 * `work` gets a signal that follows `outer`, and aborts with `reason` after `ms`, which may be infinite. If `spentMs` is
 * given, it says how much of the elapsed time counts.
 */
export function withDeadline<T>(
  outer: AbortSignal,
  ms: number,
  reason: () => Decline,
  work: (signal: AbortSignal) => Promise<T>,
  spentMs: () => number = () => Infinity,
): Promise<T> {
  if (ms > LONGEST_TIMER_MS) return work(outer);
  const alarm: Alarm = (stop) => {
    const started = performance.now();
    return setInterval(
      () => {
        // A timer may fire a fraction of a millisecond early.
        const limits = (performance.now() - started + 1) / ms;
        if (limits >= MOST_STRETCH || (limits >= 1 && spentMs() >= ms)) stop(reason());
      },
      Math.ceil(ms * CHECK_SHARE),
    );
  };
  return stoppable(outer, alarm, work);
}
