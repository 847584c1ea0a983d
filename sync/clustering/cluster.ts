// Keeps a leaf's base files in the order that suits the filters of its queries, unless the user has declared one.
//
// It sorts each base file into a new one with the same rows and addresses. So nothing is copied from PostgreSQL, and the
// deltas, the change log and the rollups stay valid.
import { join } from 'node:path';
import { duck, tableIn } from '../../kernels/sql.js';
import { type Manifest, type Part, total } from '../../mirror/manifest.js';
import { sourceIn } from '../../mirror/part.js';
import { editionOfNotes, type Pattern, readNotes } from '../../sidecars/filters.js';
import { FEWEST_CLUSTERED_ROWS } from '../../sidecars/workload.js';
import type { MirrorOptions } from '../options/stored.js';
import { writePart } from '../refresh/file.js';
import { orderClauseBy, type RowOrder, sortedRowGroupSize } from '../refresh/leaf-layout.js';
import type { LeafTask } from '../refresh/task.js';
import { checkLeaf } from '../refresh/validity.js';
import { chooseOrder } from './model.js';
import { sampleRows, scansOf } from './sample.js';

/** A leaf keeps an order for at least this long, whatever the queries do. */
const LEAST_TENURE_MS: number = 6 * 3600_000;
/** Sorting takes about 15 ms for a megabyte. The scans seen so far must have been able to save a fiftieth of that. */
const LEAST_SAVED_MS_PER_BYTE: number = 15 / 1e6 / 50;
/** How many of the most filtered columns are tried as keys, and how many are looked at to see what scans skip already. */
const MOST_COLUMNS = { keys: 3, sampled: 8 } as const;

const HEAP_ORDER: RowOrder = { order: undefined, clustering: undefined };

/** Each file is sorted by itself, so the largest stands for all. Undefined if the leaf is not to be clustered. */
function partToWeigh({ base, order, clustering }: Manifest, options: MirrorOptions): Part | undefined {
  if ((order && !clustering) || options.sidecarBudget === 0) return undefined;
  const [largest] = base.toSorted((a, b) => b.rows - a.rows);
  return largest && largest.rows >= FEWEST_CLUSTERED_ROWS ? largest : undefined;
}

/** Whether the generation's order has been weighed for the present edition of the notes, or need not be. */
export function isOrderWeighed(dataDir: string, folder: string, manifest: Manifest, options: MirrorOptions): boolean {
  const edition = partToWeigh(manifest, options) && editionOfNotes(join(dataDir, folder));
  return edition === undefined || edition === manifest.weighed;
}

/** The numbers of the filtered columns, from the one whose scans take the most time down. */
function filteredColumns({ description }: LeafTask, patterns: readonly Pattern[]): readonly number[] {
  const msOf = (name: string): number =>
    total(
      patterns.filter(({ samples }) => samples[0]?.filters.some(({ column }) => column === name)).map(({ ms }) => ms),
    );
  const timed = description.columns.map(({ name, number }) => ({ number, ms: msOf(name) })).filter(({ ms }) => ms > 0);
  return timed.sort((a, b) => b.ms - a.ms).map(({ number }) => number);
}

/** `present` is the order under which the noted scans ran. It stays unless another is clearly better. */
async function weigh(task: LeafTask, manifest: Manifest, part: Part, present: RowOrder): Promise<RowOrder> {
  const keys = present.order ?? [];
  const isIntact = keys.every((key) => manifest.columns.some(({ number }) => number === key));
  if (isIntact && Date.now() < (present.clustering?.since ?? 0) + LEAST_TENURE_MS) return present;
  const patterns = readNotes(join(task.target.dataDir, task.folder))?.patterns ?? [];
  const filtered = filteredColumns(task, patterns);
  const numbers = [...filtered.slice(0, MOST_COLUMNS.sampled), ...keys];
  if (patterns.length === 0 || !manifest.columns.some(({ number }) => numbers.includes(number))) return present;

  const sample = await sampleRows(task, part, numbers, patterns);
  const choice = chooseOrder(
    sample,
    scansOf(sample, manifest, patterns),
    { keys, slicePages: present.clustering?.slicePages },
    filtered.slice(0, MOST_COLUMNS.keys),
    sortedRowGroupSize(task.description.pages),
  );
  if (!choice || choice.savedMs < LEAST_SAVED_MS_PER_BYTE * total(manifest.base.map(({ bytes }) => bytes)))
    return present;
  const { keys: order, slicePages } = choice.order;
  return order.length > 0 ? { order: [...order], clustering: { slicePages, since: Date.now() } } : HEAP_ORDER;
}

async function sortedPart(task: LeafTask, { columns }: Manifest, part: Part, order: RowOrder): Promise<Part> {
  const { workspace } = task;
  const clause = orderClauseBy(order, (key) => {
    const index = columns.findIndex(({ number }) => number === key);
    const source = index < 0 ? undefined : sourceIn(part, index);
    return source && 'position' in source ? source.position : undefined;
  });
  const rows = await workspace.tableOf(part.file, 'rows');
  const fill = async (catalog: string): Promise<Part['encodings']> => {
    await workspace.run(
      duck`CREATE TABLE ${tableIn(catalog, 'rows')} AS FROM ${rows} ${clause.isEmpty ? 'ORDER BY address' : clause}`,
    );
    return part.encodings;
  };
  return { ...part, ...(await writePart(workspace, task.folder, task.description.pages, fill, order)) };
}

function isSameOrder(a: RowOrder, b: RowOrder): boolean {
  return a.order?.join() === b.order?.join() && a.clustering?.slicePages === b.clustering?.slicePages;
}

/** The order that sift chose for the leaf's published generation. A build, which copies in heap order, has lost it. */
async function publishedOrder({ session, target, leaf, description }: LeafTask): Promise<RowOrder> {
  const { manifest } = await checkLeaf(session, target.dataDir, leaf, description);
  const held = manifest?.order?.every((key) => description.columns.some(({ number }) => number === key));
  return manifest?.clustering && held ? { order: manifest.order, clustering: manifest.clustering } : HEAP_ORDER;
}

/** The new generation, with its base sorted anew if that pays. */
export async function clustered(task: LeafTask, manifest: Manifest): Promise<Manifest> {
  const part = partToWeigh(manifest, task.mirror.options);
  const weighed = part && editionOfNotes(join(task.target.dataDir, task.folder));
  if (!part || weighed === undefined || weighed === manifest.weighed) return manifest;
  const present = manifest.weighed === undefined ? await publishedOrder(task) : manifest;
  try {
    const { order, clustering } = await weigh(task, manifest, part, present);
    if (isSameOrder({ order, clustering }, manifest)) return { ...manifest, weighed };
    const base: Part[] = [];
    for (const each of manifest.base) base.push(await sortedPart(task, manifest, each, { order, clustering }));
    return { ...manifest, base, order, clustering, weighed };
  } catch {
    // The order only saves time. Without the memory or the disk to sort, the leaf stays as it is until the next edition.
    task.signal.throwIfAborted();
    return { ...manifest, weighed };
  }
}
