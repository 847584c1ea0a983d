// Admits a few runs at a time, the short ones first. A backend has one call at a time, so none can crowd out another.
import { Decline } from '../../kernels/decline.js';

/** A run that is expected to take no longer than this may take one of the extra places, and so waits for no long one. */
const SHORT_RUN_MS = 50;
const EXTRA_PLACES = 2;

type Length = 'short' | 'long';

function lengthOf(expectedMs: number): Length {
  return expectedMs <= SHORT_RUN_MS ? 'short' : 'long';
}

interface Waiter {
  readonly since: number;
  readonly expectedMs: number;
  admit(): void;
}

/** When the run would end if it started as it arrived. Serving by this puts short runs first, and starves no long one. */
function dueAt({ since, expectedMs }: Waiter): number {
  return since + expectedMs;
}

export class Admission {
  /** In order of arrival. */
  private readonly waiters: Set<Waiter> = new Set();
  private readonly running: Record<Length, number> = { short: 0, long: 0 };

  constructor(
    private readonly places: number,
    private readonly longestWaitMs: number,
  ) {}

  /** How long the run that is first in the queue has waited, which a run that arrived now could expect too. */
  get queueMs(): number {
    const [first] = this.waiters;
    return first ? performance.now() - first.since : 0;
  }

  /** Resolves when it is the run's turn. The run must then `leave`. */
  async enter(signal: AbortSignal, expectedMs: number): Promise<void> {
    signal.throwIfAborted();
    if (!this.hasPlaceFor(expectedMs)) return this.queue(signal, expectedMs);
    this.running[lengthOf(expectedMs)]++;
  }

  /** `expectedMs` is what the run entered with. */
  leave(expectedMs: number): void {
    this.running[lengthOf(expectedMs)]--;
    const fitting = [...this.waiters].filter((waiter) => this.hasPlaceFor(waiter.expectedMs));
    if (fitting.length === 0) return;
    const next = fitting.reduce((first, each) => (dueAt(each) < dueAt(first) ? each : first));
    this.running[lengthOf(next.expectedMs)]++;
    next.admit();
  }

  private hasPlaceFor(expectedMs: number): boolean {
    const { short, long } = this.running;
    const hasExtraPlace = lengthOf(expectedMs) === 'short' && short < EXTRA_PLACES;
    return hasExtraPlace || long + Math.max(short - EXTRA_PLACES, 0) < this.places;
  }

  private queue(signal: AbortSignal, expectedMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const end = (refusal?: unknown): void => {
        this.waiters.delete(waiter);
        clearTimeout(deadline);
        signal.removeEventListener('abort', cancel);
        if (refusal) reject(refusal);
        else resolve();
      };
      const waiter = { since: performance.now(), expectedMs, admit: end };
      const cancel = (): void => end(signal.reason);
      const busy = (): void => end(new Decline('busy', 'the server was busy for longer than SIFT_MAX_QUEUE_WAIT'));
      const deadline = setTimeout(busy, this.longestWaitMs);
      signal.addEventListener('abort', cancel);
      this.waiters.add(waiter);
    });
  }
}
