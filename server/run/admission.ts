// Admits a few runs at a time, first come first served. A backend has one call at a time, so none can crowd out another.
import { Decline } from '../../kernels/decline.js';

export class Admission {
  /** In order of arrival. */
  private readonly waiters: Set<() => void> = new Set();
  private free: number;

  constructor(
    places: number,
    private readonly queueMs: number,
  ) {
    this.free = places;
  }

  get waiting(): number {
    return this.waiters.size;
  }

  /** Whoever is admitted must `leave`. */
  async enter(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.free === 0) return this.queue(signal);
    this.free--;
  }

  leave(): void {
    const [next] = this.waiters;
    if (next) next();
    else this.free++;
  }

  private queue(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const end = (refusal?: unknown): void => {
        this.waiters.delete(end);
        clearTimeout(deadline);
        signal.removeEventListener('abort', cancel);
        if (refusal) reject(refusal);
        else resolve();
      };
      const cancel = (): void => end(signal.reason);
      const busy = (): void => end(new Decline('busy', 'the server was busy for longer than SIFT_MAX_QUEUE_WAIT'));
      const deadline = setTimeout(busy, this.queueMs);
      signal.addEventListener('abort', cancel);
      this.waiters.add(end);
    });
  }
}
