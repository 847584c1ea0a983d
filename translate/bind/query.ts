// Binds a query level: turns the tree that the shim sent into the typed plan, clause by clause in the order that SQL
// runs them.
import { at } from '../../kernels/value.js';
import type { Stage } from '../../protocol/calls.js';
import type { Expr, NodeId, Query } from '../../protocol/tree.js';
import { type Column, type Computed, columnScalar, type Plan, type Program, type Relation } from '../plan.js';
import { leadingKeys, reaches, stageBeforeSort } from '../stage.js';
import { bindConditions, bindExpr } from './expr.js';
import { bindInput, filtered } from './from.js';
import { bindGrouping, bindWindows, type PlanInScope, sortKeys } from './measures.js';
import { type Binder, type BindScope, type Level, unsupported } from './scope.js';

/** The expressions that the query returns, without those that only ORDER BY or GROUP BY use. */
export function resultsOf(query: Query): readonly Expr[] {
  return query.targets.filter(({ junk }) => !junk).map(({ expr }) => expr);
}

function bindUpToWindows(level: Level, stage: Stage): PlanInScope {
  const { grouping, having, windows } = level.query;
  let step: PlanInScope = { plan: bindInput({ level }), scope: { level } };
  if (grouping && reaches(stage, 'groups')) step = bindGrouping(step, grouping);
  if (reaches(stage, 'having')) step = { ...step, plan: filtered(step.plan, bindConditions(having, step.scope)) };
  return windows.length > 0 && reaches(stage, 'windows') ? bindWindows(step) : step;
}

/** Makes each expression a column, and returns those columns by the expressions' ids. */
function project({ plan, scope }: PlanInScope, exprs: readonly Expr[]): { plan: Plan; columns: Map<NodeId, Column> } {
  const columns = new Map<NodeId, Column>();
  const computed: Computed[] = [];
  for (const node of exprs) {
    if (columns.has(node.id)) continue;
    const expr = bindExpr(node, scope);
    const own = expr.kind === 'column' && !(node.kind === 'column' && node.levelsUp > 0);
    const column = own ? { id: expr.column, type: expr.type } : scope.level.binder.column(expr.type);
    if (!own) computed.push({ column, expr });
    columns.set(node.id, column);
  }
  return { plan: computed.length === 0 ? plan : { kind: 'extend', input: plan, computed }, columns };
}

function bindLevel(level: Level, stage: Stage, outputs: readonly Expr[]): Relation {
  const { query, binder } = level;
  if (query.unsupported) throw unsupported(query.unsupported);
  const { distinct, limit, offset, withTies } = query;
  const leading = stage === stageBeforeSort(query) ? leadingKeys(query) : [];
  const sort = reaches(stage, 'limit') ? query.sort : leading;
  const distinctKeys = distinct && !distinct.on && reaches(stage, 'distinct') ? distinct.keys : [];
  const ordered = sort.length > 0 || (reaches(stage, 'limit') && (limit || offset || distinct?.on));
  const distinctOn = ordered && distinct?.on ? distinct.keys : [];
  const keyTargets = [...distinctKeys, ...distinctOn, ...sort.map(({ target }) => target)];

  const step = bindUpToWindows(level, stage);
  const projected = project(step, [...outputs, ...keyTargets.map((target) => at(query.targets, target).expr)]);
  const columnOf = ({ id }: Expr): Column => {
    const column = projected.columns.get(id);
    if (!column) throw new RangeError(`expression ${id} was not projected`);
    return column;
  };
  const target = (position: number): Computed['expr'] => {
    const { expr } = at(query.targets, position);
    return columnScalar(columnOf(expr), expr.id);
  };

  let { plan } = projected;
  // An aggregate without keys gives one row, which needs no DISTINCT. In a correlated subquery, DuckDB would fail on
  // it.
  const single = query.grouping?.keys.length === 0 && (query.grouping.sets?.length ?? 1) === 1;
  if (distinctKeys.length > 0 && !single) {
    const keys = distinctKeys.map(target).map((expr) => ({ column: binder.column(expr.type), expr }));
    for (const { column, expr } of keys) projected.columns.set(expr.id, column);
    plan = { kind: 'aggregate', input: plan, keys, groupings: [], carried: [], measures: [] };
  }
  if (ordered) {
    const [count, skip] = [limit, offset].map((expr) => expr && bindExpr(expr, { level }));
    const keys = sortKeys(sort, target);
    plan = {
      kind: 'order',
      input: plan,
      keys,
      distinctOn: distinctOn.map(target),
      limit: count,
      offset: skip,
      keeps: leading.length > 0 ? 'candidates' : withTies ? 'ties' : 'rows',
    };
  }
  return { plan, columns: outputs.map(columnOf) };
}

/** The plan that runs a query level up to `stage` and returns `outputs`. Throws Decline if there is none. */
export function bindQuery(query: Query, stage: Stage, outputs: readonly Expr[]): Program {
  let lastColumn = 0;
  const levelOf = (below: Query, outer: BindScope | undefined): Level => ({
    binder,
    query: below,
    outer,
    ranges: new Map(),
    ctes: new Map(),
    working: new Map(),
    correlated: false,
  });
  const binder: Binder = {
    ctes: [],
    column: (type) => ({ id: ++lastColumn, type }),
    subquery(below, outer): ReturnType<Binder['subquery']> {
      const level = levelOf(below, outer);
      const relation = bindLevel(level, 'whole', resultsOf(below));
      return { ...relation, correlated: level.correlated };
    },
  };
  return { ...bindLevel(levelOf(query, undefined), stage, outputs), ctes: binder.ctes };
}
