// Checks for other databases' folders that hold rows and that no job purges any more. Where sift cannot prove that such
// a database is gone, a person must decide.
import { purgeWithinMs } from '../../jobs/due.js';
import { bytesUnder } from '../../mirror/disk.js';
import { readMirrors } from '../../sync/database/mirrors.js';
import { isStandby, type SyncSession } from '../../sync/database/session.js';
import { type Leftover, listLeftovers, ownedSince } from '../../sync/files/leftovers.js';
import { formatBytes, shellWord } from '../format.js';
import { type Diagnosis, problem, warning } from './diagnosis.js';

const CHECK = 'copies';
/** A folder never counts as abandoned sooner than this. Running jobs write to theirs every 30 seconds. */
const SHORTEST_ABSENCE_MS: number = 5 * 60_000;

const OWNERS: Readonly<Record<Leftover['of'], string>> = {
  copy: 'another physical copy of this database, such as a former primary',
  neighbour: 'another database of this cluster',
  unknown: 'a database that is not in this cluster, such as this one before an upgrade or a restore',
};

async function diagnose({ path, of, isDead, isInUse, lastActiveAt }: Leftover): Promise<Diagnosis> {
  const holds = `${path} holds ${formatBytes(await bytesUnder(path))}`;
  if (isDead) return problem(CHECK, `${holds} for a database that is gone`, '`sift refresh` deletes it.');
  const message = `${holds} for ${OWNERS[of]}, and deleted rows stay there: no job has run in it since ${new Date(lastActiveAt).toISOString()}`;
  const removal = `${isInUse ? 'sift refresh && ' : ''}rm -r ${shellWord(path)}`;
  // For another database of this cluster it is only a warning, since that database's own `sift status` reports the
  // problem.
  const level = of === 'neighbour' ? warning : problem;
  return level(CHECK, message, `If that database is in use, start its jobs. Otherwise: ${removal}`);
}

/** With `only`, it checks just the folders that have that kind of owner. */
export async function checkLeftovers(
  session: SyncSession,
  dataDir: string,
  only?: Leftover['of'],
): Promise<Diagnosis[]> {
  if (await isStandby(session)) return [];
  const options = [{}, ...(await readMirrors(session)).map((mirror) => mirror.options)];
  // Report a folder after half of the shortest --purge-within, which leaves the other half for somebody to act.
  const cutoff = Date.now() - Math.max(Math.min(...options.map(purgeWithinMs)) / 2, SHORTEST_ABSENCE_MS);
  // Right after a failover, the former primary's folder still looks recently used. So another physical copy counts as
  // alive only if it has written there since this one took over.
  const tookOverAt = await ownedSince(session, dataDir);
  const isAbandoned = ({ of, lastActiveAt }: Leftover): boolean =>
    lastActiveAt < cutoff || (of === 'copy' && lastActiveAt < tookOverAt);
  const leftovers = (await listLeftovers(session, dataDir)).filter(({ hasRows, of }) => hasRows && of === (only ?? of));
  return Promise.all(leftovers.filter((each) => each.isDead || isAbandoned(each)).map(diagnose));
}
