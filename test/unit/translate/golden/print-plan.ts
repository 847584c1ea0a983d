// The typed plan as indented text. `#3` is the column with that id, and inputs stand below their operator.
import type { Direction } from '../../../../protocol/tree.js';
import { deparse, deparseMeasure, deparseType, type Naming } from '../../../../translate/deparse.js';
import type { Fragment } from '../../../../translate/fragment.js';
import type {
  Column,
  Computed,
  Measure,
  Plan,
  Scalar,
  SortKey,
  WindowBound,
  WindowMeasure,
} from '../../../../translate/plan.js';
import { mapInputs, mapOperands, mapScalars } from '../../../../translate/traverse.js';

export const indent = (lines: readonly string[]) => lines.map((line) => `  ${line}`);

/** A clause that is left out where it has nothing to say. */
const clause = (title: string, text: string | undefined) => (text ? ` ${title} ${text}` : '');
const ids = (columns: readonly Column[]) => columns.map(({ id }) => `#${id}`).join(', ');
const typed = (columns: readonly Column[]) => columns.map(({ id, type }) => `#${id} ${deparseType(type)}`).join(', ');

function direction({ descending, nullsFirst }: Direction) {
  const nulls = nullsFirst === descending ? '' : ` nulls ${nullsFirst ? 'first' : 'last'}`;
  return `${descending ? ' desc' : ''}${nulls}`;
}

class PlanPrinter {
  private subqueries = 0;
  private readonly subqueryNames = new Map<Scalar, string>();
  private readonly naming: Naming = {
    column: (id) => `#${id}`,
    parameter: (parameter) => {
      const { id, value } = parameter;
      if (value === undefined) return `$${this.fragment.parameters.indexOf(id) + 1}`;
      return this.subqueryNames.get(parameter) ?? (value === null ? 'NULL' : `'${value.replaceAll("'", "''")}'`);
    },
    unknown: () => '?',
  };

  constructor(private readonly fragment: Fragment) {}

  lines(plan: Plan): string[] {
    const below: string[] = [];
    // A sublink has no spelling, so a named stand-in takes its place, and its plan is printed below the operator.
    const withoutSublinks = (original: Scalar): Scalar => {
      const scalar = mapOperands(original, withoutSublinks);
      if (scalar.kind !== 'sublink') return scalar;
      const standIn: Scalar = { kind: 'parameter', id: scalar.id, type: scalar.type, value: null };
      const name = `subquery${++this.subqueries}`;
      this.subqueryNames.set(standIn, name);
      const title = `${name}: ${scalar.form}${clause('of', ids(scalar.columns))}`;
      below.push(title + clause('where', this.optional(scalar.test)), ...indent(this.lines(scalar.plan)));
      return standIn;
    };
    const [title = '', ...details] = this.operator(mapScalars(plan, withoutSublinks));
    const inputs: Plan[] = [];
    if (plan.kind === 'join') inputs.push(plan.left, plan.right);
    else mapInputs(plan, (input) => inputs[inputs.push(input) - 1] ?? input);
    return [title, ...indent([...details, ...below, ...inputs.flatMap((input) => this.lines(input))])];
  }

  private scalars = (scalars: readonly Scalar[], separator = ', ') =>
    scalars.map((scalar) => deparse(scalar, this.naming)).join(separator);

  private optional = (scalar: Scalar | undefined) => scalar && this.scalars([scalar]);

  private computed = (items: readonly Computed[]) =>
    items.map(({ column, expr }) => `#${column.id} := ${this.scalars([expr])}`).join(', ');

  private order = (keys: readonly SortKey[]) => keys.map((key) => this.scalars([key.expr]) + direction(key)).join(', ');

  private measure = (measure: Measure) =>
    `#${measure.column.id} := ${deparseMeasure(measure, this.naming)}${clause('order by', this.order(measure.order))}`;

  private over({ partition, order, mode, start, end, exclude }: WindowMeasure['over']) {
    const bound = (edge: WindowBound) => ('offset' in edge ? `${this.scalars([edge.offset])} ${edge.kind}` : edge.kind);
    const keys = clause('partition by', this.scalars(partition)) + clause('order by', this.order(order));
    return `over${keys} ${mode} from ${bound(start)} to ${bound(end)}${exclude === 'none' ? '' : ` exclude ${exclude}`}`;
  }

  /** The operator's own line, and then its details. */
  private operator(plan: Plan): string[] {
    switch (plan.kind) {
      case 'scan': {
        const columns = plan.columns.map(({ column, attnum }) => `${typed([column])} := c${attnum}`);
        return [`Scan ${plan.table.name}${clause('reading', columns.join(', '))}`];
      }
      case 'values':
        return [`Values ${typed(plan.columns)}`, ...plan.rows.map((row) => `(${this.scalars(row)})`)];
      case 'function': {
        const ordinality = clause('with ordinality', plan.ordinality && ids([plan.ordinality]));
        return [`Function ${typed(plan.columns)} := ${this.scalars([plan.call])}${ordinality}`];
      }
      case 'cte': {
        const columns = plan.columns.map(({ column, original }) => `#${column.id} := #${original.id}`);
        return [`Read CTE ${plan.cte}${clause('as', columns.join(', '))}`];
      }
      case 'join':
        return [`Join ${plan.type}${clause('on', this.scalars(plan.conditions, ' AND '))}`];
      case 'filter':
        return [`Filter ${this.scalars(plan.conditions, ' AND ')}`];
      case 'extend':
        return [`Extend${clause('with', this.computed(plan.computed))}`];
      case 'fence':
        return [plan.isBarrier ? 'Fence that hides rows' : 'Fence'];
      case 'aggregate': {
        const keys = (positions: readonly number[]) => `(${ids(positions.flatMap((n) => plan.keys[n]?.column ?? []))})`;
        return [
          `Aggregate${clause('by', this.computed(plan.keys))}${clause('in sets', plan.sets?.map(keys).join(', '))}`,
          ...plan.carried.map((item) => `${this.computed([item])}, the same throughout a group`),
          ...plan.groupings.map((each) => `#${each.column.id} := grouping${keys(each.keys)}`),
          ...plan.measures.map(this.measure),
        ];
      }
      case 'window':
        return ['Window', ...plan.measures.map((each) => `${this.measure(each)} ${this.over(each.over)}`)];
      case 'order': {
        const keys = clause('by', this.order(plan.keys)) + clause('distinct on', this.scalars(plan.distinctOn));
        const range = clause('limit', this.optional(plan.limit)) + clause('offset', this.optional(plan.offset));
        return [`Order${keys}${range}${plan.keeps === 'rows' ? '' : ` keeping ${plan.keeps}`}`];
      }
      case 'set': {
        const arms = plan.arms.map(({ columns }) => `(${ids(columns)})`).join(', ');
        return [`Set ${typed(plan.columns)} := ${plan.operator}${plan.all ? ' all' : ''} of ${arms}`];
      }
    }
  }
}

export function printPlan(fragment: Fragment) {
  const { plan, columns, ctes, cteUses } = fragment.program;
  const printer = new PlanPrinter(fragment);
  return [
    `Return ${typed(columns) || 'no columns'}`,
    ...indent(printer.lines(plan)),
    ...ctes.flatMap((cte, index) => (cteUses.has(index) ? [`CTE ${index}`, ...indent(printer.lines(cte.plan))] : [])),
  ];
}
