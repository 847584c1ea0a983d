// Removes the columns that nothing reads, as PostgreSQL does: a view's unused column must not cost a lookup.
import type { Parameter } from '../protocol/tree.js';
import type {
  Bound,
  Column,
  ColumnId,
  Computed,
  Measure,
  Plan,
  Program,
  Relation,
  Scalar,
  ScanPlan,
  SortKey,
} from './plan.js';

/** A program, with what it reads from outside. */
export interface Pruned extends Program {
  readonly scans: readonly ScanPlan[];
  readonly parameters: readonly Parameter[];
  /** How many places read each CTE. */
  readonly cteUses: ReadonlyMap<number, number>;
}

/** Readers are visited before the plans that they read, so one growing set of needed columns is enough. */
class Pruner {
  readonly scans: ScanPlan[] = [];
  readonly parameters: Parameter[] = [];
  readonly cteUses: Map<number, number> = new Map();
  private readonly needed: Set<ColumnId> = new Set();

  isNeeded = ({ id }: Column): boolean => this.needed.has(id);

  relation<R extends Relation>(relation: R, columns: readonly Column[] = relation.columns): R {
    for (const { id } of columns) this.needed.add(id);
    return { ...relation, columns, plan: this.plan(relation.plan) };
  }

  private kept<T extends { readonly column: Column }>(items: readonly T[]): readonly T[] {
    return items.filter(({ column }) => this.isNeeded(column));
  }

  private scalar = (scalar: Scalar): Scalar => {
    switch (scalar.kind) {
      case 'column':
        this.needed.add(scalar.column);
        return scalar;
      case 'parameter':
        this.parameters.push(scalar);
        return scalar;
      case 'case': {
        const branches = scalar.branches.map((each) => ({
          when: this.scalar(each.when),
          result: this.scalar(each.result),
        }));
        return { ...scalar, branches, otherwise: this.scalar(scalar.otherwise) };
      }
      case 'sublink':
        return this.relation({ ...scalar, test: this.optional(scalar.test) });
      default:
        return { ...scalar, args: scalar.args.map(this.scalar) };
    }
  };

  private optional = (scalar: Scalar | undefined): Scalar | undefined => scalar && this.scalar(scalar);

  private holder = <T extends Computed | SortKey>(item: T): T => ({ ...item, expr: this.scalar(item.expr) });

  private bound = (edge: Bound): Bound => ('offset' in edge ? { ...edge, offset: this.scalar(edge.offset) } : edge);

  private measure = <M extends Measure>(measure: M): M => ({
    ...measure,
    args: measure.args.map(this.scalar),
    order: measure.order.map(this.holder),
    filter: this.optional(measure.filter),
  });

  private plan(plan: Plan): Plan {
    switch (plan.kind) {
      case 'scan': {
        const scan = { ...plan, columns: this.kept(plan.columns) };
        this.scans.push(scan);
        return scan;
      }
      case 'values':
        return { ...plan, rows: plan.rows.map((row) => row.map(this.scalar)) };
      case 'function':
        return { ...plan, call: this.scalar(plan.call) };
      case 'cte': {
        const columns = this.kept(plan.columns);
        for (const { source } of columns) this.needed.add(source.id);
        this.cteUses.set(plan.cte, (this.cteUses.get(plan.cte) ?? 0) + 1);
        return { ...plan, columns };
      }
      case 'fence':
        return { ...plan, input: this.plan(plan.input) };
      case 'filter':
        return { ...plan, conditions: plan.conditions.map(this.scalar), input: this.plan(plan.input) };
      case 'extend':
        return { ...plan, computed: this.kept(plan.computed).map(this.holder), input: this.plan(plan.input) };
      case 'join': {
        const conditions = plan.conditions.map(this.scalar);
        return { ...plan, conditions, right: this.plan(plan.right), left: this.plan(plan.left) };
      }
      case 'aggregate':
        return {
          ...plan,
          keys: plan.keys.map(this.holder),
          carried: this.kept(plan.carried).map(this.holder),
          measures: this.kept(plan.measures).map(this.measure),
          input: this.plan(plan.input),
        };
      case 'window': {
        const measures = this.kept(plan.measures).map(({ over, ...measure }) => ({
          ...this.measure(measure),
          over: {
            ...over,
            partition: over.partition.map(this.scalar),
            order: over.order.map(this.holder),
            start: this.bound(over.start),
            end: this.bound(over.end),
          },
        }));
        return { ...plan, measures, input: this.plan(plan.input) };
      }
      case 'order':
        return {
          ...plan,
          keys: plan.keys.map(this.holder),
          distinctOn: plan.distinctOn.map(this.scalar),
          limit: this.optional(plan.limit),
          offset: this.optional(plan.offset),
          input: this.plan(plan.input),
        };
      case 'set': {
        const compares = plan.operator !== 'union' || !plan.all;
        const keeps = plan.columns.map((column) => compares || this.isNeeded(column));
        const keep = (_: Column, position: number): boolean => keeps[position] === true;
        const arms = plan.arms.map((arm) => this.relation(arm, arm.columns.filter(keep)));
        return { ...plan, columns: plan.columns.filter(keep), arms };
      }
    }
  }
}

export function prune(program: Program): Pruned {
  const pruner = new Pruner();
  const main = pruner.relation(program);
  const ctes = [...program.ctes];
  for (const [index, cte] of [...ctes.entries()].reverse()) {
    if (pruner.cteUses.has(index)) ctes[index] = pruner.relation(cte, cte.columns.filter(pruner.isNeeded));
  }
  return { ...main, ctes, scans: pruner.scans, parameters: pruner.parameters, cteUses: pruner.cteUses };
}
