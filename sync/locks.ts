// How sync keeps out of the way: it never waits long for a lock, and gives up those that others wait for.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { requireUnpaused } from './pause.js';
import { Refusal } from './refusal.js';
import { type Session, sqlState } from './session.js';

/** The bytes of "sift": the first half of every advisory lock's key. */
const ADVISORY_CLASS = 0x73696674;

const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK_DETECTED = '40P01';
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const WATCH_INTERVAL_MS = 100;

export interface Patience {
  /** How long to keep trying for a table that others hold. A minute, unless given. */
  readonly patienceMs?: number;
  readonly signal?: AbortSignal;
}

/** The attempt was overtaken by DDL, and another may succeed. */
export class Overtaken extends Error {}

export function isContention(error: unknown): boolean {
  return error instanceof Overtaken || sqlState(error) === LOCK_NOT_AVAILABLE || sqlState(error) === DEADLOCK_DETECTED;
}

/** Repeats an attempt that met contention, with pauses in which the table's other users get their turn. */
export async function patiently<T>(
  table: string,
  { patienceMs = 60_000, signal }: Patience,
  attempt: () => Promise<T>,
): Promise<T> {
  let waited = 0;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!isContention(error)) throw error;
    }
    if (waited >= patienceMs) {
      throw new Refusal(
        `${table} is held by a long transaction or a migration`,
        'Try again when it has ended; pg_stat_activity shows who it is.',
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

/**
 * Runs `work`, and aborts it as soon as anyone waits for an exclusive lock on one of the relations: every later reader
 * and writer would queue behind that waiter. A pause of the mirror aborts it too. `watcher` must be idle meanwhile.
 */
export async function yieldingToDdl<T>(
  watcher: Session,
  mirror: number,
  relations: readonly number[],
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
  waiters: 'exclusive' | 'any' = 'exclusive',
): Promise<T> {
  const [stop, finished] = [new AbortController(), new AbortController()];
  const forward = (): void => stop.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', forward);
  const watch = async (): Promise<never> => {
    for (;;) {
      await sleep(WATCH_INTERVAL_MS, undefined, { signal: finished.signal });
      const awaited = await watcher.value(
        z.boolean(),
        `SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
           WHERE d.datname = current_database() AND l.relation = ANY ($1::oid[])
             AND (l.mode = 'AccessExclusiveLock' OR $2) AND NOT l.granted)`,
        relations,
        waiters === 'any',
      );
      if (awaited) throw new Overtaken();
      await requireUnpaused(watcher, mirror);
    }
  };
  const watching = watch().catch((reason) => stop.abort(reason));
  try {
    return await work(stop.signal);
  } finally {
    signal?.removeEventListener('abort', forward);
    finished.abort();
    await watching;
  }
}
