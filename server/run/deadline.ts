// Stops work that has taken too long.
import type { Decline } from '../../kernels/decline.js';
import { type Alarm, stoppable } from './stoppable.js';

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

/** `work` gets a signal that follows `outer`, and aborts with `reason` after `ms`, which may be infinite. */
export function withDeadline<T>(
  outer: AbortSignal,
  ms: number,
  reason: () => Decline,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (ms > LONGEST_TIMER_MS) return work(outer);
  const alarm: Alarm = (stop) => setTimeout(() => stop(reason()), ms);
  return stoppable(outer, alarm, work);
}
