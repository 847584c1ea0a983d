// The main loop of a process that runs jobs: a scheduler and a runner, joined directly or through Redis.
import type { JobContext } from './job.js';
import { JobRunner } from './runner.js';
import { type Dispatcher, watchMirrors } from './scheduler.js';

/** Runs jobs until the signal, and returns once those under way have been abandoned. */
export async function runJobs(context: JobContext): Promise<void> {
  const runner = new JobRunner(context);
  const inProcess: Dispatcher = { takeTurn: () => true, submit: (job) => void runner.run(job) };
  const { redisUrl } = context;
  // Loading BullMQ takes longer than most jobs, so a process without Redis does not.
  const queues = redisUrl ? new (await import('./queues.js')).QueueDispatcher(context, redisUrl, runner) : undefined;
  await watchMirrors(context, queues ?? inProcess);
  await Promise.all([runner.idle(), queues?.close()]);
}
