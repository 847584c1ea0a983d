// The run that the checks of a fragment look at, and how they measure a sample of its rows.
import { basename, dirname } from 'node:path';
import type { Sql } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import type { OpenPart } from '../../mirror/leaf.js';
import { partsIn, total } from '../../mirror/manifest.js';
import { type OpenRelation, rowsIn } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { TableRange } from '../../protocol/tree.js';
import { ADDED, type Recipe, selectOver, signedRowsOf } from '../../sidecars/recipe.js';
import type { RewrittenFragment } from '../../sidecars/use.js';
import type { Fragment } from '../../translate/fragment.js';

/** A run that was made or described. Its relations are open in `workspace`. */
export interface AssessedRun extends Pick<RewrittenFragment, 'used' | 'scanned'> {
  readonly workspace: Workspace;
  /** The fragment as it was before any sidecar took the place of a scan. */
  readonly fragment: Fragment;
  readonly relations: readonly OpenRelation[];
  /** For each relation, how many rows have changed since its refresh. */
  readonly pending: readonly number[];
  /** What a run takes in DuckDB, as measured or estimated. */
  readonly ms: number;
  /** False where advice is stored, and so may hold no literal but the name of a member or a unit of time. */
  readonly showsValues: boolean;
  /** Whether sample values stand in for some parameters. */
  readonly sampled: boolean;
  /** Whether some rows are hidden from the role that asks. No verdict may then depend on the data. */
  readonly guarded: boolean;
  /** Runs a statement of DuckDB's. */
  query(sql: Sql): Promise<readonly (readonly unknown[])[]>;
}

/** Thrown by a check, with the reason why it cannot tell. */
export class CannotAssess extends Error {}

/** The name to give `sift add`. Options belong to a whole mirror, so it must be the table's own. */
export function mirrorName({ name, oid }: TableRange, { leaves }: OpenRelation): string {
  const files = leaves.flatMap(({ manifest }) => partsIn(manifest).slice(0, 1));
  if (files.every(({ file }) => basename(dirname(file)) === String(oid))) return name;
  throw new CannotAssess(`the rows of ${name} are in the mirror of a parent or a child; ask about that table`);
}

/** The part of a run's time that goes to one relation. */
export function msOf({ ms, relations }: AssessedRun, relation: OpenRelation): number {
  return (ms * rowsIn(relation)) / total(relations.map(rowsIn));
}

/** Throws CannotAssess if the role that asks may not see all the rows. */
export function requireVisibleRows({ guarded }: AssessedRun): void {
  if (guarded) throw new CannotAssess('it takes a look at rows that are hidden from this role');
}

/** The largest file, which serves as a sample of the table. That bounds what a check may cost. */
export function sampleOf(run: AssessedRun, { leaves }: OpenRelation): OpenPart {
  requireVisibleRows(run);
  const parts = leaves.flatMap((leaf) => leaf.parts);
  return at(
    parts.toSorted((a, b) => b.part.rows - a.part.rows),
    0,
  );
}

/** The numbers of a statement's one row. */
export async function measure(run: AssessedRun, sql: Sql): Promise<readonly number[]> {
  const rows = await run.query(sql).catch(() => {
    throw new CannotAssess('an expression of the query fails on some of the rows');
  });
  return at(rows, 0).map(Number);
}

/** Aggregates over what a recipe computes from the sample. */
export function measureRecipe(
  run: AssessedRun,
  relation: OpenRelation,
  recipe: Recipe,
  aggregates: readonly Sql[],
): Promise<readonly number[]> {
  const arms = signedRowsOf(recipe, relation.columns, [sampleOf(run, relation).stored], ADDED);
  return measure(run, selectOver(recipe, arms, aggregates));
}
