// Watches the mirrors, and hands over a job for each that has something due.
import { setTimeout as sleep } from 'node:timers/promises';
import { lockedMirrors } from '../sync/database/locks.js';
import { readMirrors } from '../sync/database/mirrors.js';
import { isPaused, readPauses } from '../sync/database/pause.js';
import { readRequests } from '../sync/database/requests.js';
import { databaseIdentity, isStandby, type Session, withExtension } from '../sync/database/session.js';
import { removeOrphans } from '../sync/files/leftovers.js';
import { REFRESHER } from '../sync/status/mirrors.js';
import { dueTasks, isBackingOff } from './due.js';
import { failure } from './events.js';
import { Histories, SWEEP } from './history.js';
import type { Context, Job } from './job.js';
import { stateOf } from './maintain.js';

/** With hundreds of mirrors, the logs are measured less often, so that it takes at most this share of the time. */
const POLLING_SHARE = 0.05;

export interface Dispatcher {
  /** Whether this process is the one to look for due jobs now. Never asked on a standby. */
  takeTurn(database: string): boolean;
  /** Drops a job that is waiting or running already. */
  submit(job: Job): void;
}

async function dueJobs(session: Session, histories: Histories, { schedule }: Context): Promise<Job[]> {
  const [pauses, requests] = [await readPauses(session), await readRequests(session)];
  const jobs: Job[] = [];
  let locked: ReadonlySet<number> | undefined;
  for (const mirror of await readMirrors(session)) {
    const history = histories.read(mirror.oid);
    if (isPaused(pauses, mirror.oid) || isBackingOff(history, schedule, Date.now())) continue;
    if (dueTasks(await stateOf(session, mirror, requests), history, schedule, Date.now()).length === 0) continue;
    locked ??= await lockedMirrors(session);
    if (locked.has(mirror.oid)) continue;
    jobs.push({ kind: 'maintain', oid: mirror.oid, name: mirror.name, long: history.postponed ?? false });
  }
  const sinceSweep = Date.now() - (histories.read(SWEEP).began.collect ?? 0);
  return Math.abs(sinceSweep) < schedule.intervalMs ? jobs : [...jobs, { kind: 'sweep' }];
}

/** Ends only with the signal. While the database is away it reports that once, and keeps trying. */
export async function watchMirrors(context: Context, dispatcher: Dispatcher): Promise<void> {
  const { target, schedule, report, signal } = context;
  let reported = false;
  let orphansSoughtAt = -Infinity;
  // It stands in for the sweep, which needs the extension on a primary. A database that is away has been reported.
  const seekOrphans = async (): Promise<void> => {
    if (performance.now() - orphansSoughtAt < schedule.intervalMs) return;
    orphansSoughtAt = performance.now();
    await removeOrphans(target, signal).catch(() => {});
  };
  const watch = async (session: Session): Promise<void> => {
    await session.run(`SET application_name = '${REFRESHER}'`);
    while (await isStandby(session)) {
      await seekOrphans();
      await sleep(schedule.pollMs, undefined, { signal });
    }
    // Only now, since a promotion changes it.
    const database = await databaseIdentity(session);
    const histories = new Histories(target.dataDir, database);
    for (;;) {
      const start = performance.now();
      if (dispatcher.takeTurn(database)) {
        for (const job of await dueJobs(session, histories, context)) dispatcher.submit(job);
      }
      reported = false;
      const pause = Math.max(schedule.pollMs, (performance.now() - start) / POLLING_SHARE);
      await sleep(Math.min(pause, schedule.intervalMs), undefined, { signal });
    }
  };
  while (!signal.aborted) {
    try {
      await withExtension(target, watch, signal);
    } catch (error) {
      if (!reported && !signal.aborted) report(failure(error));
      reported = true;
      await sleep(schedule.pollMs, undefined, { signal }).catch(() => {});
      await seekOrphans();
    }
  }
}
