// The child process that `startLocalJobs` forks to run the jobs. It ends when its IPC channel to the parent closes.
import { constants, setPriority } from 'node:os';
import type { JobEvent } from './events.js';
import type { JobConfig } from './job.js';
import { runJobs } from './work.js';

/**
 * Once the parent is gone, nobody else can kill this process. It gives the jobs this long to stop, and kills itself.
 */
const ORPHAN_MS = 5000;

const stop = new AbortController();
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => stop.abort());
process.on('disconnect', () => setTimeout(() => process.kill(process.pid, 'SIGKILL'), ORPHAN_MS).unref());
// If the parent died while this module was loading, no "disconnect" event follows, yet its message would still arrive.
if (!process.connected) process.exit();

function report(event: JobEvent): void {
  if (process.connected) process.send?.(event, () => {});
}

process.once('message', async (config: JobConfig) => {
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  await runJobs({ ...config, report, signal: stop.signal });
  process.exit();
});
