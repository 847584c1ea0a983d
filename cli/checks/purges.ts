// Checks whether deleted rows have been in a mirror's files for longer than its --purge-within allows.
import { z } from 'zod';
import { purgeWithinMs } from '../../jobs/due.js';
import { TaskHistoryStore } from '../../jobs/task-history.js';
import { mirrorFolder } from '../../mirror/layout.js';
import { holdsDeleted, parseManifest } from '../../mirror/manifest.js';
import { countPendingChanges } from '../../sync/database/capture.js';
import { type Mirror, readMirrors } from '../../sync/database/mirrors.js';
import { databaseIdentity, isStandby, type SyncSession } from '../../sync/database/session.js';
import { oldestUnusedSince } from '../../sync/files/garbage.js';
import { shellWord } from '../format.js';
import { type Diagnosis, problem } from './diagnosis.js';

const CHECK = 'purges';

/** The log counts too, since a row that was deleted after the last refresh is in the files all the same. */
async function hasDeletedRows(session: SyncSession, mirror: Mirror): Promise<boolean> {
  const manifests = await session.column(z.string(), 'SELECT manifest FROM sift.manifests_of($1)', mirror.oid);
  if (manifests.flatMap((text) => parseManifest(text) ?? []).some(holdsDeleted)) return true;
  return [...(await countPendingChanges(session, mirror)).values()].some(({ removals }) => removals > 0);
}

export async function checkPurges(session: SyncSession, dataDir: string): Promise<Diagnosis[]> {
  if (await isStandby(session)) return [];
  const database = await databaseIdentity(session);
  const histories = new TaskHistoryStore(dataDir, database);
  const findings: Diagnosis[] = [];
  for (const mirror of await readMirrors(session)) {
    const { began, since } = histories.read(mirror.oid);
    const [purgedAt, within] = [began.purge ?? since, purgeWithinMs(mirror.options)];
    const retiredAt = oldestUnusedSince(dataDir, mirrorFolder(database, mirror.oid));
    const command = `\`sift compact --purge ${shellWord(mirror.name)}\``;
    if (Date.now() - purgedAt > within && (await hasDeletedRows(session, mirror))) {
      const message = `the files of ${mirror.name} hold deleted rows, and were last purged at ${new Date(purgedAt).toISOString()}`;
      findings.push(problem(CHECK, message, `Run ${command}. The jobs do so only while they run and are not paused.`));
    } else if (Date.now() - retiredAt > within) {
      const message = `old files of ${mirror.name}, with its deleted rows, have been kept since ${new Date(retiredAt).toISOString()}`;
      findings.push(problem(CHECK, message, `End the transactions that are older than that, and run ${command}.`));
    }
  }
  return findings;
}
