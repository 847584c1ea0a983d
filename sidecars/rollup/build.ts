// Builds rollups, each as a table in the generation's sidecar file, and keeps the automatic ones within their budget.
// Where it can, it folds the changes into the previous generation's rollup, which saves reading the other rows.
import { duck, EMPTY, type Sql, sqlName, tableIn } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { rowCount } from '../../mirror/manifest.js';
import { type BuildContext, type BuildRequest, type BuildResult, type RecipeBuilder, TooLarge } from '../build.js';
import { type Built, tableBytesSql } from '../contents.js';
import { keysOf, type Recipe } from '../recipe.js';
import { byFewGroups, bySameKeys } from './combine.js';
import { RollupFolder } from './fold.js';
import { groupsSql } from './merge.js';
import { allRows } from './read.js';

/** By default, automatic rollups may take this share of the size of the leaf's own files. */
const BUDGET_SHARE = 0.1;
/** With fewer rows to a group, a rollup is hardly faster than the table. */
const FEWEST_ROWS_PER_GROUP = 6;
/** Measuring a rollup's size takes a checkpoint, which is not worth it for one with fewer groups. It always has room. */
const MEASURED_FROM_GROUPS = 2048;
/** A rollup that is not measured is taken to need this much for each key and state of a group. */
const BYTES_PER_VALUE = 4;
/** DuckDB stores a group in about this share of the characters that it prints as. */
const BYTES_PER_CHARACTER = 0.3;
/** A rollup that had no room is tried again once there is this much more than it needed, since it may have grown. */
const ROOM_TO_RETRY = 1.2;

/** A table of a rollup's groups. If they are computed afresh and too many, it has one more than the most. */
interface Groups {
  readonly table: Sql;
  readonly rows: number;
}

/** Undefined if that rollup was too small to be measured. */
function bytesPerGroup(built: Built | undefined): number | undefined {
  return built?.bytes === undefined ? undefined : built.bytes / built.rows;
}

class RollupBuilder implements RecipeBuilder {
  private readonly folder: RollupFolder | undefined;
  /** By the recipe's id. */
  private readonly computed: Map<string, Promise<Groups>> = new Map();
  private spentBytes = 0;

  constructor(private readonly context: BuildContext) {
    this.folder = context.previous && new RollupFolder(context, context.previous);
  }

  async combine(wished: readonly Recipe[]): Promise<readonly Recipe[]> {
    const { previous, isWholeTable, signal } = this.context;
    const count = async (recipe: Recipe): Promise<number | undefined> => {
      signal.throwIfAborted();
      if (previous?.contents.refused.some(({ id }) => id === recipe.id)) return undefined;
      const before = previous?.contents.built.find((each) => each.recipe.id === recipe.id);
      const groups = before ?? (await this.groupsOf(recipe, false).catch(() => undefined));
      return groups && groups.rows <= this.mostGroups(false) ? groups.rows : undefined;
    };
    const recipes = bySameKeys(wished);
    const combined = isWholeTable ? await byFewGroups(recipes, previous?.contents, count) : recipes;
    return combined.filter(({ members }) => members);
  }

  async bytesOf({ recipe, before, refusedBytes, isDeclared }: BuildRequest): Promise<number> {
    const known = before?.bytes ?? refusedBytes;
    if (known !== undefined) return known;
    if (before) return roughBytes(recipe, before.rows);
    const { table, rows } = await this.groupsOf(recipe, isDeclared);
    if (rows < MEASURED_FROM_GROUPS) return roughBytes(recipe, rows);
    const characters = await this.numberFrom(
      duck`SELECT avg(strlen(concat(*COLUMNS(*)))) FROM (FROM ${table} LIMIT ${MEASURED_FROM_GROUPS})`,
    );
    return rows * characters * BYTES_PER_CHARACTER;
  }

  async build({ recipe, before, refusedBytes, isDeclared }: BuildRequest): Promise<BuildResult> {
    const room = isDeclared ? Infinity : this.context.budgetBytes(BUDGET_SHARE) - this.spentBytes;
    if (refusedBytes !== undefined && refusedBytes * ROOM_TO_RETRY > room) throw new TooLarge('budget', refusedBytes);
    if (before?.bytes !== undefined && before.bytes > room) throw new TooLarge('budget', before.bytes);

    const foldedRows = before && (await this.storeFolded(before));
    const rows = foldedRows ?? (await this.groupsOf(recipe, isDeclared)).rows;
    if (rows > this.mostGroups(isDeclared)) throw new TooLarge('groups');
    const folded = foldedRows !== undefined;
    if (!folded) await this.store(recipe, (await this.groupsOf(recipe, isDeclared)).table);

    const bytes = rows < MEASURED_FROM_GROUPS ? undefined : await this.storedBytes(recipe, rows, before);
    if (bytes !== undefined && bytes > room) throw new TooLarge('budget', bytes);
    this.spentBytes += bytes ?? roughBytes(recipe, rows);
    return { details: { rows, bytes, folded }, files: [] };
  }

  private mostGroups(isDeclared: boolean): number {
    return isDeclared ? Number.MAX_SAFE_INTEGER : Math.floor(rowCount(this.context.manifest) / FEWEST_ROWS_PER_GROUP);
  }

  /** Reads all the leaf's rows, unless this refresh has done so for the recipe already. */
  private groupsOf(recipe: Recipe, isDeclared: boolean): Promise<Groups> {
    const { workspace, relation } = this.context;
    const compute = async (): Promise<Groups> => {
      const [table, select] = [workspace.tableName(), groupsSql(recipe, allRows(recipe, relation))];
      const limit = this.mostGroups(isDeclared) + 1;
      return {
        table,
        rows: await this.numberFrom(duck`CREATE TEMP TABLE ${table} AS FROM (${select}) LIMIT ${limit}`),
      };
    };
    const groups = this.computed.get(recipe.id) ?? compute();
    this.computed.set(recipe.id, groups);
    return groups;
  }

  /** Writes the groups to the sidecar file, and counts them. */
  private store(recipe: Recipe, groups: Sql): Promise<number> {
    const order = recipe.keys.length > 0 ? duck`ORDER BY ${keysOf(recipe)}` : EMPTY;
    return this.numberFrom(duck`CREATE TABLE ${tableIn(this.context.catalog, recipe.id)} AS FROM ${groups} ${order}`);
  }

  /** Undefined if the fold fails, as when a new value needs another encoding. All the rows must then be read. */
  private async storeFolded(before: Built): Promise<number | undefined> {
    try {
      return this.folder && (await this.store(before.recipe, await this.folder.fold(before)));
    } catch {
      this.context.signal.throwIfAborted();
      return undefined;
    }
  }

  /** The size of a rollup that has just been stored. It is measured once, and from then on follows its groups. */
  private async storedBytes(recipe: Recipe, rows: number, before: Built | undefined): Promise<number> {
    const { workspace, catalog } = this.context;
    const perGroup = bytesPerGroup(before);
    if (perGroup !== undefined) return perGroup * rows;
    await workspace.run(duck`CHECKPOINT ${sqlName(catalog)}`);
    return this.numberFrom(tableBytesSql(catalog, recipe.id));
  }

  private async numberFrom(sql: Sql): Promise<number> {
    return Number(at(await this.context.workspace.query(sql), 0)[0]);
  }
}

function roughBytes({ keys, states }: Recipe, rows: number): number {
  return rows * (keys.length + states.length) * BYTES_PER_VALUE;
}

export function newRollupBuilder(context: BuildContext): RecipeBuilder {
  return new RollupBuilder(context);
}
