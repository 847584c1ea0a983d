// The process that `startLocalJobs` forks. It lives as long as its channel to the parent.
import { constants, setPriority } from 'node:os';
import type { JobEvent } from './events.js';
import type { Orders } from './job.js';
import { work } from './work.js';

const stop = new AbortController();
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => stop.abort());

function report(event: JobEvent): void {
  if (process.connected) process.send?.(event, () => {});
}

process.once('message', async (orders: Orders) => {
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  await work({ ...orders, report, signal: stop.signal });
  process.exit();
});
