// Everything that the steps of making one leaf's next generation share.
import type { Workspace } from '../../mirror/workspace.js';
import type { Mirror } from '../database/mirrors.js';
import type { SyncSession, SyncTarget } from '../database/session.js';
import type { Table } from '../database/tables.js';
import type { LeafDescription } from './leaf.js';
import type { LeafLayout } from './leaf-layout.js';
import type { Sizes } from './sizes.js';

export interface LeafTask {
  readonly target: SyncTarget;
  /** It is inside the REPEATABLE READ transaction that will publish the generation, or shares its snapshot. */
  readonly session: SyncSession;
  readonly workspace: Workspace;
  readonly mirror: Mirror;
  readonly leaf: Table;
  readonly description: LeafDescription;
  readonly layout: LeafLayout;
  /** The mirror's folder, where new files go. It is relative to the data directory. */
  readonly folder: string;
  readonly sizes: Sizes;
  readonly signal: AbortSignal;
}
