// Runs one mirror's due tasks. The mirror's advisory lock, not the queue, keeps two processes from doing so at once.
import { mirrorFolder } from '../mirror/layout.js';
import { tryLockMirror } from '../sync/database/locks.js';
import { type Mirror, readMirrors } from '../sync/database/mirrors.js';
import { Paused } from '../sync/database/pause.js';
import { forgetRequests, type RefreshRequest, readRequests } from '../sync/database/requests.js';
import { databaseIdentity, type SyncSession, withExtension } from '../sync/database/session.js';
import type { Table } from '../sync/database/tables.js';
import { collectFolder } from '../sync/files/garbage.js';
import { purgeLocked } from '../sync/files/purge.js';
import { fingerprintsOf } from '../sync/refresh/fingerprint.js';
import { type RefreshOptions, type RefreshResult, refreshLocked } from '../sync/refresh/refresh.js';
import { estimateLiveRows } from '../sync/status/mirrors.js';
import { dueTasks, type Task } from './due.js';
import { type JobContext, RETRY_FOR_MS } from './job.js';
import { TaskHistoryStore } from './task-history.js';

/** Aborts a job that has run long while every slot for long jobs is taken. */
export class Postponed extends Error {}

/** Whether a refresh was asked for, or the mirror has never been built. `requests` may include other mirrors'. */
export function isWanted(mirror: Mirror, requests: readonly RefreshRequest[]): boolean {
  return mirror.log === null || requests.some((request) => request.mirror === mirror.oid);
}

async function runTask(
  { target, report }: JobContext,
  control: SyncSession,
  table: Table,
  task: Task,
  options: RefreshOptions,
): Promise<RefreshResult | undefined> {
  switch (task) {
    case 'compact':
      return refreshLocked(target, control, table, { ...options, compact: true });
    case 'purge':
      return purgeLocked(target, control, table, options);
    case 'refresh':
      return refreshLocked(target, control, table, options);
    case 'sidecars':
      return refreshLocked(target, control, table, { ...options, onlyForSidecars: true });
    case 'collect': {
      const folder = mirrorFolder(await databaseIdentity(control), table.oid);
      const files = await collectFolder(control, target.dataDir, folder);
      if (files > 0) report({ kind: 'collected', files });
      return undefined;
    }
  }
}

/**
 * Runs the mirror's due tasks and records them in its history. It does nothing if another process is at work on the
 * mirror. One task's failure stops no other task, and the first failure is thrown at the end.
 */
export async function maintain(context: JobContext, table: Table, extras: RefreshOptions): Promise<void> {
  const { target, timing, sizes, report, signal } = context;
  const options = { ...extras, sizes, signal, retryForMs: RETRY_FOR_MS };
  let histories: TaskHistoryStore | undefined;

  const runDueTasks = async (control: SyncSession): Promise<void> => {
    if (!(await tryLockMirror(control, table.oid))) return;
    const [mirror] = await readMirrors(control, table);
    if (!mirror) return;
    const database = await databaseIdentity(control);
    histories = new TaskHistoryStore(target.dataDir, database);
    // The requests are read before the refresh takes its snapshot, so it sees all that the requesting transactions
    // wrote.
    const requests = (await readRequests(control)).filter((request) => request.mirror === table.oid);
    const failures: unknown[] = [];
    const liveRows = await estimateLiveRows(control, mirror);
    const state = { options: mirror.options, liveRows: liveRows ?? 0, wanted: isWanted(mirror, requests) };
    // It is taken before the refresh, so that whatever changes meanwhile leads to another. A refresh that folds the log
    // changes it anyway.
    const fingerprints = await fingerprintsOf(control, target.dataDir, database, liveRows === 0 ? [mirror] : []);
    for (const task of dueTasks(state, histories.read(table.oid), timing, Date.now())) {
      const start = Date.now();
      try {
        const result = await runTask(context, control, table, task, options);
        if (task === 'refresh' && requests.length > 0) await forgetRequests(control, requests);
        const seen = task === 'refresh' && { fingerprint: fingerprints.get(table.oid) };
        histories.update(table.oid, ({ began }) => ({ began: { ...began, [task]: start }, ...seen }));
        if (result && result.built + result.folded > 0) {
          report({ kind: 'refreshed', table: table.name, task, result, ms: Date.now() - start });
        }
      } catch (error) {
        if (signal.aborted || error instanceof Paused) throw error;
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
    histories.update(table.oid, () => ({ failures: undefined, postponed: undefined }));
  };

  try {
    await withExtension(target, runDueTasks, signal);
  } catch (error) {
    if (error instanceof Paused) return report({ kind: 'paused', table: table.name });
    if (error instanceof Postponed) {
      histories?.update(table.oid, () => ({ postponed: true }));
      return report({ kind: 'postponed', table: table.name });
    }
    if (signal.aborted) return;
    histories?.update(table.oid, ({ failures }) => ({
      failures: { count: (failures?.count ?? 0) + 1, at: Date.now() },
    }));
    throw error;
  }
}
