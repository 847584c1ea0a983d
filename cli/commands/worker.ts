// `sift worker`: runs the jobs, and answers no queries.
import { once } from 'node:events';
import { createLog } from '../../insight/log.js';
import { readConfig } from '../config.js';
import { readSetup } from '../connection.js';
import { interruption } from '../interrupt.js';
import { startJobs } from '../jobs.js';

export async function worker(): Promise<void> {
  const config = readConfig();
  const { target } = await readSetup('write', config);
  const log = createLog(config.logLevel);
  const stopped = once(interruption(), 'abort');
  const jobs = startJobs(target, config, log);
  log.child({}, { level: 'info' }).info({ dataDir: target.dataDir, redis: config.redisUrl !== undefined }, 'ready');

  await stopped;
  await jobs.stop();
  log.info('stopped');
}
