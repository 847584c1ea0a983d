// Opens a table as one query's snapshot sees it: each leaf's generation, less removed rows, plus live rows.
import { Decline } from '../kernels/decline.js';
import { duck, type Sql } from '../kernels/sql.js';
import { nullOf, unionAll } from '../kernels/storage.js';
import { at, type Rows } from '../kernels/value.js';
import type { LeafState, RelationState } from '../protocol/calls.js';
import type { ReasonCode } from '../protocol/reasons.js';
import type { PgType } from '../protocol/type.js';
import { type CacheSpec, parsedBytes } from './caches.js';
import { parseIntegers } from './csv.js';
import { keptRows, type NamedColumn, type OpenLeaf, openLeaf } from './leaf.js';
import { type CallData, type LiveRows, openLiveRows } from './live-rows.js';
import { type Manifest, parseManifest, rowCount, total } from './manifest.js';
import { Removal } from './removal.js';
import type { Workspace } from './workspace.js';

/** A table that is ready for DuckDB to read. Every list of values in it is in the order of `columns`. */
export interface OpenRelation {
  readonly columns: readonly NamedColumn[];
  readonly leaves: readonly OpenLeaf[];
  /** Undefined if there are no live rows. Their table also has the column `address`. */
  readonly live: LiveRows | undefined;
  /** All the rows that the snapshot sees, as one union of the files and the live rows. */
  readonly rows: Rows;
  /** The oid of the only leaf. Absent if there are several. */
  readonly leafOid?: number;
  /** Opens each leaf as a relation of its own, with its own live rows. Present only if there are several. */
  readonly openEachLeaf?: () => Promise<readonly OpenRelation[]>;
}

/** A leaf's manifest, and the catalog facts that the shim observed for this run, which must match the manifest's. */
type ObservedMirror = NonNullable<LeafState['mirror']>;

/** Parsed manifests, by their JSON text, which every run sends again for each leaf. */
const MANIFESTS: CacheSpec<Manifest> = { name: 'manifests', pool: 'metadata', bytesOf: parsedBytes };

function stale(code: ReasonCode, state: RelationState, problem: string): Decline {
  return new Decline(code, `the mirror of ${state.name} ${problem}; the next refresh mends it`);
}

function validManifest({ caches }: Workspace, state: RelationState, observed: ObservedMirror): Manifest {
  const manifest = caches.getOrSet(MANIFESTS, observed.manifest, () => parseManifest(observed.manifest));
  if (!manifest) throw stale('mirror-format', state, 'was written by another version of sift');
  if (manifest.facts !== observed.facts) {
    throw stale('mirror-stale', state, 'predates a TRUNCATE, a REFRESH, a rewrite or a change to its triggers');
  }
  return manifest;
}

/**
 * Opens a leaf's generation, or throws Decline if it is stale. Columns are matched by their catalog facts and not by
 * name, so a renamed column needs no refresh.
 */
function openMirroredLeaf(
  workspace: Workspace,
  state: RelationState,
  observed: ObservedMirror,
  removal: Removal | undefined,
): Promise<OpenLeaf> {
  const manifest = validManifest(workspace, state, observed);
  const indexes = state.columns.map(({ name }, position) => {
    const index = manifest.columns.findIndex(({ facts }) => facts === observed.columnFacts[position]);
    if (index < 0) throw stale('mirror-column', state, `predates a change to its column "${name}"`);
    return index;
  });
  // Sidecars refer to columns by name, so after a rename they go unused until the next refresh.
  const isRenamed = state.columns.some(({ name }, position) => manifest.columns[at(indexes, position)]?.name !== name);
  const usable = isRenamed ? { ...manifest, sidecars: undefined } : manifest;
  return openLeaf(workspace, usable, state.columns, removal, indexes);
}

/** Returns an empty table with columns of these types. */
export function noRows(types: readonly PgType[]): Rows {
  return { from: duck`(SELECT 1 WHERE false)`, values: types.map((type) => nullOf(type)) };
}

/** Estimates how many rows the relation has. It is at least 1, so that a product of such estimates is never 0. */
export function rowsIn({ leaves, live }: Pick<OpenRelation, 'leaves' | 'live'>): number {
  return Math.max(total(leaves.map(({ manifest }) => rowCount(manifest))) + (live?.most ?? 0), 1);
}

/** The tables whose union is the relation: each file less its removed rows, and then the live rows. */
export function rowSourcesIn({ leaves, live }: Pick<OpenRelation, 'leaves' | 'live'>): readonly Rows[] {
  return [...leaves.flatMap(({ parts }) => parts.map(keptRows)), ...(live ? [live] : [])];
}

/** Combines leaves that are open already, and their live rows, into one relation. */
export function relationOf(
  columns: OpenRelation['columns'],
  leaves: readonly OpenLeaf[],
  live?: LiveRows,
): OpenRelation {
  const whole = [...leaves.flatMap(({ parts }) => parts.map(({ stored }) => stored)), ...(live ? [live] : [])];
  if (whole.length === 0) return { columns, leaves, live, rows: noRows(columns.map(({ type }) => type)) };
  let from: Sql | undefined;
  const rows = {
    values: unionAll(whole).values,
    // This lists each removed address, and a query that a sidecar answers never asks for it.
    get from(): Sql {
      from ??= unionAll(rowSourcesIn({ leaves, live })).from;
      return from;
    },
  };
  return { columns, leaves, live, rows };
}

/**
 * Attaches a table's files and loads its live rows. `state` comes from fdw-shim/mirror/relation.c, and gives the
 * removed addresses and the live rows as positions among the attachments. Throws Decline if a mirror cannot be used.
 */
export async function openRelation(workspace: Workspace, state: RelationState, data: CallData): Promise<OpenRelation> {
  const leaves: OpenLeaf[] = [];
  for (const { mirror, removed } of state.leaves) {
    const removal =
      removed === undefined ? undefined : new Removal(workspace, parseIntegers(at(data.attachments, removed)));
    if (mirror) leaves.push(await openMirroredLeaf(workspace, state, mirror, removal));
  }
  const live = await openLiveRows(workspace, state, leaves, data);
  const openEachLeaf = async (): Promise<readonly OpenRelation[]> => {
    const each: OpenRelation[] = [];
    for (const leaf of state.leaves) each.push(await openRelation(workspace, { ...state, leaves: [leaf] }, data));
    return each;
  };
  const relation = relationOf(state.columns, leaves, live);
  return state.leaves.length > 1 ? { ...relation, openEachLeaf } : { ...relation, leafOid: state.leaves[0]?.oid };
}
