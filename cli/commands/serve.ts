import { once } from 'node:events';
import { createLog } from '../../insight/log.js';
import { type Server, type ServerOptions, startServer } from '../../server/server.js';
import { Refusal } from '../../sync/refusal.js';
import { adviser } from '../adviser.js';
import { readConfig } from '../config.js';
import { readSetup } from '../connection.js';
import { codeOf } from '../errors.js';
import { startInsight } from '../insight.js';
import { interruption } from '../interrupt.js';
import { startJobs } from '../jobs.js';
import { type PageOptions, startHistory } from '../page.js';
import { listenerFor } from '../transport.js';

export interface ServeOptions extends PageOptions {
  readonly refresh: boolean;
  readonly httpPort?: string;
}

export async function serve({ refresh, httpPort, ...pageOptions }: ServeOptions): Promise<void> {
  const config = readConfig();
  const { target, endpoint } = await readSetup(config);
  const { dataDir } = target;
  const listener = listenerFor(endpoint, config.network);
  const { host, port } = listener;
  const log = createLog(config.logLevel);
  if (config.port !== undefined && config.port !== port) {
    log.warn(`the database looks for the server on port ${port}; run \`sift init\` to move it to SIFT_PORT`);
  }

  if (config.network.host !== undefined && config.network.host !== endpoint.host) {
    log.warn(`the database looks for the server at ${endpoint.host}; run \`sift init\` to move it to SIFT_HOST`);
  }

  const stopped = once(interruption(), 'abort');
  const insight = await startInsight(target, log, httpPort);
  const history = await startHistory(target, log, pageOptions);
  const { recorder: reporter, address } = history;
  const server = await listen({
    ...listener,
    adviser,
    limits: config.limits,
    minFreeBytes: config.minFreeBytes,
    dataDir,
    log,
    reporter,
    observers: [...insight.observers, reporter],
  });
  const jobs = refresh ? startJobs(target, config, log, insight.onJobEvent) : undefined;
  // Whatever the level, since scripts wait for these. No other line holds the page's token.
  const always = log.child({}, { level: 'info' });
  if (address) always.info({ address }, 'page');
  always.info({ host, port, tls: endpoint.tls, limits: config.limits, dataDir, refresh }, 'ready');

  await stopped;
  await history.stop();
  await Promise.all([server.close(), jobs?.stop(), insight.close()]);
  await history.save();
  log.info('stopped');
}

async function listen(options: ServerOptions): Promise<Server> {
  try {
    return await startServer(options);
  } catch (error) {
    if (['EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN'].includes(codeOf(error) ?? '')) {
      throw new Refusal(`${options.host} is not an address of this machine`, 'Set SIFT_LISTEN to one that is.');
    }
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    throw new Refusal(
      `port ${options.port} is in use`,
      'If this database has a `sift serve` running, keep that one. Otherwise choose a port: SIFT_PORT=<port> sift init',
    );
  }
}
