// Runs the jobs in a child process, so that a build takes neither the server's threads nor its memory, and a crash in
// one ends nothing else.
import { type ChildProcess, fork } from 'node:child_process';
import type { SyncTarget } from '../sync/database/session.js';
import { DEFAULT_TIMING, type JobTiming } from './due.js';
import type { JobEventHandler } from './events.js';
import type { JobConfig } from './job.js';

const RESTART_MS = 2000;
const STOP_MS = 8000;

export interface LocalJobsOptions extends Partial<JobTiming>, Pick<JobConfig, 'redisUrl' | 'sizes'> {
  readonly onEvent?: JobEventHandler;
}

export interface LocalJobs {
  /** Abandons a refresh that is under way, and returns once the child has ended. */
  stop(): Promise<void>;
}

/** Refreshes mirrors and collects garbage until stopped. A child that dies is replaced. */
export function startLocalJobs(target: SyncTarget, options: LocalJobsOptions = {}): LocalJobs {
  const { onEvent = () => {}, redisUrl, sizes, ...timing } = options;
  // This is sent over the IPC channel, since command-line arguments would show its passwords to every user of the
  // machine.
  const config: JobConfig = { target, timing: { ...DEFAULT_TIMING, ...timing }, redisUrl, sizes };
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
    if (started.connected) started.send(config);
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
