// Sessions for long work, such as a build, that give way to the users of the table.
import { setTimeout as sleep } from 'node:timers/promises';
import { Preempted } from './contention.js';
import { sqlState } from './errors.js';
import { requireUnpaused } from './pause.js';
import { DEFAULT_STALL_MS, SyncSession, type SyncTarget } from './session.js';

const ADMIN_SHUTDOWN = '57P01';
const WATCH_INTERVAL_MS = 100;

export interface GuardOptions {
  /** The relations that the session will lock. */
  readonly relations: readonly number[];
  /**
   * Whether it runs ANALYZE, whose lock is stronger than a reader's, so that more kinds of statement would wait for it.
   */
  readonly analyzes?: boolean;
}

/**
 * Runs `work` in a new session that PostgreSQL itself ends as soon as anyone waits for its lock on one of the relations,
 * since every later reader and writer would queue behind that waiter. That aborts the work's signal with `Preempted`.
 */
export async function withGuardedSession<T>(
  target: SyncTarget,
  { relations, analyzes = false }: GuardOptions,
  signal: AbortSignal | undefined,
  work: (session: SyncSession, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const either = signal ? AbortSignal.any([signal, ended.signal]) : ended.signal;
  const guarded = async (session: SyncSession): Promise<T> => {
    session.client.on('error', () => ended.abort(new Preempted()));
    const sql = 'SELECT sift.guard_job($1, $2, $3)';
    await session.run(sql, relations, analyzes, target.stallMs ?? DEFAULT_STALL_MS);
    return work(session, either);
  };
  try {
    return await SyncSession.with(target, guarded, either);
  } catch (error) {
    throw sqlState(error) === ADMIN_SHUTDOWN ? new Preempted() : error;
  }
}

/**
 * Like `withGuardedSession`, and a `sift pause` of the mirror aborts the work too. It polls for a pause on `watcher`,
 * which the caller must leave idle meanwhile.
 */
export function withPausableSession<T>(
  target: SyncTarget,
  { watcher, mirror, ...guard }: GuardOptions & { readonly watcher: SyncSession; readonly mirror: number },
  signal: AbortSignal | undefined,
  work: (session: SyncSession, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const paused = new AbortController();
  const watched = async (session: SyncSession, stop: AbortSignal): Promise<T> => {
    const finished = new AbortController();
    // Polling stops when the guarded session ends, even if the work hangs. Otherwise it would keep `watcher` from
    // timing out, and so the mirror's lock would never be freed.
    const watch = async (): Promise<void> => {
      while (!stop.aborted && (await sleep(WATCH_INTERVAL_MS, true, { signal: finished.signal }).catch(() => false))) {
        await requireUnpaused(watcher, mirror);
      }
    };
    const watching = watch().catch((reason) => paused.abort(reason));
    try {
      return await work(session, stop);
    } finally {
      finished.abort();
      await watching;
    }
  };
  return withGuardedSession(target, guard, signal ? AbortSignal.any([signal, paused.signal]) : paused.signal, watched);
}
