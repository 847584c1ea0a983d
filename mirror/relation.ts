// Opens a table as one query's snapshot sees it: each leaf's generation, less removed rows, plus live rows.
import { Decline } from '../kernels/decline.js';
import { duck } from '../kernels/sql.js';
import { nullOf, unionAll } from '../kernels/storage.js';
import { at, type Rows } from '../kernels/value.js';
import type { LeafState, RelationState } from '../protocol/calls.js';
import type { ReasonCode } from '../protocol/reasons.js';
import type { PgType } from '../protocol/type.js';
import { type CacheSpec, parsedBytes } from './caches.js';
import { loadCsv } from './csv.js';
import { keptRows, type NamedColumn, type OpenLeaf, openLeaf } from './leaf.js';
import { type Manifest, parseManifest, rowCount, total } from './manifest.js';
import { Removal } from './removal.js';
import { spoolCsv, storedRows, type Workspace } from './workspace.js';

export interface LiveRows extends Rows {
  /** There are no more than this many. */
  readonly most: number;
  /** As the shim sent them. */
  readonly csv?: readonly Uint8Array[];
}

/** All values are in the order of `columns`. */
export interface OpenRelation {
  readonly columns: readonly NamedColumn[];
  readonly leaves: readonly OpenLeaf[];
  /** Its table also has the column `address`. */
  readonly live: LiveRows | undefined;
  /** The whole table. */
  readonly rows: Rows;
  /** If it has just one leaf: that table. */
  readonly leafOid?: number;
  /** If it has several leaves: opens each as a relation, with its own live rows. */
  readonly apart?: () => Promise<readonly OpenRelation[]>;
}

type Observed = NonNullable<LeafState['mirror']>;

const NEWLINE = 10;
/** By their JSON, which every run sends for each leaf. */
const MANIFESTS: CacheSpec<Manifest> = { name: 'manifests', pool: 'metadata', bytesOf: parsedBytes };

function stale(code: ReasonCode, state: RelationState, problem: string): Decline {
  return new Decline(code, `the mirror of ${state.name} ${problem}; the next refresh mends it`);
}

function validManifest({ caches }: Workspace, state: RelationState, observed: Observed): Manifest {
  const manifest = caches.getOrSet(MANIFESTS, observed.manifest, () => parseManifest(observed.manifest));
  if (!manifest) throw stale('mirror-format', state, 'was written by another version of sift');
  if (manifest.facts !== observed.facts) {
    throw stale('mirror-stale', state, 'predates a TRUNCATE, a rewrite or a change to its triggers');
  }
  return manifest;
}

/** A column is known by its facts, so it needs no refresh after a rename. */
function openObserved(
  workspace: Workspace,
  state: RelationState,
  observed: Observed,
  removal: Removal | undefined,
): Promise<OpenLeaf> {
  const manifest = validManifest(workspace, state, observed);
  const indexes = state.columns.map(({ name }, position) => {
    const index = manifest.columns.findIndex(({ facts }) => facts === observed.columnFacts[position]);
    if (index < 0) throw stale('mirror-column', state, `predates a change to its column "${name}"`);
    return index;
  });
  // Sidecars know columns by name.
  const isRenamed = state.columns.some(({ name }, position) => manifest.columns[at(indexes, position)]?.name !== name);
  const usable = isRenamed ? { ...manifest, sidecars: undefined } : manifest;
  return openLeaf(workspace, usable, state.columns, removal, indexes);
}

export function noRows(types: readonly PgType[]): Rows {
  return { from: duck`(SELECT 1 WHERE false)`, values: types.map((type) => nullOf(type)) };
}

function countLines(csv: Uint8Array): number {
  let lines = 0;
  for (let end = csv.indexOf(NEWLINE); end >= 0; end = csv.indexOf(NEWLINE, end + 1)) lines++;
  return lines;
}

function liveRows(workspace: Workspace, pieces: readonly Uint8Array[], types: readonly PgType[]): Promise<LiveRows> {
  return workspace.cachedTable([JSON.stringify(types), ...pieces], async (create, table) => {
    const source = { ...spoolCsv(workspace, pieces, types.length + 1), fromHeap: true, types };
    return {
      ...storedRows(table, types, await loadCsv(workspace.connection, create, source)),
      most: total(pieces.map(countLines)),
    };
  });
}

/** At least 1, and about as many as the relation has. */
export function rowsIn({ leaves, live }: Pick<OpenRelation, 'leaves' | 'live'>): number {
  return Math.max(total(leaves.map(({ manifest }) => rowCount(manifest))) + (live?.most ?? 0), 1);
}

/** The tables that together hold the relation's rows. */
export function armsIn({ leaves, live }: Pick<OpenRelation, 'leaves' | 'live'>): readonly Rows[] {
  return [...leaves.flatMap(({ parts }) => parts.map(keptRows)), ...(live ? [live] : [])];
}

export function relationOf(
  columns: OpenRelation['columns'],
  leaves: readonly OpenLeaf[],
  live?: LiveRows,
): OpenRelation {
  const arms = armsIn({ leaves, live });
  return { columns, leaves, live, rows: arms.length > 0 ? unionAll(arms) : noRows(columns.map(({ type }) => type)) };
}

/** Throws a `Decline` if a mirror cannot serve. */
export async function openRelation(
  workspace: Workspace,
  state: RelationState,
  attachments: readonly Uint8Array[],
): Promise<OpenRelation> {
  const leaves: OpenLeaf[] = [];
  const pieces: Uint8Array[] = [];
  for (const { mirror, removed, rows } of state.leaves) {
    if (mirror) {
      const removal = removed === undefined ? undefined : new Removal(workspace, at(attachments, removed));
      leaves.push(await openObserved(workspace, state, mirror, removal));
    }
    if (rows !== undefined) pieces.push(at(attachments, rows));
  }
  const types = state.columns.map(({ type }) => type);
  const live = pieces.length > 0 ? { ...(await liveRows(workspace, pieces, types)), csv: pieces } : undefined;
  const apart = async (): Promise<readonly OpenRelation[]> => {
    const each: OpenRelation[] = [];
    for (const leaf of state.leaves)
      each.push(await openRelation(workspace, { ...state, leaves: [leaf] }, attachments));
    return each;
  };
  const relation = relationOf(state.columns, leaves, live);
  return state.leaves.length > 1 ? { ...relation, apart } : { ...relation, leafOid: state.leaves[0]?.oid };
}
