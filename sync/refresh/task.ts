import type { Workspace } from '../../mirror/workspace.js';
import type { Mirror } from '../database/mirrors.js';
import type { Session, SyncTarget } from '../database/session.js';
import type { Table } from '../database/tables.js';
import type { LeafDescription } from './leaf.js';
import type { LeafLayout } from './leaf-layout.js';
import type { Sizes } from './sizes.js';

/** What making one leaf's next generation works with. */
export interface LeafTask {
  readonly target: SyncTarget;
  /** In the REPEATABLE READ transaction that will publish the generation. */
  readonly session: Session;
  readonly workspace: Workspace;
  readonly mirror: Mirror;
  readonly leaf: Table;
  readonly description: LeafDescription;
  readonly layout: LeafLayout;
  /** For new files; relative to the data directory. */
  readonly folder: string;
  readonly sizes: Sizes;
  readonly signal: AbortSignal;
}
