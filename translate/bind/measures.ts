// Binds grouping and windows. A measure is one call of an aggregate or window function. The tree does not list them, so
// the operator starts with none, and gains each one when a later clause refers to it.
import { at } from '../../kernels/value.js';
import type { AggregateCall, Expr, FrameBound, NodeId, Query, SortTarget, WindowCall } from '../../protocol/tree.js';
import {
  type Column,
  type Computed,
  columnScalar,
  type Measure,
  type Plan,
  type Scalar,
  type SortKey,
  type WindowBound,
  type WindowMeasure,
} from '../plan.js';
import { obstacleInSets } from '../set-keys.js';
import { bindExpr } from './expr.js';
import { type BindScope, type GroupedColumns, unsupported } from './scope.js';

/** The plan so far, and the scope in which the next clause's expressions are bound. */
export interface PlanInScope {
  readonly plan: Plan;
  readonly scope: BindScope;
}

/** Equal calls have the same id in the tree, so this makes them share one column. */
function once<T extends { readonly id: NodeId }>(make: (node: T) => Column): (node: T) => Column {
  const made = new Map<NodeId, Column>();
  return (node) => {
    const column = made.get(node.id) ?? make(node);
    made.set(node.id, column);
    return column;
  };
}

/** The fields of the row that the call counts the distinct values of, if it does. */
function countedFields(call: AggregateCall | WindowCall): readonly Expr[] | undefined {
  if (call.kind !== 'aggregate' || !call.distinct || call.signature !== 'count(any)' || call.order.length > 0)
    return undefined;
  const row = at(call.args, 0);
  // A named type has collations of its own for its fields.
  const isRow = row.kind === 'call' && row.signature === 'ROW' && row.type.name === 'record';
  return isRow && row.args.length > 0 ? row.args : undefined;
}

function bindMeasure(call: AggregateCall | WindowCall, scope: BindScope): Measure {
  const { distinct = false, order = [], noLookup } = call.kind === 'aggregate' ? call : {};
  const fields = countedFields(call);
  return {
    id: call.id,
    column: scope.level.binder.column(call.type),
    signature: call.signature,
    collation: call.collation,
    args: (fields ?? call.args).map((arg) => bindExpr(arg, scope)),
    distinct,
    ...(fields && { countsRows: true }),
    ...(noLookup && { noLookup }),
    order: order.map((key) => ({ ...key, expr: bindExpr(key.expr, scope) })),
    filter: call.filter && bindExpr(call.filter, scope),
  };
}

export function bindGrouping(
  { plan: input, scope }: PlanInScope,
  grouping: NonNullable<Query['grouping']>,
): PlanInScope {
  const { binder, query } = scope.level;
  const obstacle = obstacleInSets(query);
  if (obstacle) throw unsupported(obstacle);
  const exprs = grouping.keys.map((target) => at(query.targets, target).expr);
  const keys = exprs.map((expr) => ({ column: binder.column(expr.type), expr: bindExpr(expr, scope) }));
  const keyPosition = (id: NodeId): number => exprs.findIndex((expr) => expr.id === id);
  const carried: Computed[] = [];
  const measures: Measure[] = [];
  const groupings: { column: Column; keys: number[] }[] = [];

  const groups: GroupedColumns = {
    key: (expr) => (expr.kind === 'parameter' && !grouping.sets ? undefined : keys[keyPosition(expr.id)]?.column),
    grouped(source): Column {
      const known = [...keys, ...carried].find(({ expr }) => expr.kind === 'column' && expr.column === source.id);
      if (known) return known.column;
      const column = binder.column(source.type);
      carried.push({ column, expr: columnScalar(source, query.id) });
      return column;
    },
    measure: once((call) => {
      if (call.kind === 'aggregate') return at(measures, measures.push(bindMeasure(call, scope)) - 1).column;
      const column = binder.column(call.type);
      groupings.push({ column, keys: call.args.map((arg) => keyPosition(arg.id)) });
      return column;
    }),
  };
  const sets = grouping.sets?.map((set) => set.map((target) => keyPosition(at(query.targets, target).expr.id)));
  return { plan: { kind: 'aggregate', input, keys, sets, groupings, carried, measures }, scope: { ...scope, groups } };
}

export function sortKeys(targets: readonly SortTarget[], target: (position: number) => Scalar): readonly SortKey[] {
  return targets.map((key) => ({ descending: key.descending, nullsFirst: key.nullsFirst, expr: target(key.target) }));
}

export function bindWindows({ plan: input, scope }: PlanInScope): PlanInScope {
  const { query } = scope.level;
  const target = (position: number): Scalar => bindExpr(at(query.targets, position).expr, scope);
  const bound = (edge: FrameBound): WindowBound =>
    'offset' in edge ? { kind: edge.kind, offset: bindExpr(edge.offset, scope) } : edge;
  const measures: WindowMeasure[] = [];
  const windows = once((call: WindowCall) => {
    const { partition, order, mode, start, end, exclude } = at(query.windows, call.window);
    const over = {
      partition: partition.map(target),
      order: sortKeys(order, target),
      mode,
      start: bound(start),
      end: bound(end),
      exclude,
    };
    return at(measures, measures.push({ ...bindMeasure(call, scope), over }) - 1).column;
  });
  return { plan: { kind: 'window', input, measures }, scope: { ...scope, windows } };
}
