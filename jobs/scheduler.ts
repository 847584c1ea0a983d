// The scheduler: polls the mirrors, and submits a job for each that has a task due.
import { setTimeout as sleep } from 'node:timers/promises';
import { databaseIdentity, isStandby, type SyncSession, withExtension } from '../sync/database/session.js';
import { removeOrphans } from '../sync/files/leftovers.js';
import { REFRESHER } from '../sync/status/mirrors.js';
import { failureEvent } from './events.js';
import type { JobContext, ScheduledJob } from './job.js';
import { Poll } from './poll.js';

/** When polls are slow, as with a locked log, they are spaced out so that they take at most this share of the time. */
const POLLING_SHARE = 0.05;
/**
 * A poll of this many idle mirrors takes about 5 ms of CPU. With more of them the pause grows in proportion, so that
 * polling costs no more.
 */
const MIRRORS_PER_INTERVAL = 250;

/** Gets jobs to a process that runs them: this one, or through Redis any worker. */
export interface Dispatcher {
  /** Whether this process is the one to look for due jobs now. It is never called while the database is a standby. */
  takeTurn(database: string): boolean;
  /** Has the job run, unless the same job is waiting or running already. */
  submit(job: ScheduledJob): void;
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
    const poll = new Poll(session, database, context);
    for (;;) {
      const start = performance.now();
      if (dispatcher.takeTurn(database)) {
        for (const job of await poll.dueJobs()) dispatcher.submit(job);
      }
      reported = false;
      const least = timing.pollMs * Math.max(poll.mirrorCount / MIRRORS_PER_INTERVAL, 1);
      const pause = Math.max(least, (performance.now() - start) / POLLING_SHARE);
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
