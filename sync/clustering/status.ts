// The orders that sift has chosen for a mirror's leaves, for `sift status`.
import type { Manifest } from '../../mirror/manifest.js';

export interface ClusteringStatus {
  readonly columns: readonly string[];
  /** Whether the rows are sorted only within slices of the heap. */
  readonly isSliced: boolean;
  /** How many leaves have this order. */
  readonly leaves: number;
}

export function clusteringsIn(manifests: readonly Manifest[]): readonly ClusteringStatus[] {
  const found = new Map<string, ClusteringStatus>();
  for (const { order = [], clustering, columns: held } of manifests) {
    const columns = order.flatMap((key) => held.find(({ number }) => number === key)?.name ?? []);
    if (!clustering || columns.length === 0) continue;
    const isSliced = clustering.slicePages !== undefined;
    const key = JSON.stringify([columns, isSliced]);
    found.set(key, { columns, isSliced, leaves: (found.get(key)?.leaves ?? 0) + 1 });
  }
  return [...found.values()];
}
