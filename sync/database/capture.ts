// Creates and maintains a mirror's change log and capture triggers. Each step commits by itself, so that capture is in
// force before a build takes its snapshot.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { MIRROR_OPTIONS } from '../options/registry.js';
import type { Mirror } from './mirrors.js';
import type { SyncSession } from './session.js';
import { NAME_SQL, type Table, table } from './tables.js';

const CAPTURE_TRIGGERS = 3;

/** Queries read every page of the log, so from this size VACUUM is allowed to truncate its empty end. */
export const TRIM_FROM_PAGES = 16;

/** A mirror whose change log exists. */
export type LoggedMirror = Mirror & { readonly log: number };

/** How much of the change log concerns one leaf, and waits for a refresh. */
export interface PendingChanges {
  /** The number of log entries. `pages` of them stand for a whole heap page each, and the others for one row. */
  readonly entries: number;
  readonly pages: number;
}

function logLimit({ options }: Mirror): number {
  return options.logLimit ?? MIRROR_OPTIONS.logLimit.default;
}

function logPages(session: SyncSession, log: number): Promise<number> {
  return session.value(z.int(), "SELECT (pg_relation_size($1::oid) / current_setting('block_size')::int)::int", log);
}

/** Creates the log, or empties one that has overflowed. */
export async function prepareLog(session: SyncSession, mirror: Mirror): Promise<LoggedMirror> {
  if (mirror.log === null) await session.run('CALL sift.create_log($1::oid)', mirror.oid);
  const log = await session.value(oid, 'SELECT $1::regclass::oid', mirror.logName);
  if ((await logPages(session, log)) >= logLimit(mirror)) await session.run('CALL sift.reset_log($1::oid)', log);
  return { ...mirror, log };
}

/** Whether the leaf has all its capture triggers, enabled, and writing to this mirror's log with its present limit. */
export function isCaptured(session: SyncSession, mirror: Mirror, leaf: Table): Promise<boolean> {
  return session.value(
    z.boolean(),
    `SELECT count(*) = ${CAPTURE_TRIGGERS} AND bool_and(fires AND log = $2 AND log_limit = $3) IS TRUE
     FROM sift.capture_triggers WHERE leaf = $1`,
    leaf.oid,
    mirror.log,
    logLimit(mirror),
  );
}

/** Creates the leaf's triggers, unless they are in order. New triggers invalidate the leaf's generation. */
export async function startCapture(session: SyncSession, mirror: LoggedMirror, leaf: Table): Promise<void> {
  if (await isCaptured(session, mirror, leaf)) return;
  await session.run('CALL sift.start_capture($1::oid, $2::oid, $3)', leaf.oid, mirror.log, logLimit(mirror));
}

export function stopCapture(session: SyncSession, leaf: Table): Promise<void> {
  return session.run('CALL sift.stop_capture($1::oid)', leaf.oid);
}

/** The tables whose triggers write to the mirror's log, whether or not they are still its leaves. */
export function capturedLeaves(session: SyncSession, { log }: Pick<Mirror, 'log'>): Promise<Table[]> {
  return session.rows(
    table,
    `SELECT c.oid, ${NAME_SQL} AS name FROM pg_class c
     WHERE c.oid IN (SELECT leaf FROM sift.capture_triggers WHERE log = $1)`,
    log,
  );
}

/** By the leaf's oid. A leaf that has not changed is absent. */
export async function countPendingChanges(
  session: SyncSession,
  mirror: Mirror,
): Promise<ReadonlyMap<number, PendingChanges>> {
  if (mirror.log === null) return new Map();
  const rows = await session.rows(
    z.object({ leaf: oid, entries: z.int(), pages: z.int() }),
    `SELECT leaf, count(*)::int AS entries,
       count(*) FILTER (WHERE removed::text LIKE '%,0)' OR added::text LIKE '%,0)')::int AS pages
     FROM ${mirror.logName} GROUP BY leaf`,
  );
  return new Map(rows.map(({ leaf, ...pending }) => [leaf, pending]));
}

/** Estimates how many rows the log entries stand for. */
export function changedRows({ entries, pages }: PendingChanges, rowsPerPage: number): number {
  return entries + pages * Math.max(rowsPerPage - 1, 0);
}

/** Deletes the leaf's entries that the session's snapshot sees. */
export function forgetLogged(session: SyncSession, { log }: LoggedMirror, leaf: number): Promise<void> {
  return session.run('SELECT sift.forget_logged($1::oid, $2)', log, leaf);
}

/**
 * Frees the space of the entries that a refresh has folded. Only a log's size shows that it has overflowed, so one that
 * is near its limit is never truncated.
 */
export async function vacuumLog(session: SyncSession, mirror: LoggedMirror, folded: boolean): Promise<void> {
  const pages = await logPages(session, mirror.log);
  const trim = pages >= TRIM_FROM_PAGES && pages < logLimit(mirror) / 2;
  if (folded || trim) await session.run(`VACUUM (SKIP_LOCKED, TRUNCATE ${trim}) ${mirror.logName}`);
}
