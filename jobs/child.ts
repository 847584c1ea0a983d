// The process that `startLocalJobs` forks. It lives as long as its channel to the parent.
import { constants, setPriority } from 'node:os';
import type { Orders } from './local.js';
import { type JobEvent, Scheduler } from './schedule.js';

const stop = new AbortController();
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => stop.abort());

function report(event: JobEvent): void {
  if (process.connected) process.send?.(event, () => {});
}

process.once('message', async ({ target, schedule }: Orders) => {
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  await new Scheduler(target, schedule, report, stop.signal).run();
  process.exit();
});
