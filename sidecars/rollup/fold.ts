// Applies a refresh's changes to the previous generation's rollups. Of a large one, only the groups that the changes
// touch are merged again. If a group has lost its minimum, say, just that state of that group is computed from the
// leaf's rows.
import { columnRef, duck, joinSql, type Sql } from '../../kernels/sql.js';
import { unionAll } from '../../kernels/storage.js';
import { at, type Rows } from '../../kernels/value.js';
import { leavingRows } from '../../mirror/leaf.js';
import { addressed, selectAddressed } from '../../mirror/part.js';
import type { OpenRelation } from '../../mirror/relation.js';
import { storedRows } from '../../mirror/workspace.js';
import type { BuildContext, PreviousGeneration } from '../build.js';
import type { Built } from '../contents.js';
import { ADDED, REMOVED, type Recipe, type State, signedRowsOf } from '../recipe.js';
import {
  changedGroups,
  columnList,
  GroupMerger,
  groupsSql,
  narrowed,
  ROW_COUNT,
  sameGroup,
  storedColumns,
  storedGroups,
} from './merge.js';
import { allRows } from './read.js';

/** Up to this many groups are all merged again, which takes less time than planning the joins that find the touched ones. */
const MOST_MERGED_WHOLE = 8192;

/** The changed rows, with all the columns that any rollup reads. */
interface ChangedRows extends Pick<OpenRelation, 'columns'> {
  readonly added: readonly Rows[];
  readonly removed: readonly Rows[];
}

/** The name of the column that marks the groups in which the state is not exact. */
function flagOf({ value }: State): string {
  return `${value.name}_inexact`;
}

export class RollupFolder {
  private changed: Promise<ChangedRows> | undefined;

  constructor(
    private readonly context: BuildContext,
    private readonly previous: PreviousGeneration,
  ) {}

  /**
   * A table of the groups of one of the previous generation's rollups, as they are now. Throws if the changed rows do
   * not fit the recipe's encodings, or if one of its expressions raises.
   */
  async fold({ recipe, rows }: Built): Promise<Sql> {
    const { workspace } = this.context;
    const file = this.previous.manifest.sidecars?.file;
    if (!file) throw new RangeError('there is no rollup to fold');
    const stored = await workspace.tableOf(file, recipe.id);
    this.changed ??= this.readChanges(recipe.kind);
    const { columns, added, removed } = await this.changed;
    const changes = [
      ...signedRowsOf(recipe, columns, added, ADDED),
      ...signedRowsOf(recipe, columns, removed, REMOVED),
    ];
    if (changes.length === 0) return stored;

    const merger = new GroupMerger(recipe);
    const states = recipe.states.map((state) => ({ state, ...merger.state(state) }));
    const flags = states.flatMap(({ state, isInexact }) =>
      isInexact && removed.length > 0 ? [{ state, sql: duck`(${isInexact} AND ${merger.hasRows}) IS TRUE` }] : [],
    );
    const items = [
      ...states.flatMap((each) => each.columns),
      ...flags.map(({ state, sql }) => [flagOf(state), sql] as const),
    ];
    const changed = changedGroups(recipe, changes);
    const isWhole = rows <= (this.context.thresholds.mostMergedWhole ?? MOST_MERGED_WHOLE) || recipe.keys.length === 0;
    const touchedOnly = duck`${stored} s SEMI JOIN changed c ON ${sameGroup(recipe, duck`s`, duck`c`)}`;
    const inputRows = isWhole
      ? duck`${storedGroups(recipe, stored)} UNION ALL (${changed})`
      : duck`WITH changed AS MATERIALIZED (${changed}) ${storedGroups(recipe, touchedOnly)} UNION ALL FROM changed`;
    if (isWhole && flags.length === 0) return duck`(${merger.select(items, inputRows, merger.hasRows)})`;

    // Emptied groups stay in this table, so that their stored rows are left out too.
    const merged = workspace.tableName();
    await workspace.run(duck`CREATE TEMP TABLE ${merged} AS ${merger.select(items, inputRows, duck`true`)}`);
    await this.mend(
      recipe,
      merged,
      flags.map(({ state }) => state),
    );
    const list = columnList(recipe);
    const remaining = duck`SELECT ${list} FROM ${merged} WHERE ${columnRef(ROW_COUNT.value.name)} > 0`;
    if (isWhole) return duck`(${remaining})`;
    return duck`(SELECT ${list} FROM ${stored} s ANTI JOIN ${merged} m ON ${sameGroup(recipe, duck`s`, duck`m`)}
      UNION ALL ${remaining})`;
  }

  /** Finding the removed rows' old values takes a scan of the leaf, so all the rollups share one. */
  private async readChanges(kind: string): Promise<ChangedRows> {
    const { workspace } = this.context;
    const rollups = this.previous.contents.built.filter(({ recipe }) => recipe.kind === kind);
    const names = rollups.flatMap(({ recipe }) => recipe.inputs.map(({ name }) => name));
    const { columns, leaves, live } = await this.previous.openWithChanges(names);
    const added = live ? [live] : [];
    const arms = leaves.flatMap(({ parts }) => parts.flatMap(leavingRows)).map(addressed);
    if (arms.length === 0) return { columns, added, removed: [] };
    const [table, found] = [workspace.tableName(), unionAll(arms)];
    await workspace.run(duck`CREATE TEMP TABLE ${table} AS ${selectAddressed(found)}`);
    const encodings = found.values.slice(1).map(({ encoding }) => encoding);
    return {
      columns,
      added,
      removed: [
        storedRows(
          table,
          columns.map(({ type }) => type),
          encodings,
        ),
      ],
    };
  }

  /** Computes again those of the states that are flagged in any group of `merged`, for the groups that have a flag. */
  private async mend(recipe: Recipe, merged: Sql, doubtful: readonly State[]): Promise<void> {
    if (doubtful.length === 0) return;
    const { workspace, relation } = this.context;
    const flagIn = (state: State): Sql => columnRef(flagOf(state));
    const found = at(
      await workspace.query(duck`SELECT ${doubtful.map((each) => duck`bool_or(${flagIn(each)})`)} FROM ${merged}`),
      0,
    );
    const states = doubtful.filter((_, index) => found[index] === true);
    if (states.length === 0) return;

    const flagged = duck`(FROM ${merged} WHERE ${joinSql(states.map(flagIn), ' OR ')})`;
    const inexact = narrowed(recipe, states, flagged);
    const columns = storedColumns(inexact).map(({ name }) => duck`${columnRef(name)} = e.${columnRef(name)}`);
    await workspace.run(
      duck`UPDATE ${merged} t SET ${columns} FROM (${groupsSql(inexact, allRows(recipe, relation))}) e
      WHERE ${sameGroup(recipe, duck`t`, duck`e`)}`,
    );
  }
}
