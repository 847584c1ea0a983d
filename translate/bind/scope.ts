import { Decline } from '../../kernels/decline.js';
import type { AggregateCall, Expr, GroupingCall, Query, WindowCall } from '../../protocol/tree.js';
import type { PgType } from '../../protocol/type.js';
import type { Column, Relation } from '../plan.js';

/** What binding one fragment shares among its query levels. */
export interface Binder {
  column(type: PgType): Column;
  /** Binds a whole query below `outer`. `correlated` says whether it reads a column from there. */
  subquery(query: Query, outer: Scope): Relation & { readonly correlated: boolean };
  readonly ctes: Relation[];
}

type RangeColumns = (column: number, type: PgType) => Column;

/** One query level while it is being bound. */
export interface Level {
  readonly binder: Binder;
  readonly query: Query;
  readonly outer: Scope | undefined;
  readonly ranges: Map<number, RangeColumns>;
  /** The positions in `Binder.ctes` of this level's CTEs that were bound already. */
  readonly ctes: Map<string, number>;
  correlated: boolean;
}

/** The columns that come out of a level's grouping. */
export interface Groups {
  key(expr: Expr): Column | undefined;
  /** For a column of the level's input that stands outside any aggregate. */
  grouped(input: Column): Column;
  measure(call: AggregateCall | GroupingCall): Column;
}

/** What an expression may refer to, which depends on the clause that it stands in. */
export interface Scope {
  readonly level: Level;
  readonly groups?: Groups;
  readonly windows?: (call: WindowCall) => Column;
  readonly sublinkRow?: readonly Column[];
}

export function unsupported(what: string): Decline {
  return new Decline('unsupported', `sift does not run ${what}`);
}

export function scopeAbove(scope: Scope, levelsUp: number): Scope {
  if (levelsUp === 0) return scope;
  if (!scope.level.outer) throw new Decline('correlated', 'the subquery reads from the query around it');
  return scopeAbove(scope.level.outer, levelsUp - 1);
}
