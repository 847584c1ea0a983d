// Creates and maintains a mirror's change log and capture triggers. Each step commits by itself, so that capture is in
// force before a build takes its snapshot.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { MIRROR_OPTIONS } from '../options/registry.js';
import { type RetryOptions, retryOnContention } from './contention.js';
import type { Mirror } from './mirrors.js';
import type { SyncSession } from './session.js';
import { NAME_SQL, type Table, table } from './tables.js';

const CAPTURE_TRIGGERS = 3;

/** A mirror whose change log exists. */
export type LoggedMirror = Mirror & { readonly log: number };

/** How much of the change log concerns one leaf, and waits for a refresh. */
export interface PendingChanges {
  /** The number of log entries. `pages` of them stand for a whole heap page each, and the others for one row. */
  readonly entries: number;
  readonly pages: number;
  /** How many of the entries remove a row or a page. */
  readonly removals: number;
}

function logLimit({ options }: Mirror): number {
  return options.logLimit ?? MIRROR_OPTIONS.logLimit.default;
}

/** Empties a log that has overflowed or is damaged, which also discards its manifests. */
export function resetUnusableLog(session: SyncSession, { log }: LoggedMirror): Promise<void> {
  return session.run('SELECT sift.reset_log($1::oid) FROM sift.log_state($1) WHERE NOT usable', log);
}

/** Gives the mirror a log that its writes can go to. */
export async function prepareLog(session: SyncSession, mirror: Mirror, retry: RetryOptions): Promise<LoggedMirror> {
  if (mirror.log === null) {
    // A mirror of version 0.1.0 still has that version's triggers and log.
    await removeCapture(session, mirror, retry);
    await session.run('SELECT sift.create_log($1::oid)', mirror.oid);
  }
  const logged = { ...mirror, log: await session.value(oid, 'SELECT sift.log_name($1)::regclass::oid', mirror.oid) };
  await resetUnusableLog(session, logged);
  return logged;
}

/**
 * Whether the leaf has all its capture triggers, enabled, and writing to this mirror's log with its present limit. A
 * materialized view needs none.
 */
export function isCaptured(session: SyncSession, mirror: Mirror, leaf: Table): Promise<boolean> {
  return session.value(
    z.boolean(),
    `SELECT count(*) = ${CAPTURE_TRIGGERS} AND bool_and(fires AND log = $2 AND log_limit = $3) IS TRUE
       OR EXISTS (SELECT FROM pg_class WHERE oid = $1 AND relkind = 'm')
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
export function capturedLeaves(session: SyncSession, mirror: Table): Promise<Table[]> {
  return session.rows(
    table,
    `SELECT c.oid, ${NAME_SQL} AS name FROM pg_class c
     WHERE c.oid IN (SELECT leaf FROM sift.capture_triggers JOIN sift.logs USING (log) WHERE mirror = $1)`,
    mirror.oid,
  );
}

/** Removes the mirror's triggers, one leaf at a time so that none stays locked for long, and then its log. */
export async function removeCapture(session: SyncSession, mirror: Table, retry: RetryOptions): Promise<void> {
  for (const leaf of await capturedLeaves(session, mirror)) {
    await retryOnContention(leaf.name, retry, () => stopCapture(session, leaf));
  }
  await retryOnContention(mirror.name, retry, () => session.run('CALL sift.drop_log($1)', mirror.oid));
}

/** By the leaf's oid. A leaf that has not changed is absent. */
export async function countPendingChanges(
  session: SyncSession,
  mirror: Mirror,
): Promise<ReadonlyMap<number, PendingChanges>> {
  if (mirror.log === null) return new Map();
  const rows = await session.rows(
    z.object({ leaf: oid, entries: z.int(), pages: z.int(), removals: z.int() }),
    'SELECT * FROM sift.pending_changes($1)',
    mirror.log,
  );
  return new Map(rows.map(({ leaf, ...pending }) => [leaf, pending]));
}

/** Estimates how many rows the log entries stand for. */
export function changedRows({ entries, pages }: PendingChanges, rowsPerPage: number): number {
  return entries + pages * Math.max(rowsPerPage - 1, 0);
}

/**
 * Lets later queries skip the entries that are folded, or whose leaves have gone, and lets writers reuse the pages that
 * no snapshot needs. The first step must have committed before the second.
 */
export async function rotateLog(session: SyncSession, mirror: LoggedMirror): Promise<void> {
  await session.run(
    'SELECT sift.advance_log($1::oid, ARRAY(SELECT DISTINCT leaf FROM sift.captured_leaves WHERE log = $1))',
    mirror.log,
  );
  await session.run('SELECT sift.release_log($1::oid, $2)', mirror.log, logLimit(mirror));
}
