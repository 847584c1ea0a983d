// Takes deleted rows out of a mirror's files.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mirrorFolder, WISHES } from '../../mirror/layout.js';
import { lockMirror } from '../database/locks.js';
import { databaseIdentity, type SyncSession, type SyncTarget, withExtension } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { type RefreshOptions, type RefreshResult, refreshLocked } from '../refresh/refresh.js';
import { Refusal } from '../refusal.js';
import { collectFolder, unusedFiles } from './garbage.js';

const POLL_MS = 200;

/**
 * Refreshes the mirror twice. The first pass folds the log, which drops deleted rows from the newest delta and shows
 * which other files hold some. The second rebuilds only the leaves that have such files, so a leaf that is only
 * appended to costs nothing more. `control` must hold the mirror's lock.
 */
export async function purgeLocked(
  target: SyncTarget,
  control: SyncSession,
  table: Table,
  options: RefreshOptions,
): Promise<RefreshResult> {
  // A leaf that fails here must not keep the others from being rebuilt. It fails again below.
  const first = await refreshLocked(target, control, table, options).catch(() => undefined);
  options.signal?.throwIfAborted();
  const { built, folded, unchanged } = await refreshLocked(target, control, table, { ...options, purge: true });
  // Each leaf is counted once, under the most work that either pass did for it.
  const rebuilt = Math.min(built + (first?.built ?? 0), built + folded + unchanged);
  const changed = Math.min(folded + (first?.folded ?? 0), built + folded + unchanged - rebuilt);
  return { built: rebuilt, folded: changed, unchanged: built + folded + unchanged - rebuilt - changed };
}

/** Returns once no file of the mirror holds a row that was deleted before the call, or a literal from a query. */
export function purgeNow(target: SyncTarget, table: Table, options: RefreshOptions = {}): Promise<void> {
  const { signal, retryForMs = 60_000 } = options;
  const purge = async (control: SyncSession): Promise<void> => {
    await lockMirror(control, table.oid, signal);
    const folder = mirrorFolder(await databaseIdentity(control), table.oid);
    await rm(join(target.dataDir, folder, WISHES), { recursive: true, force: true });
    await refreshLocked(target, control, table, { ...options, compact: true });
    for (let waited = 0; (await unusedFiles(control, target.dataDir, folder)).length > 0; waited += POLL_MS) {
      if (waited >= retryForMs) {
        throw new Refusal(
          'the mirror was rebuilt, but its old files remain, since an older transaction or a standby may still read them',
          'Run it again when that transaction has ended (see backend_xmin in pg_stat_activity); with a standby, in five minutes.',
        );
      }
      await sleep(POLL_MS, undefined, { signal });
      await collectFolder(control, target.dataDir, folder);
    }
  };
  return withExtension(target, purge, signal);
}
