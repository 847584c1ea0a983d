// What `sift serve` and its query process tell each other. Queries never pass this way.
import type { Holds } from '../../server/crashes/quarantine.js';
import type { SyncTarget } from '../../sync/database/session.js';
import type { Config } from '../config.js';
import type { PageFacts } from './history.js';
import type { Listener } from './transport.js';

/** The descriptor under which the query process has the file of its running shapes. */
export const RUNNING_FILE = 4;

/** All that the query process needs, so that it can start again without reaching the database. */
export interface Plan extends Pick<Config, 'limits' | 'minFreeBytes' | 'logLevel'> {
  readonly target: SyncTarget;
  readonly listener: Listener;
  readonly page: PageFacts;
  readonly httpPort: number | undefined;
}

export interface Orders extends Plan {
  readonly holds: Holds;
  readonly restarts: number;
}

export type ToQueryProcess =
  | { readonly kind: 'start'; readonly orders: Orders }
  /** Comes with the socket of a browser. */
  | { readonly kind: 'visit' }
  | { readonly kind: 'job'; readonly event: string };

export type FromQueryProcess =
  | { readonly kind: 'listening' }
  /** It has outgrown its ceiling, has closed its ports, and now kills itself. */
  | { readonly kind: 'ending' }
  | { readonly kind: 'failed'; readonly message: string; readonly advice: string | undefined };
