// The periodic clean-up that belongs to no single mirror. It removes the triggers and logs of mirrors that
// `sift.drop()` ended, old files, and the spool files of dead processes.
import { removeStaleSpool } from '../mirror/spool.js';
import { readMirrors } from '../sync/database/mirrors.js';
import { abandonedMirrors, forgetFormerMirrors } from '../sync/database/requests.js';
import { databaseIdentity, type SyncSession, withExtension } from '../sync/database/session.js';
import { collectGarbage } from '../sync/files/garbage.js';
import { finishDrop } from '../sync/mirrors.js';
import { failureEvent } from './events.js';
import { type JobContext, RETRY_FOR_MS } from './job.js';
import { SWEEP, TaskHistoryStore } from './task-history.js';

export function sweep({ target, report, signal }: JobContext): Promise<void> {
  const run = async (session: SyncSession): Promise<void> => {
    const histories = new TaskHistoryStore(target.dataDir, await databaseIdentity(session));
    histories.update(SWEEP, () => ({ began: { collect: Date.now() } }));
    for (const table of await abandonedMirrors(session)) {
      try {
        if (await finishDrop(target, table, { signal, retryForMs: RETRY_FOR_MS })) {
          report({ kind: 'dropped', table: table.name });
        }
      } catch (error) {
        signal.throwIfAborted();
        report(failureEvent(error, table.name));
      }
    }
    const mirrors = await readMirrors(session);
    const ownSchedule = mirrors.filter(({ options }) => options.collectSchedule).map(({ oid }) => oid);
    const files = await collectGarbage(target, signal, ownSchedule);
    if (files > 0) report({ kind: 'collected', files });
    await forgetFormerMirrors(session);
    // Update the foreign tables that could not follow a change to their heap tables, because they were in use at the
    // time.
    await session.run("SELECT sift.follow_heap_tables(patience => current_setting('lock_timeout'))");
    histories.keepOnly(mirrors.map(({ oid }) => oid));
    removeStaleSpool(target.dataDir);
  };
  return withExtension(target, run, signal);
}
