// Binds a query level's FROM and WHERE, or its set operation, as the operators that give the level its input rows.
import { Decline } from '../../kernels/decline.js';
import { at } from '../../kernels/value.js';
import { INT8 } from '../../protocol/builtins.js';
import type { From, FunctionRange, Range, SetTree, TableRange } from '../../protocol/tree.js';
import type { Column, Cte, CtePlan, Plan, Relation, Scalar } from '../plan.js';
import { bindConditions, bindExpr } from './expr.js';
import { type Binder, type BindScope, type Level, markCorrelated, scopeAbove, unsupported } from './scope.js';

export function filtered(input: Plan, conditions: readonly Scalar[]): Plan {
  return conditions.length === 0 ? input : { kind: 'filter', input, conditions };
}

export function notMirrored({ name, id }: TableRange): Decline {
  return new Decline('not-mirrored', `${name} is not mirrored`, id);
}

/**
 * A scan, with a filter and a fence for each row-security policy. The tree does not list a table's columns, so the scan
 * gains each one when an expression first refers to it.
 */
function bindTable(table: TableRange, position: number, scope: BindScope): Plan {
  if (table.source === 'none') throw notMirrored(table);
  const columns: { column: Column; attnum: number }[] = [];
  scope.level.ranges.set(position, (attnum, type) => {
    const known = columns.find((each) => each.attnum === attnum)?.column;
    const column = known ?? scope.level.binder.column(type);
    if (!known) columns.push({ column, attnum });
    return column;
  });
  return table.policies.reduce<Plan>(
    (input, policy) => ({ kind: 'fence', input: filtered(input, bindConditions(policy, scope)), isBarrier: true }),
    { kind: 'scan', table, columns },
  );
}

function bindFunction(range: FunctionRange, scope: BindScope): Relation {
  const { binder } = scope.level;
  const columns = range.columns.map(({ name, type }) => ({ ...binder.column(type), name }));
  const ordinality = range.ordinality ? binder.column(INT8) : undefined;
  return {
    plan: { kind: 'function', range: range.id, call: bindExpr(range.call, scope), columns, ordinality },
    columns: ordinality ? [...columns, ordinality] : columns,
  };
}

function readCte(cte: CtePlan['cte'], originals: readonly Column[], binder: Binder): Relation {
  const columns = originals.map((original) => ({ column: binder.column(original.type), original }));
  return { plan: { kind: 'cte', cte, columns }, columns: columns.map(({ column }) => column) };
}

/** Binds the query of one of the level's CTEs. */
function bindDefinition(name: string, level: Level): Cte & { readonly correlated: boolean } {
  const { binder } = level;
  const definition = level.query.ctes.find((each) => each.name === name);
  if (!definition) throw new RangeError('a query reads a CTE that it does not have');
  const { query, recursive } = definition;
  if (!recursive) return binder.subquery(query, { level });
  const union = query.setOperation;
  if (union?.kind !== 'union' || union.right.kind !== 'range') throw unsupported('a set operation in a recursive term');
  const working = union.types.map((type) => binder.column(type));
  level.working.set(name, working);
  const bound = binder.subquery(query, { level });
  level.working.delete(name);
  if (bound.correlated) throw unsupported('a recursive query that reads from the query around it');
  return { ...bound, working };
}

/** Whether PostgreSQL may stop reading the level's rows before their end. */
function mayStopEarly({ query, outer }: Level): boolean {
  if (query.grouping || query.sort.length > 0) return false;
  return (
    query.limit !== undefined || (outer !== undefined && (outer.readsOneRow === true || mayStopEarly(outer.level)))
  );
}

function bindCte(name: string, levelsUp: number, scope: BindScope): Relation {
  const { level } = scopeAbove(scope, levelsUp);
  const { binder } = level;
  const working = level.working.get(name);
  if (working) {
    // Whatever lies between here and the recursive union has other rows in each round.
    markCorrelated(scope, levelsUp - 1);
    return readCte('working', working, binder);
  }
  // PostgreSQL computes only the rows that are read, so such a query may rely on that to end.
  if (level.query.ctes.some((each) => each.name === name && each.recursive) && mayStopEarly(scope.level))
    throw unsupported('a recursive query that a LIMIT or an EXISTS may end');
  let cte = level.ctes.get(name);
  if (cte === undefined) {
    const { correlated, ...definition } = bindDefinition(name, level);
    // A CTE that reads a row of an outer query cannot be computed ahead, so each use of it gets its own copy.
    if (correlated) {
      markCorrelated(scope, levelsUp);
      return definition;
    }
    cte = binder.ctes.push(definition) - 1;
    level.ctes.set(name, cte);
  }
  return readCte(cte, at(binder.ctes, cte).columns, binder);
}

function bindDerived(range: Exclude<Range, TableRange>, scope: BindScope): Relation {
  switch (range.kind) {
    case 'subquery':
      return scope.level.binder.subquery(range.query, scope);
    case 'cte':
      return bindCte(range.name, range.levelsUp, scope);
    case 'function':
      return bindFunction(range, scope);
    case 'values': {
      const rows = range.rows.map((row) => row.map((expr) => bindExpr(expr, scope)));
      const columns = at(rows, 0).map(({ type }) => scope.level.binder.column(type));
      return { plan: { kind: 'values', columns, rows }, columns };
    }
    case 'unused':
      throw unsupported('this item of FROM');
    case 'unsupported':
      throw unsupported(range.what);
  }
}

function bindItem(item: From, scope: BindScope): Plan {
  if (item.kind === 'join') {
    const sides = [bindItem(item.left, scope), bindItem(item.right, scope)] as const;
    const conditions = bindConditions(item.on, scope);
    return item.type === 'right'
      ? { kind: 'join', type: 'left', left: sides[1], right: sides[0], conditions }
      : { kind: 'join', type: item.type, left: sides[0], right: sides[1], conditions };
  }
  const range = at(scope.level.query.ranges, item.range);
  if (range.kind === 'table') return bindTable(range, item.range, scope);
  const { plan, columns } = bindDerived(range, scope);
  scope.level.ranges.set(item.range, (column) => at(columns, column - 1));
  const isBarrier = range.kind === 'subquery' && range.barrier;
  return range.kind === 'subquery' || range.kind === 'cte' ? { kind: 'fence', input: plan, isBarrier } : plan;
}

function bindSet(tree: SetTree, scope: BindScope): Relation {
  if (tree.kind === 'range') {
    const range = at(scope.level.query.ranges, tree.range);
    if (range.kind !== 'subquery') throw unsupported('this arm of a set operation');
    return bindDerived(range, scope);
  }
  const columns = tree.types.map((type) => scope.level.binder.column(type));
  const arms = [tree.left, tree.right].flatMap((side) => {
    const arm = bindSet(side, scope);
    const { plan } = arm;
    const merges = side.kind === 'union' && tree.kind === 'union' && side.all && plan.kind === 'set';
    return merges && side.types.every((type, index) => type.oid === tree.types[index]?.oid) ? plan.arms : [arm];
  });
  return { plan: { kind: 'set', operator: tree.kind, all: tree.all, arms, columns }, columns };
}

function leftmostRange(tree: SetTree): number {
  return tree.kind === 'range' ? tree.range : leftmostRange(tree.left);
}

/** The level's input rows: its FROM and WHERE, or its set operation. */
export function bindInput(scope: BindScope): Plan {
  const { setOperation, from, where } = scope.level.query;
  if (setOperation) {
    const { plan, columns } = bindSet(setOperation, scope);
    scope.level.ranges.set(leftmostRange(setOperation), (column) => at(columns, column - 1));
    return plan;
  }
  const [first = { kind: 'values', columns: [], rows: [[]] }, ...others] = from.map((item) => bindItem(item, scope));
  const joined = others.reduce<Plan>(
    (left, right) => ({ kind: 'join', type: 'inner', left, right, conditions: [] }),
    first,
  );
  return filtered(joined, bindConditions(where, scope));
}
