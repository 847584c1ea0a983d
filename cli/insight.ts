// What `sift serve` reports, and where.
import type { Logger } from 'pino';
import { type HttpListener, listenHttp, plain, type Router } from '../insight/listener.js';
import { callLogger } from '../insight/log.js';
import type { Observer } from '../protocol/observer.js';
import { Refusal } from '../sync/refusal.js';
import type { SyncTarget } from '../sync/session.js';
import { listMirrors } from '../sync/status.js';
import { portNumber } from './config.js';
import { messageOf, UsageError } from './errors.js';

export interface Insight {
  readonly observers: readonly Observer[];
  onJobEvent(event: { readonly kind: string }): void;
  close(): void;
}

export function portOption(option: string, given: string): number {
  const port = portNumber.safeParse(given);
  if (!port.success) throw new UsageError(`${option} takes a port number, not "${given}"`, 'For example: 9438');
  return port.data;
}

export function listenOn(
  port: number,
  router: Router,
  log: Logger,
  what: string,
  option: string,
): Promise<HttpListener> {
  return listenHttp(port, router, (error) => log.warn(error, 'an HTTP request failed')).catch((error: unknown) => {
    throw new Refusal(`could not serve ${what}: ${messageOf(error)}`, `Choose another ${option}.`);
  });
}

/** Without a port there is only the log. */
export async function startInsight(target: SyncTarget, log: Logger, httpPort: string | undefined): Promise<Insight> {
  if (httpPort === undefined) return { observers: [callLogger(log)], onJobEvent: () => {}, close: () => {} };
  const port = portOption('--http-port', httpPort);

  const { Metrics } = await import('../insight/metrics.js');
  const metrics = new Metrics(target.dataDir, () => listMirrors(target));
  const router: Router = async (path) => (path === '/metrics' ? metrics.page() : plain(404, 'Try /metrics'));
  const { close } = await listenOn(port, router, log, 'metrics', '--http-port');
  return { observers: [callLogger(log), metrics], onJobEvent: ({ kind }) => metrics.countJobEvent(kind), close };
}
