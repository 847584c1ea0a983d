// The refresh that `sift refresh` and `sift compact` run. It also purges deleted rows when that is due, because where
// no jobs run, nothing else would keep a mirror within its --purge-within.
import { lockMirror } from '../sync/database/locks.js';
import { requireMirror } from '../sync/database/mirrors.js';
import { databaseIdentity, type SyncSession, type SyncTarget, withExtension } from '../sync/database/session.js';
import type { Table } from '../sync/database/tables.js';
import { purgeLocked } from '../sync/files/purge.js';
import { type RefreshOptions, type RefreshResult, refreshLocked } from '../sync/refresh/refresh.js';
import { DEFAULT_TIMING, dueTasks } from './due.js';
import { TaskHistoryStore } from './task-history.js';

/** Like `refreshMirror`, and purges if that is due. A compaction counts as a purge. */
export function refreshManually(
  target: SyncTarget,
  table: Table,
  options: RefreshOptions = {},
): Promise<RefreshResult> {
  const refresh = async (control: SyncSession): Promise<RefreshResult> => {
    await lockMirror(control, table.oid, options.signal);
    const histories = new TaskHistoryStore(target.dataDir, await databaseIdentity(control));
    const state = { options: (await requireMirror(control, table)).options, liveRows: 0, wanted: true };
    const start = Date.now();
    const purges = dueTasks(state, histories.read(table.oid), DEFAULT_TIMING, start).includes('purge');
    const result = await (purges ? purgeLocked : refreshLocked)(target, control, table, options);
    if (purges || options.compact) histories.notePurge(table.oid, start);
    return result;
  };
  return withExtension(target, refresh, options.signal);
}
