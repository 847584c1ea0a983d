// The scheduler: polls the mirrors, and submits a job for each that has a task due.
import { setTimeout as sleep } from 'node:timers/promises';
import { lockedMirrors } from '../sync/database/locks.js';
import { readMirrors } from '../sync/database/mirrors.js';
import { isPaused, readPauses } from '../sync/database/pause.js';
import { readRequests } from '../sync/database/requests.js';
import { databaseIdentity, isStandby, type SyncSession, withExtension } from '../sync/database/session.js';
import { removeOrphans } from '../sync/files/leftovers.js';
import { REFRESHER } from '../sync/status/mirrors.js';
import { dueTasks, isBackingOff } from './due.js';
import { failureEvent } from './events.js';
import type { JobContext, ScheduledJob } from './job.js';
import { stateOf } from './maintain.js';
import { SWEEP, TaskHistoryStore } from './task-history.js';

/** With hundreds of mirrors, the logs are measured less often, so that it takes at most this share of the time. */
const POLLING_SHARE = 0.05;

/** Gets jobs to a process that runs them: this one, or through Redis any worker. */
export interface Dispatcher {
  /** Whether this process is the one to look for due jobs now. It is never called while the database is a standby. */
  takeTurn(database: string): boolean;
  /** Has the job run, unless the same job is waiting or running already. */
  submit(job: ScheduledJob): void;
}

async function dueJobs(
  session: SyncSession,
  histories: TaskHistoryStore,
  { timing }: JobContext,
): Promise<ScheduledJob[]> {
  const [pauses, requests] = [await readPauses(session), await readRequests(session)];
  const jobs: ScheduledJob[] = [];
  let locked: ReadonlySet<number> | undefined;
  for (const mirror of await readMirrors(session)) {
    const history = histories.read(mirror.oid);
    if (isPaused(pauses, mirror.oid) || isBackingOff(history, timing, Date.now())) continue;
    if (dueTasks(await stateOf(session, mirror, requests), history, timing, Date.now()).length === 0) continue;
    locked ??= await lockedMirrors(session);
    if (locked.has(mirror.oid)) continue;
    jobs.push({ kind: 'maintain', oid: mirror.oid, name: mirror.name, long: history.postponed ?? false });
  }
  const sinceSweep = Date.now() - (histories.read(SWEEP).began.collect ?? 0);
  return Math.abs(sinceSweep) < timing.intervalMs ? jobs : [...jobs, { kind: 'sweep' }];
}

/** Runs until the signal aborts. If the database cannot be reached, it reports that once, and keeps trying. */
export async function watchMirrors(context: JobContext, dispatcher: Dispatcher): Promise<void> {
  const { target, timing, report, signal } = context;
  let reported = false;
  let orphansSoughtAt = -Infinity;
  // The sweep needs a primary that has the extension. Without one, this still deletes the files that nobody owns. Its
  // errors are ignored, since a database that cannot be reached has been reported already.
  const seekOrphans = async (): Promise<void> => {
    if (performance.now() - orphansSoughtAt < timing.intervalMs) return;
    orphansSoughtAt = performance.now();
    await removeOrphans(target, signal).catch(() => {});
  };
  const watch = async (session: SyncSession): Promise<void> => {
    await session.run(`SET application_name = '${REFRESHER}'`);
    while (await isStandby(session)) {
      await seekOrphans();
      await sleep(timing.pollMs, undefined, { signal });
    }
    // A promotion changes the database's identity, so it is read only once the database is a primary.
    const database = await databaseIdentity(session);
    const histories = new TaskHistoryStore(target.dataDir, database);
    for (;;) {
      const start = performance.now();
      if (dispatcher.takeTurn(database)) {
        for (const job of await dueJobs(session, histories, context)) dispatcher.submit(job);
      }
      reported = false;
      const pause = Math.max(timing.pollMs, (performance.now() - start) / POLLING_SHARE);
      await sleep(Math.min(pause, timing.intervalMs), undefined, { signal });
    }
  };
  while (!signal.aborted) {
    try {
      await withExtension(target, watch, signal);
    } catch (error) {
      if (!reported && !signal.aborted) report(failureEvent(error));
      reported = true;
      await sleep(timing.pollMs, undefined, { signal }).catch(() => {});
      await seekOrphans();
    }
  }
}
