// `sift uninstall`: removes sift's settings, objects and files from one database.
import { existsSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { describeDataDir } from '../../mirror/data-dir-identity.js';
import { databaseFolder, MARK, MIRRORS, SPOOL } from '../../mirror/layout.js';
import { claimSpoolFolder } from '../../mirror/spool.js';
import type { DataDirIdentity } from '../../protocol/calls.js';
import { databaseIdentity, extensionVersion, requirePrimary, SyncSession } from '../../sync/database/session.js';
import { dropExtension, listDependents, removeCapture } from '../../sync/database/uninstall.js';
import { recordedDataDir } from '../../sync/files/data-dir.js';
import { listLeftovers, removeDeadFolders } from '../../sync/files/leftovers.js';
import { Refusal } from '../../sync/refusal.js';
import { type Config, readConfig } from '../config.js';
import { targetOf, withSuperuser } from '../connection.js';
import { preloadedFor, removeSettings } from '../preload.js';

export interface UninstallOptions {
  readonly cascade?: boolean;
}

/** Asks whether the objects that depend on sift may be dropped. Throws a Refusal unless the user agrees. */
async function confirm(dependents: readonly string[]): Promise<void> {
  if (dependents.length === 0) return;
  const list = `these depend on sift, and would be dropped with it:\n  ${dependents.join('\n  ')}`;
  if (process.stdin.isTTY) {
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    const answer = await terminal.question(`sift: ${list}\nDrop them? [y/N] `).finally(() => terminal.close());
    if (/^y(es)?$/i.test(answer.trim())) return;
  }
  throw new Refusal(list, 'Point them at the heap tables, or run `sift uninstall --cascade` to drop them.');
}

/** Other databases may keep files there too, so a folder goes only if it is empty. */
function removeFiles(dataDir: string, folder: string): void {
  rmSync(join(dataDir, folder), { recursive: true });
  // This is called only for its side effect, which is to delete the spool folders of dead processes.
  claimSpoolFolder(dataDir);
  for (const name of [MIRRORS, SPOOL]) {
    try {
      rmdirSync(join(dataDir, name));
    } catch {}
  }
  if (!existsSync(join(dataDir, MIRRORS))) rmSync(join(dataDir, MARK), { force: true });
}

/**
 * Deletes this database's files. The record of the data directory went with the extension, so this is the last chance
 * to tell the user of any files that stay.
 */
async function clearDataDir(
  session: SyncSession,
  config: Config,
  recorded: DataDirIdentity | undefined,
): Promise<void> {
  const folder = databaseFolder(await databaseIdentity(session));
  const paths = [...new Set([targetOf(config, recorded?.path).dataDir, recorded?.path ?? []].flat())];
  let found = false;
  for (const dataDir of paths.filter((path) => existsSync(join(path, MIRRORS)))) {
    await removeDeadFolders(session, dataDir);
    for (const { path, of } of await listLeftovers(session, dataDir)) {
      if (of === 'copy') console.log(`${path} stays, since it belongs to another physical copy of this database.`);
    }
    if (!existsSync(join(dataDir, folder))) continue;
    removeFiles(dataDir, folder);
    found = true;
  }
  if (found) return;
  const where = recorded ? `${describeDataDir(recorded)}, which was its data directory` : paths.join();
  console.log(`No files of this database are within reach in ${where}.`);
  console.log('If there are any, run this again as their owner, with SIFT_DATA_DIR set.');
}

export async function uninstall({ cascade = false }: UninstallOptions): Promise<void> {
  const config = readConfig();
  await withSuperuser(config, async () => {});
  await SyncSession.with(targetOf(config), async (session) => {
    const { client } = session;
    await requirePrimary(session);
    // Keeps event triggers from passing this on to subscribers.
    await session.run('SET session_replication_role = replica');
    const agreed = await listDependents(session);
    if (!cascade) await confirm(agreed);

    const recorded = await recordedDataDir(session);
    await removeSettings(client);
    if ((await extensionVersion(session)) !== undefined) {
      await removeCapture(session, {});
      const dependents = await listDependents(session);
      if (!cascade) await confirm(dependents.filter((name) => !agreed.includes(name)));
      await dropExtension(session, {});
      for (const name of dependents) console.log(`Dropped ${name}.`);
    }
    await clearDataDir(session, config, recorded);

    console.log(`sift is gone from database "${client.database}". Stop its \`sift serve\` and workers.`);
    if ((await preloadedFor(client)) !== 'nobody') {
      console.log(
        'The library is still preloaded by postgresql.conf or by a role in all databases. Keep it installed.',
      );
    }
  });
}
