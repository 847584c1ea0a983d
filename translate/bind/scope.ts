// What the binder keeps track of: the fragment as a whole, each query level, and what an expression may refer to.
import { Decline } from '../../kernels/decline.js';
import type { AggregateCall, Expr, GroupingCall, Query, WindowCall } from '../../protocol/tree.js';
import type { PgType } from '../../protocol/type.js';
import type { Column, Cte, Relation } from '../plan.js';

/** What binding one fragment shares among its query levels. */
export interface Binder {
  /** A new column, whose id is unique in the fragment. */
  column(type: PgType): Column;
  /** Binds a whole query below `outer`. `correlated` says whether it reads a column from there. */
  subquery(query: Query, outer: BindScope): Relation & { readonly correlated: boolean };
  readonly ctes: Cte[];
}

/** Gives the plan's column for a column number of one item of FROM. */
type RangeColumns = (column: number, type: PgType) => Column;

/** One query level while it is being bound. */
export interface Level {
  readonly binder: Binder;
  readonly query: Query;
  readonly outer: BindScope | undefined;
  readonly ranges: Map<number, RangeColumns>;
  /** The positions in `Binder.ctes` of this level's CTEs that were bound already. */
  readonly ctes: Map<string, number>;
  /** The columns of the working table, for each of its recursive CTEs that is being bound. */
  readonly working: Map<string, readonly Column[]>;
  /** Set once something in the level has read a column of a query around it. */
  correlated: boolean;
}

/** The columns that come out of a level's grouping. */
export interface GroupedColumns {
  /** The column of the grouping key that the expression is, if it is one. */
  key(expr: Expr): Column | undefined;
  /** The column after the grouping for an input column that is used outside any aggregate. */
  grouped(input: Column): Column;
  measure(call: AggregateCall | GroupingCall): Column;
}

/** What an expression may refer to, which depends on the clause that it stands in. */
export interface BindScope {
  readonly level: Level;
  readonly groups?: GroupedColumns;
  readonly windows?: (call: WindowCall) => Column;
  readonly sublinkRow?: readonly Column[];
  /** Set in the scope that an EXISTS gives its subquery as the outer one. */
  readonly readsOneRow?: boolean;
}

/** `what` is a noun phrase, such as `system columns`. */
export function unsupported(what: string): Decline {
  return new Decline('unsupported', `sift does not run ${what}`);
}

/** The scope so many query levels further out. Throws Decline if that lies outside the fragment. */
export function scopeAbove(scope: BindScope, levelsUp: number): BindScope {
  if (levelsUp === 0) return scope;
  if (!scope.level.outer) throw new Decline('correlated', 'the subquery reads from the query around it');
  return scopeAbove(scope.level.outer, levelsUp - 1);
}

/** Notes that this level and those around it, so many in all, read something from further out. */
export function markCorrelated(scope: BindScope, levels: number): void {
  for (let up = 0; up < levels; up++) scopeAbove(scope, up).level.correlated = true;
}
