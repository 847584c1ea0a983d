// What `sift serve` reports, and where.
import type { Logger } from 'pino';
import { listenHttp } from '../insight/listener.js';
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

/** Without a port there is only the log. */
export async function startInsight(target: SyncTarget, log: Logger, httpPort: string | undefined): Promise<Insight> {
  if (httpPort === undefined) return { observers: [callLogger(log)], onJobEvent: () => {}, close: () => {} };
  const port = portNumber.safeParse(httpPort);
  if (!port.success) throw new UsageError(`--http-port takes a port number, not "${httpPort}"`, 'For example: 9438');

  const { Metrics } = await import('../insight/metrics.js');
  const metrics = new Metrics(target.dataDir, () => listMirrors(target));
  const routes = new Map([['/metrics', metrics.page.bind(metrics)]]);
  const { close } = await listenHttp(port.data, routes, (error) => log.warn(error, 'an HTTP request failed')).catch(
    (error: unknown) => {
      throw new Refusal(`could not serve metrics: ${messageOf(error)}`, 'Choose another --http-port.');
    },
  );
  return { observers: [callLogger(log), metrics], onJobEvent: ({ kind }) => metrics.countJobEvent(kind), close };
}
