// The local timer. It runs in a child process, so that a build takes neither the server's threads nor its memory.
import { type ChildProcess, fork } from 'node:child_process';
import type { SyncTarget } from '../sync/session.js';
import { DEFAULT_SCHEDULE, type JobEvent, type Schedule } from './schedule.js';

const RESTART_MS = 2000;
const STOP_MS = 5000;

/** Sent over the channel, since arguments would show the password to every user of the machine. */
export interface Orders {
  readonly target: SyncTarget;
  readonly schedule: Schedule;
}

export interface LocalJobsOptions extends Partial<Schedule> {
  readonly onEvent?: (event: JobEvent) => void;
}

export interface LocalJobs {
  /** Abandons a refresh that is under way, and returns once the child has ended. */
  stop(): Promise<void>;
}

/** Refreshes mirrors and collects garbage until stopped. A child that dies is replaced. */
export function startLocalJobs(target: SyncTarget, options: LocalJobsOptions = {}): LocalJobs {
  const {
    onEvent = () => {},
    intervalMs = DEFAULT_SCHEDULE.intervalMs,
    maxLiveRows = DEFAULT_SCHEDULE.maxLiveRows,
    pollMs = DEFAULT_SCHEDULE.pollMs,
  } = options;
  const orders: Orders = { target, schedule: { intervalMs, maxLiveRows, pollMs } };
  let child: ChildProcess | undefined;
  let restart: NodeJS.Timeout | undefined;

  const start = (): void => {
    const started = fork(new URL('./child.js', import.meta.url), { execArgv: [] });
    child = started;
    const replace = (cause: unknown): void => {
      if (child !== started) return;
      child = undefined;
      onEvent({ kind: 'failed', message: `the refresh process ended (${cause}); starting another` });
      restart = setTimeout(start, RESTART_MS);
    };
    started.on('message', onEvent);
    started.on('error', replace);
    started.on('exit', (code, signal) => replace(signal ?? `exit code ${code}`));
    if (started.connected) started.send(orders);
  };
  start();

  return {
    async stop() {
      clearTimeout(restart);
      const stopping = child;
      child = undefined;
      if (stopping?.pid === undefined) return;
      const ended = new Promise((resolve) => stopping.once('exit', resolve));
      const deadline = setTimeout(() => stopping.kill('SIGKILL'), STOP_MS);
      stopping.kill('SIGTERM');
      await ended;
      clearTimeout(deadline);
    },
  };
}
