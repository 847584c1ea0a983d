// Rewrites the measures of a grouping to read a rollup: from its stored states where it can, and otherwise from its keys.
import { APPROX_COUNT_DISTINCT, estimateFromMarks, markOf } from '../../kernels/functions/sketch.js';
import type { Sql } from '../../kernels/sql.js';
import { native } from '../../kernels/value.js';
import { INT8 } from '../../protocol/builtins.js';
import type { Measure } from '../../translate/plan.js';
import { mapMeasure } from '../../translate/traverse.js';
import { type Factoring, type MeasureRewriter, type RecipeShape, rejectScan } from '../factor.js';
import type { Recipe, State } from '../recipe.js';
import { type RecipeWriter, unlessDeclined } from '../recipe-writer.js';
import { ROW_COUNT } from './merge.js';
import { SIGNED_GROUPS, signedGrouping } from './signed.js';
import { type StateMerger, splitMeasure, WHOLE_GROUPS } from './states.js';

const IGNORES_DUPLICATES = /^(min|max|bool_and|bool_or|every|bit_and|bit_or|sift\.approx_count_distinct)\(/;

function fromStates(measure: Measure, factoring: Factoring, merger: StateMerger): Measure | undefined {
  const operands = [...measure.args, ...(measure.filter ? [measure.filter] : [])];
  if (measure.kernel || !factoring.readsOnlyScan(operands)) return undefined;
  const split = unlessDeclined(() => splitMeasure(factoring.writer, mapMeasure(measure, factoring.inlined), merger));
  if (!split?.states.every((state) => factoring.policy.takesState?.(state) ?? true)) return undefined;
  const args = split.columns.map((column) => factoring.offer({ kind: 'state', ...column }, measure));
  return { ...measure, args, filter: undefined, kernel: split.kernel };
}

/** A FILTER over keys picks whole groups, so the states of the unfiltered measure will do. */
function fromFilteredStates(
  { filter, ...unfiltered }: Measure,
  factoring: Factoring,
  merger: StateMerger,
): Measure | undefined {
  const stored = filter && fromStates(unfiltered, factoring, merger);
  return stored && { ...stored, filter: factoring.scalar(filter, true) };
}

/** A measure that does not care how many rows a group stands for can read the groups' keys. */
function fromKeys(measure: Measure, factoring: Factoring): Measure {
  if (measure.kernel || !(measure.distinct || IGNORES_DUPLICATES.test(measure.signature))) rejectScan();
  return mapMeasure(measure, (scalar) => factoring.scalar(scalar, false));
}

class RollupMeasures implements MeasureRewriter {
  /** The names of the columns that hold the marks of a HyperLogLog sketch; see kernels/functions/sketch.ts. */
  private readonly marks: Set<string> = new Set();

  measure(measure: Measure, factoring: Factoring): Measure {
    return (
      this.fromMarks(measure, factoring) ??
      fromStates(measure, factoring, WHOLE_GROUPS) ??
      fromFilteredStates(measure, factoring, WHOLE_GROUPS) ??
      fromKeys(measure, factoring)
    );
  }

  recipe(writer: RecipeWriter, keys: readonly Sql[], states: readonly State[]): Recipe {
    const recipe = writer.recipe(keys, [ROW_COUNT, ...states]);
    return recipe.keys.some((key) => this.marks.has(key)) ? { ...recipe, sketch: true } : recipe;
  }

  /** An approximate count of distinct values needs only their marks, which become a key. */
  private fromMarks(measure: Measure, factoring: Factoring): Measure | undefined {
    const { writer, policy } = factoring;
    const [counted] = measure.args;
    if (measure.signature !== APPROX_COUNT_DISTINCT || measure.kernel || !counted) return undefined;
    const key = factoring.asKey(counted);
    const mark = key && markOf(key, (sql) => writer.column(sql));
    if (!mark) return undefined;
    const value = native(INT8, writer.column(mark));
    this.marks.add(value.sql.text);
    if (!policy.takes(factoring.inlined(counted), value, false)) return undefined;
    const args = [factoring.offer({ kind: 'key', value }, { ...measure, filter: undefined })];
    const filter = measure.filter && factoring.scalar(measure.filter, true);
    return { ...measure, args, filter, distinct: false, order: [], kernel: estimateFromMarks };
  }
}

export const ROLLUP_SHAPE: RecipeShape = { kind: 'rollup', newGrouping: () => new RollupMeasures() };

/** Only stored states can be subtracted; see signed.ts. */
const SIGNED_MEASURES: MeasureRewriter = {
  measure: (measure, factoring) =>
    fromStates(measure, factoring, SIGNED_GROUPS) ??
    fromFilteredStates(measure, factoring, SIGNED_GROUPS) ??
    rejectScan(),
  grouping: signedGrouping,
  recipe: (writer, keys, states) => writer.recipe(keys, [ROW_COUNT, ...states]),
};

/** The same recipes, for a query that subtracts the removed rows by itself. */
export const SIGNED_SHAPE: RecipeShape = { ...ROLLUP_SHAPE, variant: 'signed', newGrouping: () => SIGNED_MEASURES };

/** Whether the rollup has the marks of a HyperLogLog sketch as a key. Users know such a rollup as a sketch. */
export function isSketch(recipe: Recipe): boolean {
  return recipe.sketch === true;
}
