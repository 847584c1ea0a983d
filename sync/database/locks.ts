// How sync keeps out of the way: it never waits long for a lock, and gives up those that others wait for.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Refusal } from '../refusal.js';
import { requireUnpaused } from './pause.js';
import { DEFAULT_STALL_MS, Session, type SyncTarget, sqlState } from './session.js';

/** The bytes of "sift": the first half of every advisory lock's key. */
const ADVISORY_CLASS = 0x73696674;

const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK_DETECTED = '40P01';
const ADMIN_SHUTDOWN = '57P01';
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const WATCH_INTERVAL_MS = 100;

export interface RetryOptions {
  /** How long to keep trying for a table that others hold. A minute, unless given. */
  readonly retryForMs?: number;
  readonly signal?: AbortSignal;
}

/** The attempt was overtaken by DDL, and another may succeed. */
export class Preempted extends Error {}

export function isContention(error: unknown): boolean {
  return error instanceof Preempted || sqlState(error) === LOCK_NOT_AVAILABLE || sqlState(error) === DEADLOCK_DETECTED;
}

/** Repeats an attempt that met contention, with pauses in which the table's other users get their turn. */
export async function retryOnContention<T>(
  table: string,
  { retryForMs = 60_000, signal }: RetryOptions,
  attempt: () => Promise<T>,
): Promise<T> {
  let waited = 0;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!isContention(error)) throw error;
    }
    if (waited >= retryForMs) {
      throw new Refusal(
        `${table} is held by a long transaction or a migration`,
        "Try again when it has ended; pg_stat_activity shows who it is. If nobody is, PostgreSQL's log says what ended sift's session.",
      );
    }
    await sleep(pause, undefined, { signal });
    waited += pause;
  }
}

/** Makes this session the only one that changes the mirror or its folder, until it unlocks or ends. */
export function tryLockMirror(session: Session, mirror: number): Promise<boolean> {
  return session.value(z.boolean(), 'SELECT pg_try_advisory_lock($1, $2::oid::int4)', ADVISORY_CLASS, mirror);
}

/** Polls, since a statement that waits holds a snapshot, and with it vacuum and old generations. */
export async function lockMirror(session: Session, mirror: number, signal?: AbortSignal): Promise<void> {
  while (!(await tryLockMirror(session, mirror))) await sleep(WATCH_INTERVAL_MS, undefined, { signal });
}

/** The mirrors that some session is at work on. */
export async function lockedMirrors(session: Session): Promise<ReadonlySet<number>> {
  const sql = `SELECT objid FROM pg_locks l JOIN pg_database d ON d.oid = l.database
    WHERE d.datname = current_database() AND locktype = 'advisory' AND classid = $1 AND objsubid = 2`;
  return new Set(await session.column(z.int(), sql, ADVISORY_CLASS));
}

export function unlockMirror(session: Session, mirror: number): Promise<void> {
  return session.run('SELECT pg_advisory_unlock($1, $2::oid::int4)', ADVISORY_CLASS, mirror);
}

export interface Guard {
  /** Those that the session will lock. */
  readonly relations: readonly number[];
  /** ANALYZE holds a stronger lock than a reader does, and so gives way to more. */
  readonly analyzes?: boolean;
}

/**
 * Runs `work` in a new session that PostgreSQL itself ends as soon as anyone waits for its lock on one of the relations,
 * since every later reader and writer would queue behind that waiter. That aborts the work's signal with `Overtaken`.
 */
export async function withGuardedSession<T>(
  target: SyncTarget,
  { relations, analyzes = false }: Guard,
  signal: AbortSignal | undefined,
  work: (session: Session, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const either = signal ? AbortSignal.any([signal, ended.signal]) : ended.signal;
  const guarded = async (session: Session): Promise<T> => {
    session.client.on('error', () => ended.abort(new Preempted()));
    // A job also reads its manifest, for which a VACUUM FULL of the whole database would wait.
    const sql = "SELECT sift.guard_job($1::oid[] || 'sift.manifests'::regclass::oid, $2, $3)";
    await session.run(sql, relations, analyzes, target.stallMs ?? DEFAULT_STALL_MS);
    return work(session, either);
  };
  try {
    return await Session.with(target, guarded, either);
  } catch (error) {
    throw sqlState(error) === ADMIN_SHUTDOWN ? new Preempted() : error;
  }
}

/** Like `withGuardedSession`, and a pause of the mirror aborts the work too. `watcher` must be idle meanwhile. */
export function withYieldingSession<T>(
  target: SyncTarget,
  { watcher, mirror, ...guard }: Guard & { readonly watcher: Session; readonly mirror: number },
  signal: AbortSignal | undefined,
  work: (session: Session, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const paused = new AbortController();
  const watched = async (session: Session, stop: AbortSignal): Promise<T> => {
    const finished = new AbortController();
    // It ends with the guarded session, so that work which hangs does not keep the watcher's lock alive.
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
