// Each mirror has an advisory lock, which lets only one process at a time refresh it or delete its files. The session
// that holds it is called `control` throughout sync/, since the work itself is done in other sessions.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { SyncSession } from './session.js';

/** The bytes of "sift": the first half of every advisory lock's key. */
const ADVISORY_CLASS = 0x73696674;
const POLL_MS = 100;

/** Takes the mirror's lock, unless another session has it. It lasts until `unlockMirror`, or until the session ends. */
export function tryLockMirror(session: SyncSession, mirror: number): Promise<boolean> {
  return session.value(z.boolean(), 'SELECT pg_try_advisory_lock($1, $2::oid::int4)', ADVISORY_CLASS, mirror);
}

/**
 * Waits for the lock by polling. A statement that waited would hold a snapshot, which holds back vacuum and the
 * deletion of old files.
 */
export async function lockMirror(session: SyncSession, mirror: number, signal?: AbortSignal): Promise<void> {
  while (!(await tryLockMirror(session, mirror))) await sleep(POLL_MS, undefined, { signal });
}

/** The mirrors that some session is at work on. */
export async function lockedMirrors(session: SyncSession): Promise<ReadonlySet<number>> {
  const sql = `SELECT objid FROM pg_locks l JOIN pg_database d ON d.oid = l.database
    WHERE d.datname = current_database() AND locktype = 'advisory' AND classid = $1 AND objsubid = 2`;
  return new Set(await session.column(z.int(), sql, ADVISORY_CLASS));
}

export function unlockMirror(session: SyncSession, mirror: number): Promise<void> {
  return session.run('SELECT pg_advisory_unlock($1, $2::oid::int4)', ADVISORY_CLASS, mirror);
}
