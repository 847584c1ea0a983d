// When each mirror is refreshed: at intervals, and sooner when its log grows.
import { setTimeout as sleep } from 'node:timers/promises';
import { collectGarbage } from '../sync/garbage.js';
import { type RefreshResult, refreshIfFree } from '../sync/refresh.js';
import { isStandby, type Session, type SyncTarget, withExtension } from '../sync/session.js';
import { type LiveRowEstimate, liveRowEstimates, REFRESHER } from '../sync/status.js';
import type { Table } from '../sync/tables.js';

export interface Schedule {
  /** Each mirror is checked, and refreshed if it has changed, this often. Failures are retried no sooner. */
  readonly intervalMs: number;
  /** A mirror is refreshed at once when queries would send about this many live rows. */
  readonly maxLiveRows: number;
  /** How often the logs are measured. */
  readonly pollMs: number;
}

export const DEFAULT_SCHEDULE: Schedule = { intervalMs: 30_000, maxLiveRows: 2000, pollMs: 1000 };

export type JobEvent =
  | { readonly kind: 'refreshed'; readonly table: string; readonly result: RefreshResult; readonly ms: number }
  | { readonly kind: 'collected'; readonly files: number }
  | { readonly kind: 'failed'; readonly table?: string; readonly message: string };

/** Other mirrors are waiting, and the next interval tries again. */
const PATIENCE_MS = 500;

/** With hundreds of mirrors, the logs are measured less often, so that it takes at most this share of the time. */
const POLLING_SHARE = 0.05;

interface LastRun {
  readonly at: number;
  readonly failed: boolean;
}

export class Scheduler {
  #runs = new Map<number, LastRun>();
  #collectedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly target: SyncTarget,
    private readonly schedule: Schedule,
    private readonly report: (event: JobEvent) => void,
    private readonly signal: AbortSignal,
  ) {}

  /** Ends only with the signal. While the database is away it reports that once, and keeps trying. */
  async run(): Promise<void> {
    let reported = false;
    while (!this.signal.aborted) {
      const poll = async (session: Session): Promise<void> => {
        await session.run(`SET application_name = '${REFRESHER}'`);
        for (;;) {
          const start = performance.now();
          const mirrors = (await isStandby(session)) ? undefined : await liveRowEstimates(session);
          const pause = Math.max(this.schedule.pollMs, (performance.now() - start) / POLLING_SHARE);
          if (mirrors) await this.#runDueJobs(mirrors);
          reported = false;
          await sleep(Math.min(pause, this.schedule.intervalMs), undefined, { signal: this.signal });
        }
      };
      try {
        await withExtension(this.target, poll, this.signal);
      } catch (error) {
        if (!reported) this.#reportFailure(error);
        reported = true;
        await sleep(this.schedule.pollMs, undefined, { signal: this.signal }).catch(() => {});
      }
    }
  }

  async #runDueJobs(mirrors: readonly LiveRowEstimate[]): Promise<void> {
    const { intervalMs, maxLiveRows } = this.schedule;
    const runs = new Map<number, LastRun>();
    for (const mirror of mirrors) {
      const last = this.#runs.get(mirror.oid);
      const waits = last && performance.now() - last.at < intervalMs && (last.failed || mirror.liveRows < maxLiveRows);
      runs.set(mirror.oid, waits ? last : await this.#refresh(mirror));
    }
    this.#runs = runs;

    if (performance.now() - this.#collectedAt < intervalMs) return;
    this.#collectedAt = performance.now();
    const files = await collectGarbage(this.target, this.signal);
    if (files > 0) this.report({ kind: 'collected', files });
  }

  async #refresh(table: Table): Promise<LastRun> {
    const start = performance.now();
    try {
      const result = await refreshIfFree(this.target, table, { signal: this.signal, patienceMs: PATIENCE_MS });
      if (result && result.built + result.folded > 0) {
        this.report({ kind: 'refreshed', table: table.name, result, ms: Math.round(performance.now() - start) });
      }
      return { at: performance.now(), failed: false };
    } catch (error) {
      this.#reportFailure(error, table.name);
      return { at: performance.now(), failed: true };
    }
  }

  #reportFailure(error: unknown, table?: string): void {
    if (this.signal.aborted) return;
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    this.report({ kind: 'failed', table, message: cause instanceof Error ? cause.message : String(cause) });
  }
}
