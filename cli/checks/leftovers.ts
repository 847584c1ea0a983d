// Rows in folders that nobody purges any more. Where sift cannot prove that the owner is gone, a person must decide.
import { purgeWithinMs } from '../../jobs/due.js';
import { bytesUnder } from '../../mirror/disk.js';
import { readMirrors } from '../../sync/database/mirrors.js';
import { isStandby, type Session } from '../../sync/database/session.js';
import { type Leftover, listLeftovers, ownedSince } from '../../sync/files/leftovers.js';
import { formatBytes, shellWord } from '../format.js';
import { type Diagnosis, problem, warning } from './diagnosis.js';

const CHECK = 'copies';
/** Running jobs show themselves every 30 seconds. */
const SHORTEST_ABSENCE_MS: number = 5 * 60_000;

const OWNERS: Readonly<Record<Leftover['of'], string>> = {
  copy: 'another physical copy of this database, such as a former primary',
  neighbour: 'another database of this cluster',
  unknown: 'a database that is not in this cluster, such as this one before an upgrade or a restore',
};

async function findingOf({ path, of, isDead, isInUse, tendedAt }: Leftover): Promise<Diagnosis> {
  const holds = `${path} holds ${formatBytes(await bytesUnder(path))}`;
  if (isDead) return problem(CHECK, `${holds} for a database that is gone`, '`sift refresh` deletes it.');
  const message = `${holds} for ${OWNERS[of]}, and deleted rows stay there: no job has run in it since ${new Date(tendedAt).toISOString()}`;
  const removal = `${isInUse ? 'sift refresh && ' : ''}rm -r ${shellWord(path)}`;
  // A neighbour has a `sift status` of its own.
  const level = of === 'neighbour' ? warning : problem;
  return level(CHECK, message, `If that database is in use, start its jobs. Otherwise: ${removal}`);
}

export async function checkLeftovers(session: Session, dataDir: string, only?: Leftover['of']): Promise<Diagnosis[]> {
  if (await isStandby(session)) return [];
  const options = [{}, ...(await readMirrors(session)).map((mirror) => mirror.options)];
  // Half the shortest time, which leaves the other half for somebody to act.
  const lately = Date.now() - Math.max(Math.min(...options.map(purgeWithinMs)) / 2, SHORTEST_ABSENCE_MS);
  // A former primary was tended a moment ago too. What shows that a copy lives is work after this one took over.
  const parted = await ownedSince(session, dataDir);
  const isUntended = ({ of, tendedAt }: Leftover): boolean => tendedAt < lately || (of === 'copy' && tendedAt < parted);
  const leftovers = (await listLeftovers(session, dataDir)).filter(({ hasRows, of }) => hasRows && of === (only ?? of));
  return Promise.all(leftovers.filter((each) => each.isDead || isUntended(each)).map(findingOf));
}
