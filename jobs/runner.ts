// Runs jobs in this process, a few at a time. Long ones may take only some of the places, so that a build never holds
// up the other mirrors' refreshes. Whether a job is long shows only as it runs.
import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Progress, RefreshOptions } from '../sync/refresh/refresh.js';
import { failure } from './events.js';
import { type Context, type Job, keyOf } from './job.js';
import { maintain, Postponed } from './maintain.js';
import { sweep } from './sweep.js';

export const PLACES = 4;
const LONG_PLACES = 2;

export class Runner {
  readonly #admit: LimitFunction = pLimit(PLACES);
  readonly #jobs: Map<string, Promise<void>> = new Map();
  readonly #long: Set<Job> = new Set();

  constructor(private readonly context: Context) {
    setMaxListeners(0, context.signal);
  }

  /** Resolves to whether the job went without failure, which it has reported. */
  async run(job: Job, extras: RefreshOptions = {}): Promise<boolean> {
    const { report, signal } = this.context;
    const key = keyOf(job);
    if (this.#jobs.has(key)) return true;
    const running = this.#admit(() => (job.kind === 'maintain' ? this.#tend(job, extras) : sweep(this.context)));
    this.#jobs.set(key, running);
    try {
      await running;
      return true;
    } catch (error) {
      if (!signal.aborted) report(failure(error, job.kind === 'maintain' ? job.name : undefined));
      return signal.aborted;
    } finally {
      this.#jobs.delete(key);
    }
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#jobs.values());
  }

  #takeLongPlace(job: Job): boolean {
    if (this.#long.size < LONG_PLACES) this.#long.add(job);
    return this.#long.has(job);
  }

  async #tend(job: Extract<Job, { kind: 'maintain' }>, extras: RefreshOptions): Promise<void> {
    const { schedule, report, signal } = this.context;
    if (signal.aborted || (job.long && !this.#takeLongPlace(job))) return;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const forward = (): void => stop.abort(signal.reason);
    signal.addEventListener('abort', forward);
    let percent = 0;
    const onProgress = (progress: Progress): void => {
      percent = Math.floor((100 * progress.done) / Math.max(progress.total, 1));
      extras.onProgress?.(progress);
    };
    const timer = setInterval(() => {
      if (this.#takeLongPlace(job)) report({ kind: 'progress', table: job.name, percent });
      else stop.abort(new Postponed());
    }, schedule.longMs);
    try {
      await maintain({ ...this.context, signal: stop.signal }, job, { ...extras, onProgress });
    } finally {
      clearInterval(timer);
      signal.removeEventListener('abort', forward);
      this.#long.delete(job);
    }
  }
}
