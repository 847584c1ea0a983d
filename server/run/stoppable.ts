import type { Decline } from '../../kernels/decline.js';

/** Starts a timer that may stop the work. */
export type Alarm = (stop: (reason: Decline) => void) => NodeJS.Timeout;

/** `work`'s signal follows `outer`, and the alarm. The timer lasts as long as the work. */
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
