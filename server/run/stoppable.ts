// Runs work that a timer may abort, which is how a run's deadline and its watchdog stop it.
import type { Decline } from '../../kernels/decline.js';

/** Starts and returns a timer, whose callback may call `stop` to abort the work with that reason. */
export type Alarm = (stop: (reason: Decline) => void) => NodeJS.Timeout;

/**
 * Runs `work` with a signal that aborts when `outer` does, or when the alarm calls `stop`. The alarm's timer is cleared
 * when the work ends.
 */
export async function stoppable<T>(
  outer: AbortSignal,
  alarm: Alarm,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const inner = new AbortController();
  const follow = (): void => inner.abort(outer.reason);
  const timer = alarm((reason) => inner.abort(reason));
  outer.addEventListener('abort', follow);
  try {
    return await work(inner.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', follow);
  }
}
