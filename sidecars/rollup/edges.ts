// Answers a range of timestamps from a rollup of days. Whole days come from the rollup. The days that the range's ends
// divide, its edge days, come from the table's own rows. All days are those of UTC.
import { Decline } from '../../kernels/decline.js';
import { onOtherClock } from '../../kernels/functions/datetime/comparisons.js';
import type { Session } from '../../kernels/kernel.js';
import { cast, columnRef, duck, quote, type Sql } from '../../kernels/sql.js';
import { at, type Rows, type Value } from '../../kernels/value.js';
import type { OpenPart } from '../../mirror/leaf.js';
import { without } from '../../mirror/removal.js';
import { timeRangeOf } from '../../mirror/time-range.js';
import type { Workspace } from '../../mirror/workspace.js';
import { parameterValue } from '../../translate/emit/parameters.js';
import type { CandidateScan } from '../candidate.js';
import type { DayColumn } from '../factor.js';
import { digestName, inputValue, type Recipe, STORED, signedRowsOf } from '../recipe.js';
import type { RollupInputs } from './merge.js';

const DAY_MS = 86_400_000;
/** A day before or after one of these years still has a year of four digits. */
const ORDINARY = /^(?!0001|9999)(\d{4}-\d\d-\d\d)(?: ([\d:.]+))?(?:\+00)?$/;

/** One timestamp column that the query compares, with the starts of its edge days in milliseconds. */
interface RangedColumn {
  readonly instant: Sql;
  readonly day: Sql;
  readonly edgeDays: Set<number>;
}

/** The days in which rows may lie on both sides of the edge. Naming a day too many does no harm. */
function daysDividedBy(edge: Value, { value, startsAtEdge }: DayColumn, session: Session): readonly number[] {
  if (!edge.constant || edge.constant.endsWith('infinity')) return [];
  const isSameClock = (edge.type.name === 'timestamptz') === (value.type.name === 'timestamptz');
  const converted = isSameClock ? edge : onOtherClock(session, edge);
  const [, date, time = '00:00:00'] = ORDINARY.exec((converted ?? edge).constant ?? '') ?? [];
  if (date === undefined) throw new Decline('unsupported', 'a rollup serves no range that ends in so distant a year');
  const start = Date.parse(date);
  // Where clocks change, all that is sure is that no zone is a whole day from UTC.
  if (!converted) return [start - DAY_MS, start, start + DAY_MS];
  return startsAtEdge && time === '00:00:00' ? [] : [start];
}

function rangedColumns({ fragment, run }: CandidateScan, days: readonly DayColumn[]): readonly RangedColumn[] {
  const columns = new Map<string, RangedColumn>();
  for (const item of days) {
    const { sql: instant } = item.value;
    const column = columns.get(instant.text) ?? { instant, day: item.day.sql, edgeDays: new Set() };
    columns.set(instant.text, column);
    for (const day of daysDividedBy(parameterValue(fragment, run, item.edge), item, run.session))
      column.edgeDays.add(day);
  }
  return [...columns.values()].filter(({ edgeDays }) => edgeDays.size > 0);
}

function timestampAt(ms: number): Sql {
  return cast(quote(new Date(ms).toISOString().slice(0, 10)), 'TIMESTAMP');
}

function isEdgeDay(day: Sql, { edgeDays }: RangedColumn): Sql {
  return duck`(${day} IN (${[...edgeDays].map(timestampAt)}))`;
}

/** The key that holds a row's own timestamp on an edge day, and otherwise the start of its day. */
function keyFor(instant: Sql): Sql {
  return columnRef(digestName(`${instant.text} on edge days`));
}

/**
 * The part's rows of the edge days, as of its generation. Each day has a scan of its own, because DuckDB skips row
 * groups by a range but not by an OR of ranges.
 */
async function edgeRows(
  workspace: Workspace,
  { stored, lost }: OpenPart,
  columns: readonly RangedColumn[],
  storedAs: (instant: Sql, rows: Rows) => Sql,
): Promise<readonly Rows[]> {
  const found: Rows[] = [];
  const earlier: Sql[] = [];
  for (const column of columns) {
    const instant = storedAs(column.instant, stored);
    const { first, last } = await timeRangeOf(workspace, stored.from, instant);
    for (const day of [...column.edgeDays].filter((start) => start <= last && start + DAY_MS > first)) {
      const range = duck`${instant} >= ${timestampAt(day)} AND ${instant} < ${timestampAt(day + DAY_MS)}`;
      const where = earlier.reduce((all, isTaken) => duck`${all} AND ${isTaken} IS NOT TRUE`, range);
      found.push({ ...stored, from: without(duck`(FROM ${stored.from} WHERE ${where})`, lost) });
    }
    earlier.push(isEdgeDay(duck`date_trunc('day', ${instant})`, column));
  }
  return found;
}

export interface InputsWithEdges extends RollupInputs {
  /** The value that the query is to compare in place of the timestamp. */
  comparedAs(item: DayColumn): Value;
  readonly readsRows: boolean;
}

/** Swaps the stored groups of the edge days for the rows of those days. `parts` are those that the groups stand for. */
export async function withEdges(
  workspace: Workspace,
  candidate: CandidateScan,
  inputs: RollupInputs,
  days: readonly DayColumn[],
  parts: readonly OpenPart[],
): Promise<InputsWithEdges> {
  const columns = rangedColumns(candidate, days);
  const comparedAs = ({ value, day }: DayColumn): Value =>
    columns.some(({ instant }) => instant.equals(value.sql)) ? { ...value, sql: keyFor(value.sql) } : day;
  if (columns.length === 0) return { ...inputs, comparedAs, readsRows: false };

  const { columns: names } = candidate.relation;
  const storedAs = (instant: Sql, rows: Rows): Sql => {
    const input = inputs.recipe.inputs.find((each) => inputValue(each).sql.equals(instant));
    if (!input) throw new Decline('unsupported', 'a rollup serves no range on the items of an array');
    return at(
      rows.values,
      names.findIndex(({ name }) => name === input.name),
    ).sql;
  };
  const rows: Rows[] = [];
  for (const part of parts) rows.push(...(await edgeRows(workspace, part, columns, storedAs)));

  const computed = columns.map(
    (each) => duck`if(${isEdgeDay(each.day, each)}, ${each.instant}, ${each.day}) AS ${keyFor(each.instant)}`,
  );
  const recipe: Recipe = {
    ...inputs.recipe,
    keys: [...inputs.recipe.keys, ...columns.map(({ instant }) => keyFor(instant).text)],
    clauses: duck`FROM (SELECT *, ${computed} ${inputs.recipe.clauses})`,
  };
  const standIns = columns.map(({ instant, day }) => duck`${day} AS ${keyFor(instant)}`);
  const onEdge = columns.map((each) => isEdgeDay(each.day, each)).reduce((any, each) => duck`(${any} OR ${each})`);
  return {
    recipe,
    stored: duck`(SELECT *, ${standIns} FROM ${inputs.stored} WHERE ${onEdge} IS NOT TRUE)`,
    changes: [...signedRowsOf(recipe, names, rows, STORED), ...inputs.changes],
    comparedAs,
    readsRows: rows.length > 0,
  };
}
