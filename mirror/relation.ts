// Opens a table as one query's snapshot sees it: each leaf's generation, less removed rows, plus live rows.
import { Decline } from '../kernels/decline.js';
import { nullOf, unionAll } from '../kernels/storage.js';
import { at, type Rows } from '../kernels/value.js';
import type { LeafState, RelationState } from '../protocol/calls.js';
import type { PgType } from '../protocol/type.js';
import { storedColumn } from './csv.js';
import { type Manifest, parseManifest, partsIn } from './manifest.js';
import { type AddressTest, Removal, without } from './removal.js';
import { ingestPieces, type Workspace } from './workspace.js';

type Observed = NonNullable<LeafState['mirror']>;

const MAX_CACHED_MANIFESTS = 4096;
const manifests = new Map<string, Manifest>();

function stale(code: string, state: RelationState, problem: string): Decline {
  return new Decline(code, `the mirror of ${state.name} ${problem}; the next refresh rebuilds it`);
}

function validManifest(state: RelationState, observed: Observed): Manifest {
  let manifest = manifests.get(observed.manifest);
  if (!manifest) {
    manifest = parseManifest(observed.manifest);
    if (!manifest) throw stale('mirror-format', state, 'was written by another version of sift');
    if (manifests.size >= MAX_CACHED_MANIFESTS) manifests.clear();
    manifests.set(observed.manifest, manifest);
  }
  if (manifest.facts !== observed.facts) {
    throw stale('mirror-stale', state, 'predates a TRUNCATE, a rewrite or a change to its triggers');
  }
  return manifest;
}

/** Where the generation holds each column asked for. */
function columnPositions(state: RelationState, observed: Observed, manifest: Manifest): readonly number[] {
  return state.columns.map(({ name }, index) => {
    const position = manifest.columns.findIndex((column) => column.name === name);
    if (position < 0 || at(manifest.columns, position).facts !== observed.columnFacts[index]) {
      throw stale('mirror-column', state, `predates a change to its column "${name}"`);
    }
    return position;
  });
}

async function openGeneration(
  workspace: Workspace,
  state: RelationState,
  observed: Observed,
  removal: Removal | undefined,
): Promise<Rows[]> {
  const manifest = validManifest(state, observed);
  const positions = columnPositions(state, observed, manifest);
  const { delta } = manifest;
  const arms: Rows[] = [];
  for (const [index, part] of partsIn(manifest).entries()) {
    const lost = delta?.lost[index] ?? 0;
    if (lost === part.rows) continue;
    const tests: AddressTest[] = removal ? [...(await removal.tests(part))] : [];
    if (delta && lost > 0) tests.push({ key: 'address', table: `${await workspace.attach(delta.file)}.removed` });
    arms.push({
      from: without(`${await workspace.attach(part.file)}.rows`, tests),
      values: positions.map((position, column) =>
        storedColumn(at(state.columns, column).type, at(part.encodings, position), position),
      ),
    });
  }
  return arms;
}

export function noRows(types: readonly PgType[]): Rows {
  return { from: '(SELECT 1 WHERE false)', values: types.map((type) => nullOf(type)) };
}

/** The values are in the order of `state.columns`. Throws a `Decline` if a mirror cannot serve. */
export async function openRelation(
  workspace: Workspace,
  state: RelationState,
  attachments: readonly Uint8Array[],
): Promise<Rows> {
  const types = state.columns.map(({ type }) => type);
  const arms: Rows[] = [];
  const live: Uint8Array[] = [];
  for (const { mirror, removed, rows } of state.leaves) {
    if (mirror) {
      const removal = removed === undefined ? undefined : new Removal(workspace, at(attachments, removed));
      arms.push(...(await openGeneration(workspace, state, mirror, removal)));
    }
    if (rows !== undefined) live.push(at(attachments, rows));
  }
  if (live.length > 0) arms.push(await ingestPieces(workspace, live, types, true));
  return arms.length > 0 ? unionAll(arms) : noRows(types);
}
