// Traversals of the query tree that the shim sends. traverse.ts has those of the typed plan.
import type { Expr, From, Query } from '../protocol/tree.js';

/** An expression's subexpressions at the same query level. */
export function childrenOf(expr: Expr): readonly Expr[] {
  switch (expr.kind) {
    case 'column':
    case 'parameter':
    case 'sublinkColumn':
      return [];
    case 'case':
      return [...expr.branches.flatMap(({ when, result }) => [when, result]), expr.otherwise];
    case 'sublink':
      return expr.test ? [expr.test] : [];
    case 'aggregate':
      return [...expr.args, ...expr.order.map((key) => key.expr), ...(expr.filter ? [expr.filter] : [])];
    case 'window':
      return [...expr.args, ...(expr.filter ? [expr.filter] : [])];
    default:
      return expr.args;
  }
}

/** The expressions and all that they hold at the same query level. */
export function descendants(exprs: readonly Expr[]): readonly Expr[] {
  const found: Expr[] = [];
  const visit = (expr: Expr): void => {
    found.push(expr);
    childrenOf(expr).forEach(visit);
  };
  exprs.forEach(visit);
  return found;
}

function joinConditions(from: From): readonly Expr[] {
  if (from.kind === 'range') return [];
  return [...joinConditions(from.left), ...joinConditions(from.right), ...(from.on ? [from.on] : [])];
}

/** Every outermost expression of one query level. */
export function expressionsOf(query: Query): readonly Expr[] {
  const inRanges = query.ranges.flatMap((range) => {
    if (range.kind === 'table') return range.policies;
    return range.kind === 'function' ? [range.call] : range.kind === 'values' ? range.rows.flat() : [];
  });
  const clauses = [query.where, query.having, query.limit, query.offset].filter((expr) => expr !== undefined);
  return [...inRanges, ...query.from.flatMap(joinConditions), ...clauses, ...query.targets.map(({ expr }) => expr)];
}

export function sublinkQueries(exprs: readonly Expr[]): readonly Query[] {
  return descendants(exprs).flatMap((expr) => (expr.kind === 'sublink' ? [expr.query] : []));
}

/** The levels directly below this one. */
export function subqueriesOf(query: Query): readonly Query[] {
  return [
    ...query.ctes.map((cte) => cte.query),
    ...query.ranges.flatMap((range) => (range.kind === 'subquery' ? [range.query] : [])),
    ...sublinkQueries(expressionsOf(query)),
  ];
}

/** Whether `test` holds for the query or a level below it. `depth` is how far below. */
export function someLevel(query: Query, test: (level: Query, depth: number) => boolean, depth = 0): boolean {
  return test(query, depth) || subqueriesOf(query).some((below) => someLevel(below, test, depth + 1));
}

/** Whether the query reads a column or a CTE of one around it. */
export function readsOutside(query: Query): boolean {
  return someLevel(
    query,
    (level, depth) =>
      level.ranges.some((range) => range.kind === 'cte' && range.levelsUp > depth) ||
      descendants(expressionsOf(level)).some((expr) => expr.kind === 'column' && expr.levelsUp > depth),
  );
}
