import { existsSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { claimSpoolFolder, databaseFolder, MIRRORS, SPOOL } from '../../mirror/layout.js';
import { requirePrimary } from '../../sync/refresh.js';
import { Refusal } from '../../sync/refusal.js';
import { databaseIdentity, extensionVersion, Session } from '../../sync/session.js';
import { dropExtension, listDependents, removeCapture } from '../../sync/uninstall.js';
import { checkOtherCopies } from '../checks/disk.js';
import { readConfig } from '../config.js';
import { targetOf, withSuperuser } from '../connection.js';
import { preloadedFor, removeSettings } from '../preload.js';

export interface UninstallOptions {
  readonly cascade?: boolean;
}

/** Returns only if the user agrees to lose them. */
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
  if (!existsSync(join(dataDir, folder))) {
    console.log(
      `${dataDir} has no files of this database. If they are elsewhere, set SIFT_DATA_DIR and run this again.`,
    );
    return;
  }
  rmSync(join(dataDir, folder), { recursive: true });
  // Clears what dead processes left.
  claimSpoolFolder(dataDir);
  for (const name of [MIRRORS, SPOOL]) {
    try {
      rmdirSync(join(dataDir, name));
    } catch {}
  }
}

export async function uninstall({ cascade = false }: UninstallOptions): Promise<void> {
  const config = readConfig();
  await withSuperuser(config, async () => {});
  await Session.with(targetOf(config), async (session) => {
    const { client } = session;
    await requirePrimary(session);
    // Keeps event triggers from passing this on to subscribers.
    await session.run('SET session_replication_role = replica');
    const agreed = await listDependents(session);
    if (!cascade) await confirm(agreed);

    // First, so that no login depends on the library however far the rest gets.
    await removeSettings(client);
    if ((await extensionVersion(session)) !== undefined) {
      await removeCapture(session, {});
      const dependents = await listDependents(session);
      if (!cascade) await confirm(dependents.filter((name) => !agreed.includes(name)));
      await dropExtension(session, {});
      for (const name of dependents) console.log(`Dropped ${name}.`);
    }
    removeFiles(config.dataDir, databaseFolder(await databaseIdentity(session)));

    console.log(`sift is gone from database "${client.database}". Stop its \`sift serve\` and workers.`);
    for (const { message } of await checkOtherCopies(session, config.dataDir)) console.log(`${message}. It stays.`);
    if ((await preloadedFor(client)) !== 'nobody') {
      console.log(
        'The library is still preloaded by postgresql.conf or by a role in all databases. Keep it installed.',
      );
    }
  });
}
