// The process that `startLocalJobs` forks. It lives as long as its channel to the parent.
import { constants, setPriority } from 'node:os';
import type { JobEvent } from './events.js';
import type { Orders } from './job.js';
import { work } from './work.js';

/** How long the jobs get to tidy up once the parent is gone, and can no longer insist. */
const ORPHAN_MS = 5000;

const stop = new AbortController();
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => stop.abort());
process.on('disconnect', () => setTimeout(() => process.kill(process.pid, 'SIGKILL'), ORPHAN_MS).unref());
// The parent may have died while this module was loading, and its orders would still be delivered.
if (!process.connected) process.exit();

function report(event: JobEvent): void {
  if (process.connected) process.send?.(event, () => {});
}

process.once('message', async (orders: Orders) => {
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  await work({ ...orders, report, signal: stop.signal });
  process.exit();
});
