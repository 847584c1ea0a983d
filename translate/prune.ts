// Removes the columns and joins that nothing reads, as PostgreSQL does: a view's unused column must not cost a lookup.
import type { Parameter } from '../protocol/tree.js';
import type { Column, ColumnId, Plan, Program, Relation, Scalar, ScanPlan } from './plan.js';
import { isRedundant } from './redundant-join.js';
import { mapInputs, mapOperands, mapScalars } from './traverse.js';

/** A program, with what it reads from outside. */
export interface Pruned extends Program {
  readonly scans: readonly ScanPlan[];
  readonly parameters: readonly Parameter[];
  /** The columns that something reads. */
  readonly read: ReadonlySet<ColumnId>;
  /** How many places read each CTE. */
  readonly cteUses: ReadonlyMap<number, number>;
}

/** An operator is visited before the plans that it reads, so a single growing set of needed columns is enough. */
class Pruner {
  readonly scans: ScanPlan[] = [];
  readonly parameters: Parameter[] = [];
  readonly cteUses: Map<number, number> = new Map();
  readonly needed: Set<ColumnId> = new Set();

  isNeeded = ({ id }: Column): boolean => this.needed.has(id);

  relation<R extends Relation>(relation: R, columns: readonly Column[] = relation.columns): R {
    for (const { id } of columns) this.needed.add(id);
    return { ...relation, columns, plan: this.plan(relation.plan) };
  }

  private kept<T extends { readonly column: Column }>(items: readonly T[]): readonly T[] {
    return items.filter(({ column }) => this.isNeeded(column));
  }

  private scalar = (scalar: Scalar): Scalar => {
    if (scalar.kind === 'column') this.needed.add(scalar.column);
    if (scalar.kind === 'parameter') this.parameters.push(scalar);
    const visited = mapOperands(scalar, this.scalar);
    return visited.kind === 'sublink' ? this.relation(visited) : visited;
  };

  private plan = (plan: Plan): Plan => mapInputs(mapScalars(this.narrowed(plan), this.scalar), this.plan);

  /** The operator without the outputs that nothing reads. */
  private narrowed(plan: Plan): Plan {
    switch (plan.kind) {
      case 'scan': {
        const scan = { ...plan, columns: this.kept(plan.columns) };
        this.scans.push(scan);
        return scan;
      }
      case 'cte': {
        const columns = this.kept(plan.columns);
        for (const { original } of columns) this.needed.add(original.id);
        if (plan.cte !== 'working') this.cteUses.set(plan.cte, (this.cteUses.get(plan.cte) ?? 0) + 1);
        return { ...plan, columns };
      }
      case 'join':
        return isRedundant(plan, this.isNeeded) ? this.narrowed(plan.left) : plan;
      case 'extend':
        return { ...plan, computed: this.kept(plan.computed) };
      case 'aggregate':
        return { ...plan, carried: this.kept(plan.carried), measures: this.kept(plan.measures) };
      case 'window':
        return { ...plan, measures: this.kept(plan.measures) };
      case 'set': {
        const compares = plan.operator !== 'union' || !plan.all;
        const keeps = plan.columns.map((column) => compares || this.isNeeded(column));
        const keep = (_: Column, position: number): boolean => keeps[position] === true;
        const arms = plan.arms.map((arm) => ({ ...arm, columns: arm.columns.filter(keep) }));
        for (const { id } of arms.flatMap((arm) => arm.columns)) this.needed.add(id);
        return { ...plan, columns: plan.columns.filter(keep), arms };
      }
      default:
        return plan;
    }
  }
}

/** The same program without what nothing reads. Its `scans` are listed in the same order each time. */
export function prune(program: Program): Pruned {
  const pruner = new Pruner();
  const main = pruner.relation(program);
  const ctes = [...program.ctes];
  for (const [index, cte] of [...ctes.entries()].reverse()) {
    const uses = pruner.cteUses.get(index);
    if (uses === undefined) continue;
    // A recursive CTE also reads itself, and may need any of its columns for that.
    if (cte.working) pruner.cteUses.set(index, uses + 1);
    ctes[index] = pruner.relation(cte, cte.working ? cte.columns : cte.columns.filter(pruner.isNeeded));
  }
  return {
    ...main,
    ctes,
    scans: pruner.scans,
    parameters: pruner.parameters,
    cteUses: pruner.cteUses,
    read: pruner.needed,
  };
}
