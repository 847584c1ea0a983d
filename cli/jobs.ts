// Starts the jobs of `sift serve` and `sift worker`.
import type { Logger } from 'pino';
import type { JobEvent, JobEventHandler } from '../jobs/events.js';
import { type LocalJobs, startLocalJobs } from '../jobs/local.js';
import type { SyncTarget } from '../sync/database/session.js';
import type { Config } from './config.js';

export function startJobs(target: SyncTarget, { redisUrl }: Config, log: Logger, observe?: JobEventHandler): LocalJobs {
  const onEvent = (event: JobEvent): void => {
    observe?.(event);
    const { kind, ...details } = event;
    if (kind === 'failed') log.warn(details, 'a background job failed');
    else log.info(details, kind);
  };
  return startLocalJobs(target, { redisUrl, onEvent });
}
