// Makes a generation's sidecars: the declared ones, then those that queries have wished for as far as the budget goes.
import { join } from 'node:path';
import { bound, duck, EMPTY, quote, type Sql, sqlName, tableIn } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { isConversionError } from '../../mirror/csv.js';
import { openLeaf } from '../../mirror/leaf.js';
import {
  type FileRef,
  type Manifest,
  partsIn,
  rowCount,
  type Sidecars,
  sidecarFiles,
  total,
} from '../../mirror/manifest.js';
import { type OpenRelation, relationOf } from '../../mirror/relation.js';
import {
  type Built,
  CONTENTS_TABLE,
  type Contents,
  contentsOf,
  type Label,
  type Refused,
} from '../../sidecars/contents.js';
import { BadDeclaration, type Declaration, describeDeclaration } from '../../sidecars/declaration.js';
import { partPaths } from '../../sidecars/paths/build.js';
import { conformed, digestName, keysOf, kindOf, type Recipe } from '../../sidecars/recipe.js';
import { foldedRollup, freshRollup } from '../../sidecars/rollup/build.js';
import { totalsRecipe } from '../../sidecars/rollup/totals.js';
import { currentWishes, type Wish } from '../../sidecars/wishes.js';
import { FEWEST_ROWS } from '../../sidecars/workload.js';
import { DeclarationBinder, declarationsOf } from '../options/declarations.js';
import type { MirrorOptions } from '../options/stored.js';
import { isIntact, numbersOf, SMALL_BLOCKS, writeDatabase } from '../refresh/file.js';
import type { Changes } from '../refresh/fold.js';
import type { LeafTask } from '../refresh/task.js';
import { type Earlier, keptFile } from './earlier.js';
import { makeSearchSidecars } from './search.js';

/** Shares of the leaf's own files that each kind may take. */
const BUDGETS: Readonly<Record<'rollup' | 'paths', number>> = { rollup: 0.1, paths: 0.5 };
const SMALLEST_BUDGET: number = 2 * 2 ** 20;
/** A smaller leaf is not worth one more file in each generation, unless something asks for a sidecar. */
const TOTALS_FROM_ROWS = 10_000;
/** With fewer rows to a group, a rollup is hardly faster than the table. */
const FEWEST_ROWS_PER_GROUP = 6;
/** A smaller rollup is not worth a checkpoint to weigh it. */
const WEIGHED_FROM_GROUPS = 2048;

/** The generation that is being folded. */
export interface Previous {
  readonly manifest: Manifest;
  readonly changes: Changes;
}

function digestOf(wishes: readonly Wish[], options: MirrorOptions): string {
  const ids = wishes.map(({ recipe }) => recipe.id).sort();
  const { sidecarBudget, search, stemmer } = options;
  return digestName(JSON.stringify([ids, declarationsOf(options), sidecarBudget, search, stemmer]));
}

function getsTotals(manifest: Manifest, { sidecarBudget }: MirrorOptions): boolean {
  return rowCount(manifest) >= TOTALS_FROM_ROWS && sidecarBudget !== 0;
}

/** Undefined if the generation gets no sidecar of any origin. */
function wishesFor(
  dataDir: string,
  folder: string,
  manifest: Manifest,
  options: MirrorOptions,
): readonly Wish[] | undefined {
  const rows = rowCount(manifest);
  const wishes = rows >= FEWEST_ROWS && options.sidecarBudget !== 0 ? currentWishes(join(dataDir, folder)) : [];
  const declares = rows > 0 && (declarationsOf(options).length > 0 || options.search !== undefined);
  return wishes.length > 0 || declares || getsTotals(manifest, options) ? wishes : undefined;
}

export function hasWantedSidecars(
  dataDir: string,
  folder: string,
  manifest: Manifest,
  options: MirrorOptions,
): boolean {
  const wishes = wishesFor(dataDir, folder, manifest, options);
  if (!wishes) return manifest.sidecars === undefined;
  const intact = sidecarFiles(manifest).every((file) => isIntact(dataDir, file));
  return intact && manifest.sidecars?.wanted === digestOf(wishes, options);
}

interface Inheritance extends Earlier {
  /** The old generation with its changes: the same rows as the new, in the columns that its rollups read. */
  readonly relation: OpenRelation;
}

/** Thrown for a sidecar that would not pay. */
class TooLarge extends Error {
  constructor(readonly why: 'groups' | 'budget') {
    super(why);
  }
}

type Made = Pick<Built, 'rows' | 'folded' | 'files'>;

class Builder {
  readonly built: Built[] = [];
  readonly refused: Refused[] = [];
  readonly files: FileRef[] = [];

  constructor(
    private readonly task: LeafTask,
    private readonly manifest: Manifest,
    private readonly relation: OpenRelation,
    private readonly old: Inheritance | undefined,
    private readonly catalog: string,
  ) {}

  /** A migration may have broken a declaration since it was checked. */
  async declare(declarations: readonly Declaration[]): Promise<void> {
    if (declarations.length === 0) return;
    const { session, mirror, leaf } = this.task;
    const binder = await DeclarationBinder.open(session, mirror, leaf, this.relation);
    for (const declaration of declarations) {
      const label = { origin: describeDeclaration(declaration), declared: true, declaration };
      try {
        await this.grant({ recipe: await binder.recipe(declaration), unless: [] }, label);
      } catch (error) {
        if (!(error instanceof BadDeclaration)) throw error;
        this.refused.push({ ...label, id: '', kind: declaration.option, why: 'invalid', detail: error.message });
      }
    }
  }

  /** No trouble with a sidecar fails the refresh. */
  async grant({ recipe, unless }: Wish, label: Label): Promise<void> {
    const { columns, rows } = this.relation;
    const { id, kind } = recipe;
    if (this.built.some((each) => [id, ...unless].includes(each.recipe.id)) || !conformed(recipe, columns, rows))
      return;
    if (this.refused.some((each) => each.id === id)) return;
    const refuse = (why: Refused['why']): void => void this.refused.push({ ...label, id, kind: kindOf(recipe), why });
    const refusal = this.old?.contents.refused.find((each) => each.id === id && this.stillHolds(each, label));
    if (refusal) return refuse(refusal.why);
    const before = this.old?.contents.built.find((each) => each.recipe.id === id);
    try {
      const made = await (kind === 'rollup' ? this.rollup(recipe, before, label) : this.paths(recipe, before, label));
      this.built.push({ ...label, recipe, ...made });
    } catch (error) {
      this.task.signal.throwIfAborted();
      await this.task.workspace.run(duck`DROP TABLE IF EXISTS ${tableIn(this.catalog, id)}`);
      refuse(error instanceof TooLarge ? error.why : isConversionError(error) ? 'raised' : 'failed');
    }
  }

  /** Each attempt reads the whole leaf, so one that is bound to end the same way waits for a rebuild. */
  private stillHolds({ why }: Refused, { declared }: Label): boolean {
    const sameBudget = this.old?.contents.budget === this.task.mirror.options.sidecarBudget;
    return why === 'raised' || (!declared && (why === 'groups' || (why === 'budget' && sameBudget)));
  }

  private budget(kind: keyof typeof BUDGETS): number {
    const bytes = total(partsIn(this.manifest).map((part) => part.bytes));
    const { sidecarBudget } = this.task.mirror.options;
    return sidecarBudget === undefined
      ? Math.max(bytes * BUDGETS[kind], SMALLEST_BUDGET)
      : (bytes * sidecarBudget) / 100;
  }

  private async rollup(recipe: Recipe, before: Built | undefined, { declared }: Label): Promise<Made> {
    const { workspace } = this.task;
    const most = declared ? Number.MAX_SAFE_INTEGER : Math.floor(rowCount(this.manifest) / FEWEST_ROWS_PER_GROUP);
    const groups = workspace.tableName();
    const compute = (select: Sql): Promise<number[]> =>
      numbersOf(workspace, duck`CREATE TEMP TABLE ${groups} AS SELECT * FROM (${select}) LIMIT ${most + 1}`);
    // Folding raises where a group lost its extreme.
    const folded =
      before &&
      (await this.fold(recipe)
        .then(compute)
        .catch(() => undefined));
    const rows = at(folded ?? (await compute(freshRollup(recipe, this.relation))), 0);
    if (rows > most) throw new TooLarge('groups');

    const order = recipe.keys.length > 0 ? duck`ORDER BY ${keysOf(recipe)}` : EMPTY;
    await workspace.run(duck`CREATE TABLE ${tableIn(this.catalog, recipe.id)} AS FROM ${groups} ${order}`);
    const weighed = !declared && rows >= WEIGHED_FROM_GROUPS;
    if (weighed && (await this.rollupBytes()) > this.budget('rollup')) throw new TooLarge('budget');
    return { rows, folded: folded !== undefined };
  }

  private async fold(recipe: Recipe): Promise<Sql> {
    const { workspace } = this.task;
    const file = this.old?.manifest.sidecars?.file;
    if (!this.old || !file) throw new RangeError('there is no rollup to fold');
    return foldedRollup(workspace, recipe, await workspace.tableOf(file, recipe.id), this.old.relation);
  }

  private async rollupBytes(): Promise<number> {
    const size = duck`SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = ${quote(this.catalog)}`;
    await this.task.workspace.run(duck`CHECKPOINT ${sqlName(this.catalog)}`);
    return at(await numbersOf(this.task.workspace, size), 0);
  }

  private async paths(recipe: Recipe, before: Built | undefined, { declared }: Label): Promise<Made> {
    const { workspace, folder } = this.task;
    const files = new Map<string, FileRef>();
    for (const part of this.relation.leaves.flatMap(({ parts }) => parts)) {
      const kept = keptFile(this.task, this.old, before?.files?.[part.part.file]);
      const fill = async (catalog: string): Promise<object> => {
        await workspace.run(
          duck`CREATE TABLE ${tableIn(catalog, 'rows')} AS ${partPaths(recipe, this.relation.columns, part)}`,
        );
        return {};
      };
      files.set(part.part.file, kept ?? (await writeDatabase(workspace, folder, fill)));
      const bytes = total([...this.files, ...files.values()].map((file) => file.bytes));
      if (!declared && bytes > this.budget('paths')) throw new TooLarge('budget');
    }
    this.files.push(...files.values());
    const names = Object.fromEntries([...files].map(([part, { file }]) => [part, file]));
    return { rows: rowCount(this.manifest), files: names };
  }
}

async function inheritance(
  { workspace, description }: LeafTask,
  { manifest, changes }: Previous,
): Promise<Inheritance> {
  const contents = await contentsOf(workspace, manifest);
  // Removed rows are fetched once for all rollups, with every column that is open.
  const inputs = contents.built.flatMap(({ recipe }) => (recipe.kind === 'rollup' ? recipe.inputs : []));
  const isRead = description.columns.map(({ name }) => inputs.some((input) => input.name === name));
  const columns = description.columns.filter((_, position) => isRead[position]);
  const live = changes.live && {
    ...changes.live,
    values: changes.live.values.filter((_, position) => isRead[position]),
  };
  const leaf = await openLeaf(workspace, manifest, columns, changes.removal);
  return { manifest, contents, relation: relationOf(columns, [leaf], live) };
}

export async function makeSidecars(
  task: LeafTask,
  manifest: Manifest,
  previous?: Previous,
): Promise<Sidecars | undefined> {
  const { workspace, description, folder, target } = task;
  const { options } = task.mirror;
  const wishes = wishesFor(target.dataDir, folder, manifest, options);
  if (!wishes) return undefined;
  const relation = relationOf(description.columns, [await openLeaf(workspace, manifest, description.columns)]);
  const old = previous && (await inheritance(task, previous));

  const fill = async (catalog: string): Promise<Pick<Sidecars, 'others' | 'wanted'>> => {
    const builder = new Builder(task, manifest, relation, old, catalog);
    await builder.declare(declarationsOf(options));
    if (getsTotals(manifest, options)) {
      await builder.grant({ recipe: totalsRecipe(relation), unless: [] }, { origin: 'totals', declared: false });
    }
    for (const wish of wishes.toSorted((a, b) => a.unless.length - b.unless.length)) {
      const columns = wish.recipe.inputs.map(({ name }) => name).join(', ');
      await builder.grant(wish, { origin: `queries on ${columns}`, declared: false });
    }
    const search = await makeSearchSidecars(task, manifest, relation, old);
    const contents: Contents = {
      built: [...builder.built, ...search.built],
      refused: [...builder.refused, ...search.refused],
      budget: options.sidecarBudget,
    };
    const json = bound(JSON.stringify(contents));
    await workspace.run(duck`CREATE TABLE ${tableIn(catalog, CONTENTS_TABLE)} AS SELECT ${json} AS json`);
    return { others: [...builder.files, ...search.files], wanted: digestOf(wishes, options) };
  };
  return writeDatabase(workspace, folder, fill, SMALL_BLOCKS);
}
