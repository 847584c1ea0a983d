import { Decline } from '../../kernels/decline.js';
import type { Arithmetic, Session, Site } from '../../kernels/kernel.js';
import { duck, EMPTY, raiseIf, type Sql } from '../../kernels/sql.js';
import { scalarKernel } from '../../kernels/table.js';
import { mapParts, type Rows, type Value } from '../../kernels/value.js';
import { STRING } from '../../protocol/builtins.js';
import type { Lookup } from '../../protocol/calls.js';
import type { Parameter } from '../../protocol/tree.js';
import type { Collation, PgType } from '../../protocol/type.js';
import type { Column, ColumnId, CtePlan, Plan, Scalar, ScanPlan } from '../plan.js';
import type { Budget } from './budget.js';
import { FromClause, type SelectItem } from './from-clause.js';
import type { Namer } from './namer.js';

/** Work that has to be done before the rest of the SQL can be written. */
export interface LookupRunner {
  /** Names a table that holds the rows of a query. */
  materialise(sql: Sql): Sql;
  /** The same for a lookup's distinct inputs, which may prove too many to pay. */
  collectInputs(sql: Sql): Sql;
  /** The texts in a query's one column. */
  texts(sql: Sql): readonly string[];
  /** Sends the rows of `inputs` to PostgreSQL, and loads the answer's lines. */
  ask(lookup: Lookup, inputs: Sql, answerTypes: readonly PgType[]): Rows;
}

/** What writing one fragment's SQL shares. Plans and scalars hold each other, so they meet here. */
export interface Emitter {
  readonly session: Session;
  readonly arithmetic: Arithmetic;
  readonly lookupRunner: LookupRunner;
  readonly hasFewRows: boolean;
  readonly namer: Namer;
  readonly budget: Budget;
  readonly values: Map<ColumnId, Value>;
  parameter(parameter: Parameter): Value;
  scan(plan: ScanPlan): Rows;
  cte(plan: CtePlan): FromClause;
  /** A SELECT with the CTEs that it may read. */
  statement(select: Sql): Sql;
  plan(plan: Plan, outer: Scope | undefined): FromClause;
  scalar(scalar: Scalar, scope: Scope): Value;
}

/** Where an expression stands. */
export interface Scope {
  readonly emitter: Emitter;
  readonly source: FromClause;
  readonly outer: Scope | undefined;
  /** True for the rows that reach the expression. Whatever is moved out of it must not run for the others. */
  readonly guard?: Sql;
  /** In the ON of the source's outer join, where only its sides can gain columns. */
  readonly joining?: boolean;
}

/** An expression up to this long is cheaper to repeat than to name. */
const SHORT_SQL = 48;
const LONGEST_REPEATED_SQL = 20_000;

export function guarded(scope: Scope, sql: Sql): Sql {
  return scope.guard === undefined || sql.isColumn ? sql : duck`CASE WHEN ${scope.guard} THEN ${sql} END`;
}

export function under(scope: Scope, condition: Sql): Scope {
  return { ...scope, guard: guarded(scope, duck`(${condition})`) };
}

export function readsOuter(scope: Scope | undefined, sql: Sql): boolean {
  const names = scope ? sql.columns : [];
  for (let outer = scope; outer; outer = outer.outer) {
    const { source } = outer;
    if (names.some((name) => source.has(name))) return true;
  }
  return false;
}

/** The smallest part of the scope's source that has every column that `sql` reads from it. */
export function placeFor({ source, joining = false }: Scope, sql: Sql): FromClause | undefined {
  if (!joining && !source.isJoin) return source;
  const names = sql.columns.filter((name) => source.has(name));
  let place = joining ? source.sideWith(names, true) : source;
  for (let side = place; side; side = side.sideWith(names, false)) place = side;
  return place;
}

export function share(scope: Scope, sql: Sql): Sql {
  if (sql.text.length <= SHORT_SQL) return sql;
  const moved = scope.emitter.budget.spend(guarded(scope, sql));
  const place = scope.joining ? placeFor(scope, moved) : scope.source;
  if (place) return place.add(moved);
  if (sql.text.length > LONGEST_REPEATED_SQL)
    throw new Decline('too-complex', "an outer join's condition is too complex");
  return sql;
}

export function siteOf(scope: Scope, type: PgType, collation?: Collation): Site {
  const { session, arithmetic } = scope.emitter;
  return {
    type,
    collation,
    session,
    arithmetic,
    rows: scope.source.rows,
    share: (sql) => share(scope, sql),
    // Finding the rows in doubt takes a scan of its own, so the first attempt bets that there are none.
    unless: (doubt, value) => (arithmetic === 'narrow' ? { ...value, sql: raiseIf(doubt, value.sql) } : undefined),
    output: (value) => scalarKernel('CAST VIA TEXT', value.type, STRING)?.(siteOf(scope, STRING), value)?.sql,
  };
}

export function valueOfColumn({ values }: Emitter, id: ColumnId): Value {
  const value = values.get(id);
  if (!value) throw new RangeError(`column ${id} is read before it is computed`);
  return value;
}

/** Makes the value a column of the scope's source. */
export function define({ emitter, source }: Scope, column: Column, value: Value): void {
  emitter.values.set(
    column.id,
    mapParts({ ...value, type: column.type }, (part) => source.asColumn(part)),
  );
}

/** A source over any rows, and their values under fresh names. */
export function adopt(
  namer: Namer,
  { from, values }: Rows,
  clauses: Sql = EMPTY,
): { source: FromClause; values: Value[] } {
  const items: SelectItem[] = [];
  const renamed = values.map((value) =>
    mapParts(value, (part) => {
      const column = namer.column();
      items.push({ column, sql: part });
      return column;
    }),
  );
  return { source: FromClause.select(namer, items, duck`FROM ${from} ${clauses}`), values: renamed };
}
