// `sift compact`: rebuilds mirrors, and with --purge waits until their old files are gone.
import { refreshManually } from '../../jobs/manual-refresh.js';
import { TaskHistoryStore } from '../../jobs/task-history.js';
import { readMirrors } from '../../sync/database/mirrors.js';
import { databaseIdentity, type SyncTarget, withExtension } from '../../sync/database/session.js';
import { collectGarbage } from '../../sync/files/garbage.js';
import { purgeNow } from '../../sync/files/purge.js';
import { Refusal } from '../../sync/refusal.js';
import { checkLeftovers } from '../checks/leftovers.js';
import { readSetup } from '../connection.js';
import { eachTable, resolveMirrors } from '../each-table.js';

export interface CompactOptions {
  readonly purge?: boolean;
}

/**
 * Fails the purge if the folder that this database had before a failover still exists, since that holds deleted rows
 * too.
 */
async function requireNoOtherCopy(target: SyncTarget): Promise<void> {
  const findings = await withExtension(target, (session) => checkLeftovers(session, target.dataDir, 'copy'));
  const [first] = findings.filter((finding) => finding.level !== 'ok');
  if (first) throw new Refusal(first.message, first.fix);
}

export async function compact(names: readonly string[], { purge = false }: CompactOptions): Promise<void> {
  const { target } = await readSetup('write');
  const tables = names.length > 0 ? await resolveMirrors(target, names) : await withExtension(target, readMirrors);
  if (tables.length === 0) console.log('No table is mirrored yet. Run `sift add --all`.');

  await eachTable(tables, async (table, options) => {
    if (purge) {
      const start = Date.now();
      await purgeNow(target, table, options);
      new TaskHistoryStore(target.dataDir, await withExtension(target, databaseIdentity)).notePurge(table.oid, start);
      return 'purged';
    }
    const { built } = await refreshManually(target, table, { ...options, compact: true });
    return built > 0 ? 'compacted' : 'already compact';
  });
  await collectGarbage(target);
  if (!purge) return;
  await requireNoOtherCopy(target);
  console.log('A running `sift serve` lets go of cached results and deleted files within 15 minutes.');
}
