// A mirror's --sort-by and --where, applied to one leaf. Partitions can number their columns differently, so each leaf
// has its own column numbers and its own tree of the condition.
import type { Manifest } from '../../mirror/manifest.js';
import type { SyncSession } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { conditionTree } from '../options/layout.js';
import type { Layout } from '../options/stored.js';
import type { LeafDescription } from './leaf.js';

/** A layout as it applies to one leaf. */
export interface LeafLayout extends Pick<Manifest, 'order' | 'predicate'> {
  /** The predicate as SQL. */
  readonly condition?: string;
}

export async function leafLayout(
  session: SyncSession,
  leaf: Table,
  { columns }: LeafDescription,
  { sortBy = [], where }: Partial<Layout> = {},
): Promise<LeafLayout> {
  const order = sortBy.flatMap((key) => columns.find(({ name }) => name === key.name)?.number ?? []);
  return {
    order: order.length > 0 ? order : undefined,
    predicate: where && (await conditionTree(session, leaf, where.text)),
    condition: where?.text,
  };
}

/** Whether the generation was written with this order and condition. If not, the leaf must be built again. */
export function hasLayout(manifest: Manifest, { order, predicate }: LeafLayout): boolean {
  return manifest.order?.join() === order?.join() && manifest.predicate === predicate;
}

/** The columns to sort by, under their names in a file that has all the described columns. Empty for heap order. */
export function sortKeys({ order = [] }: LeafLayout, { columns }: LeafDescription): readonly string[] {
  return order.map((key) => `c${columns.findIndex(({ number }) => number === key)}`);
}
