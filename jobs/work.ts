// The life of a process that runs jobs.
import type { Context } from './job.js';
import { Runner } from './runner.js';
import { type Dispatcher, watchMirrors } from './schedule.js';

/** Runs jobs until the signal, and returns once those under way have been abandoned. */
export async function work(context: Context): Promise<void> {
  const runner = new Runner(context);
  const timer: Dispatcher = { takeTurn: () => true, submit: (job) => void runner.run(job) };
  const { redisUrl } = context;
  // Loading BullMQ takes longer than most jobs, so a process without Redis does not.
  const queues = redisUrl ? new (await import('./queues.js')).QueueDispatcher(context, redisUrl, runner) : undefined;
  await watchMirrors(context, queues ?? timer);
  await Promise.all([runner.idle(), queues?.close()]);
}
