// Lends a refresh's session, workspace and folder to the sidecar kinds, which may not import sync/.
import { duck, EMPTY } from '../../kernels/sql.js';
import { openLeaf } from '../../mirror/leaf.js';
import { type Manifest, partsIn, total } from '../../mirror/manifest.js';
import { type OpenRelation, relationOf } from '../../mirror/relation.js';
import type { BuildContext, PreviousGeneration } from '../../sidecars/build.js';
import { contentsOf } from '../../sidecars/contents.js';
import type { MirrorOptions } from '../options/stored.js';
import { isIntact, rowGroupsOf, SMALL_BLOCKS, writeDatabase } from '../refresh/file.js';
import type { Changes } from '../refresh/fold.js';
import { rowGroupSizeOf } from '../refresh/leaf-layout.js';
import type { LeafTask } from '../refresh/task.js';

/** Unless the user has set a budget, even a small leaf has this much room for each kind. */
const SMALLEST_BUDGET: number = 2 * 2 ** 20;

/** The generation that a refresh starts from, and the changes that it folds into it. */
export interface FoldInputs {
  readonly manifest: Manifest;
  readonly changes: Changes;
}

async function previousOf(
  { workspace, description }: LeafTask,
  { manifest, changes }: FoldInputs,
): Promise<PreviousGeneration> {
  const openWithChanges = async (names: readonly string[]): Promise<OpenRelation> => {
    const isRead = description.columns.map(({ name }) => names.includes(name));
    const columns = description.columns.filter((_, position) => isRead[position]);
    const live = changes.live && {
      ...changes.live,
      values: changes.live.values.filter((_, position) => isRead[position]),
    };
    return relationOf(columns, [await openLeaf(workspace, manifest, columns, changes.removal)], live);
  };
  return { manifest, contents: await contentsOf(workspace, manifest), openWithChanges };
}

/** `manifest` is that of the new generation, whose sidecar file is attached for writing as `catalog`. */
export async function buildContextFor(
  task: LeafTask,
  manifest: Manifest,
  catalog: string,
  fold: FoldInputs | undefined,
): Promise<BuildContext<MirrorOptions>> {
  const { workspace, session, signal, description, folder, target } = task;
  const { options } = task.mirror;
  return {
    workspace,
    session,
    signal,
    options,
    thresholds: task.sizes.sidecarThresholds,
    manifest,
    relation: relationOf(description.columns, [await openLeaf(workspace, manifest, description.columns)]),
    isWholeTable: task.leaf.oid === task.mirror.oid,
    rowGroupSize: rowGroupSizeOf(manifest, description.pages),
    previous: fold && (await previousOf(task, fold)),
    catalog,
    budgetBytes(share) {
      const bytes = total(partsIn(manifest).map((part) => part.bytes));
      const percent = options.sidecarBudget;
      return percent === undefined ? Math.max(bytes * share, SMALLEST_BUDGET) : (bytes * percent) / 100;
    },
    writeFile(fill, { rowGroupSize, isSmall } = {}) {
      const layout = duck`${rowGroupsOf(rowGroupSize)}${isSmall ? SMALL_BLOCKS : EMPTY}`;
      return writeDatabase(workspace, folder, (written) => fill(written).then(() => ({})), layout);
    },
    reusableFile: (name) =>
      fold?.manifest.sidecars?.others.find((each) => each.file === name && isIntact(target.dataDir, each)),
  };
}
