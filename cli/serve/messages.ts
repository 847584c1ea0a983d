// What `sift serve` and its query process tell each other. Queries never pass this way.
import type { QuarantineExpiries } from '../../server/crashes/quarantine.js';
import type { SyncTarget } from '../../sync/database/session.js';
import type { Config } from '../config.js';
import type { PageConfig } from './history.js';
import type { ListenConfig } from './transport.js';

/**
 * The descriptor of the file in which the query process notes the shapes that it is running, so that the supervisor can
 * tell which ones a crash hit.
 */
export const RUNNING_FILE = 4;

/** All that the query process needs, so that it can start again without reaching the database. */
export interface QueryProcessConfig extends Pick<Config, 'limits' | 'minFreeBytes' | 'logLevel'> {
  readonly target: SyncTarget;
  readonly listener: ListenConfig;
  readonly page: PageConfig;
  readonly httpPort: number | undefined;
}

/** What one query process starts with: the configuration, and what the deaths of earlier ones have left. */
export interface QueryProcessStart extends QueryProcessConfig {
  readonly holds: QuarantineExpiries;
  readonly restarts: number;
}

export type ToQueryProcess =
  | { readonly kind: 'start'; readonly startup: QueryProcessStart }
  /** The supervisor has accepted a connection to the web page, and sends its socket with this message. */
  | { readonly kind: 'visit' }
  | { readonly kind: 'job'; readonly event: string };

export type FromQueryProcess =
  | { readonly kind: 'listening' }
  /** The process has exceeded SIFT_MEMORY_CEILING, has closed its ports, and is about to kill itself. */
  | { readonly kind: 'ending' }
  | { readonly kind: 'failed'; readonly message: string; readonly advice: string | undefined };
