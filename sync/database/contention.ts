// Sync never waits long for a lock, since writers would queue behind it. It gives up at once, and tries again later.
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../refusal.js';
import { sqlState } from './errors.js';

const LOCK_NOT_AVAILABLE = '55P03';
const DEADLOCK_DETECTED = '40P01';
/** The shim raises this if another refresh has moved the change log on. */
const SERIALIZATION_FAILURE = '40001';
const CONTENTION = [LOCK_NOT_AVAILABLE, DEADLOCK_DETECTED, SERIALIZATION_FAILURE];
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

export interface RetryOptions {
  /** How long to keep trying for a table that others have locked. The default is a minute. */
  readonly retryForMs?: number;
  readonly signal?: AbortSignal;
}

/** The attempt had to give way to DDL, or DDL changed the table under it. Another attempt may succeed. */
export class Preempted extends Error {}

export function isContention(error: unknown): boolean {
  return error instanceof Preempted || CONTENTION.includes(sqlState(error) ?? '');
}

/**
 * Repeats an attempt that met contention, with pauses in which the table's other users get their turn. Once the time is
 * up, it throws a Refusal that names `table`.
 */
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
