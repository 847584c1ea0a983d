// Builds rollups, each as a table in the generation's sidecar file. Where it can, it folds the changes into the previous
// generation's rollup, which saves reading the rows that did not change.
import { duck, EMPTY, quote, type Sql, sqlName, tableIn } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { rowCount } from '../../mirror/manifest.js';
import type { OpenRelation } from '../../mirror/relation.js';
import { type BuildContext, type BuildRequest, type BuildResult, type RecipeBuilder, TooLarge } from '../build.js';
import { keysOf, type Recipe } from '../recipe.js';
import { groupsSql, regroupedSql } from './merge.js';
import { allRows, changesOf } from './read.js';

/** By default, automatic rollups may take this share of the size of the leaf's own files. */
const BUDGET_SHARE = 0.1;
/** With fewer rows to a group, a rollup is hardly faster than the table. */
const FEWEST_ROWS_PER_GROUP = 6;
/** Measuring a rollup's size takes a checkpoint, which is not worth it for one with fewer groups. */
const MEASURED_FROM_GROUPS = 2048;

/** A rollup's groups in a temporary table. If there are too many, it has one more than the most. */
interface Groups {
  readonly table: Sql;
  readonly rows: number;
  readonly folded: boolean;
}

class RollupBuilder implements RecipeBuilder {
  /** The previous generation with its changes, once a fold has opened it. */
  private changed: Promise<OpenRelation> | undefined;
  /** By the recipe's id. */
  private readonly computed: Map<string, Promise<Groups>> = new Map();

  constructor(private readonly context: BuildContext) {}

  async sizeOf(request: BuildRequest): Promise<number> {
    const { keys, states } = request.recipe;
    return (await this.groupsOf(request)).rows * (keys.length + states.length);
  }

  async build(request: BuildRequest): Promise<BuildResult> {
    const { workspace, catalog } = this.context;
    const { recipe, isDeclared } = request;
    const { table: groups, rows, folded } = await this.groupsOf(request);
    if (rows > this.mostGroups(request)) throw new TooLarge('groups');

    const order = recipe.keys.length > 0 ? duck`ORDER BY ${keysOf(recipe)}` : EMPTY;
    await workspace.run(duck`CREATE TABLE ${tableIn(catalog, recipe.id)} AS FROM ${groups} ${order}`);
    const isMeasured = !isDeclared && rows >= MEASURED_FROM_GROUPS;
    if (isMeasured && (await this.fileBytes()) > this.context.budgetBytes(BUDGET_SHARE)) throw new TooLarge('budget');
    return { details: { rows, folded }, files: [] };
  }

  private mostGroups({ isDeclared }: BuildRequest): number {
    return isDeclared ? Number.MAX_SAFE_INTEGER : Math.floor(rowCount(this.context.manifest) / FEWEST_ROWS_PER_GROUP);
  }

  private groupsOf(request: BuildRequest): Promise<Groups> {
    const groups = this.computed.get(request.recipe.id) ?? this.computeGroups(request);
    this.computed.set(request.recipe.id, groups);
    return groups;
  }

  private async computeGroups(request: BuildRequest): Promise<Groups> {
    const { workspace, relation } = this.context;
    const { recipe, before } = request;
    const table = workspace.tableName();
    const compute = (select: Sql): Promise<number> =>
      this.numberFrom(
        duck`CREATE TEMP TABLE ${table} AS SELECT * FROM (${select}) LIMIT ${this.mostGroups(request) + 1}`,
      );
    // A fold raises where it would not be exact, as when a group has lost its minimum. All the rows are read then.
    const folded =
      before &&
      (await this.foldSql(recipe)
        .then(compute)
        .catch(() => undefined));
    const rows = folded ?? (await compute(groupsSql(recipe, allRows(recipe, relation))));
    return { table, rows, folded: folded !== undefined };
  }

  /** The SELECT that applies the changes to the previous generation's rollup. */
  private async foldSql(recipe: Recipe): Promise<Sql> {
    const { workspace, previous } = this.context;
    const file = previous?.manifest.sidecars?.file;
    if (!previous || !file) throw new RangeError('there is no rollup to fold');
    // The columns of all the rollups are opened together, so that one relation serves each of their folds.
    const rollups = previous.contents.built.filter((each) => each.recipe.kind === recipe.kind);
    this.changed ??= previous.openWithChanges(rollups.flatMap((each) => each.recipe.inputs.map(({ name }) => name)));
    const changes = await changesOf(workspace, recipe, await this.changed, () => true);
    const stored = await workspace.tableOf(file, recipe.id);
    return changes.length === 0 ? duck`FROM ${stored}` : regroupedSql({ recipe, stored, changes });
  }

  /** The size of all the rollups that have been built so far. */
  private async fileBytes(): Promise<number> {
    const { workspace, catalog } = this.context;
    await workspace.run(duck`CHECKPOINT ${sqlName(catalog)}`);
    return this.numberFrom(
      duck`SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = ${quote(catalog)}`,
    );
  }

  private async numberFrom(sql: Sql): Promise<number> {
    return Number(at(await this.context.workspace.query(sql), 0)[0]);
  }
}

export function newRollupBuilder(context: BuildContext): RecipeBuilder {
  return new RollupBuilder(context);
}
