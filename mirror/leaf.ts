// One leaf's generation, opened for some columns. Every table here also has the column `address`.

import { duck, joinSql, type Sql } from '../kernels/sql.js';
import type { Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import { deltasIn, type Manifest, type Part, partsIn, total } from './manifest.js';
import { partRows } from './part.js';
import { type AddressRange, around, gapsIn } from './ranges.js';
import { ADDRESS, type AddressTest, type Removal, within, without } from './removal.js';
import type { Workspace } from './workspace.js';

/** DuckDB skips whole row groups, of 122,880 rows, and plans each arm of a union by itself. */
const FEWEST_CLEAN_ROWS = 250_000;
const MOST_CLEAN_RANGES = 2;

export interface NamedColumn {
  readonly name: string;
  readonly type: PgType;
}

export interface OpenPart {
  readonly part: Part;
  /** Whether its rows are in the order of their addresses. */
  readonly inHeapOrder: boolean;
  /** All that its file holds. */
  readonly stored: Rows;
  /** For its rows that the generation no longer has, and for those that the change log removes from it. */
  readonly lost: readonly AddressTest[];
  readonly leaving: readonly AddressTest[];
}

export interface OpenLeaf {
  readonly manifest: Manifest;
  /** Those that still have rows. */
  readonly parts: readonly OpenPart[];
}

/** For the rows that the generation's deltas take from the part at this index. */
export async function lostTests(workspace: Workspace, manifest: Manifest, index: number): Promise<AddressTest[]> {
  const tests: AddressTest[] = [];
  for (const { file, lost, ranges } of deltasIn(manifest)) {
    if (!lost[index]) continue;
    const table = duck`(FROM ${await workspace.tableOf(file, 'removed')} WHERE part = ${index})`;
    tests.push({ key: ADDRESS, table, ranges: ranges[index] ?? [] });
  }
  return tests;
}

/** `indexes` are the columns' places in the manifest, if they have other names there. */
export async function openLeaf(
  workspace: Workspace,
  manifest: Manifest,
  columns: readonly NamedColumn[],
  removal?: Removal,
  indexes?: readonly number[],
): Promise<OpenLeaf> {
  const placed = columns.map(({ name, type }, position) => ({
    index: indexes?.[position] ?? manifest.columns.findIndex((column) => column.name === name),
    type,
  }));
  const parts: OpenPart[] = [];
  for (const [index, part] of partsIn(manifest).entries()) {
    if (total(deltasIn(manifest).map(({ lost }) => lost[index] ?? 0)) === part.rows) continue;
    parts.push({
      part,
      inHeapOrder: manifest.order === undefined && index < manifest.base.length,
      stored: await partRows(workspace, part, placed),
      lost: await lostTests(workspace, manifest, index),
      leaving: (await removal?.tests(part)) ?? [],
    });
  }
  return { manifest, parts };
}

/** For all the part's rows that the snapshot no longer sees. */
export function removalsOf({ leaving, lost }: OpenPart): readonly AddressTest[] {
  return [...leaving, ...lost];
}

/** Of a table that has the part's addresses, the rows that the snapshot still sees. Long clean ranges skip the join. */
export function surviving(table: Sql, open: OpenPart): Sql {
  const { part, inHeapOrder } = open;
  const tests = removalsOf(open);
  if (tests.length === 0 || !inHeapOrder || part.rows < FEWEST_CLEAN_ROWS) return without(table, tests);
  const whole: AddressRange = [part.first, part.last];
  const least = ((part.last - part.first) * FEWEST_CLEAN_ROWS) / part.rows;
  const clean = gapsIn(
    whole,
    tests.flatMap(({ ranges }) => ranges),
    MOST_CLEAN_RANGES,
    least,
  );
  if (clean.length === 0) return without(table, tests);
  const slice = ([first, last]: AddressRange): Sql => duck`(FROM ${table} WHERE address BETWEEN ${first} AND ${last})`;
  const arms = [...clean.map(slice), ...around(whole, clean).map((range) => without(slice(range), tests))];
  return duck`(${joinSql(arms, ' UNION ALL ')})`;
}

export function keptRows(part: OpenPart): Rows {
  return { ...part.stored, from: surviving(part.stored.from, part) };
}

/** Of a table that has the part's addresses, the generation's rows that the change log removes. */
export function leavingFrom(table: Sql, { lost, leaving }: OpenPart): readonly Sql[] {
  return leaving.map((test) => without(within(table, test), lost));
}

export function leavingRows(part: OpenPart): readonly Rows[] {
  return leavingFrom(part.stored.from, part).map((from) => ({ ...part.stored, from }));
}
