// Runs jobs in this process, a few at a time. Long jobs may take only some of the slots, so that builds never hold up
// the refreshes of other mirrors. Nobody knows beforehand whether a job is long, so one that turns out to be while
// those slots are taken is stopped, and starts again later.
import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Progress, RefreshOptions } from '../sync/refresh/refresh.js';
import { failureEvent } from './events.js';
import { type JobContext, keyOf, type ScheduledJob } from './job.js';
import { maintain, Postponed } from './maintain.js';
import { sweep } from './sweep.js';

export const MAX_JOBS = 4;
const MAX_LONG_JOBS = 2;

export class JobRunner {
  readonly #admit: LimitFunction = pLimit(MAX_JOBS);
  readonly #jobs: Map<string, Promise<void>> = new Map();
  readonly #long: Set<ScheduledJob> = new Set();

  constructor(private readonly context: JobContext) {
    setMaxListeners(0, context.signal);
  }

  /** Resolves to false if the job failed, which has then been reported. Skips a job whose key is waiting or running. */
  async run(job: ScheduledJob, extras: RefreshOptions = {}): Promise<boolean> {
    const { report, signal } = this.context;
    const key = keyOf(job);
    if (this.#jobs.has(key)) return true;
    const running = this.#admit(() => (job.kind === 'maintain' ? this.#maintain(job, extras) : sweep(this.context)));
    this.#jobs.set(key, running);
    try {
      await running;
      return true;
    } catch (error) {
      if (!signal.aborted) report(failureEvent(error, job.kind === 'maintain' ? job.name : undefined));
      return signal.aborted;
    } finally {
      this.#jobs.delete(key);
    }
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#jobs.values());
  }

  #takeLongSlot(job: ScheduledJob): boolean {
    if (this.#long.size < MAX_LONG_JOBS) this.#long.add(job);
    return this.#long.has(job);
  }

  async #maintain(job: Extract<ScheduledJob, { kind: 'maintain' }>, extras: RefreshOptions): Promise<void> {
    const { timing, report, signal } = this.context;
    if (signal.aborted || (job.long && !this.#takeLongSlot(job))) return;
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
      if (this.#takeLongSlot(job)) report({ kind: 'progress', table: job.name, percent });
      else stop.abort(new Postponed());
    }, timing.longMs);
    try {
      await maintain({ ...this.context, signal: stop.signal }, job, { ...extras, onProgress });
    } finally {
      clearInterval(timer);
      signal.removeEventListener('abort', forward);
      this.#long.delete(job);
    }
  }
}
