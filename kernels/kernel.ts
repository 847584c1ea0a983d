// A kernel gives PostgreSQL's value, or SQL that raises, or returns undefined to refuse these arguments.
import type { Direction } from '../protocol/tree.js';
import type { Collation, PgType } from '../protocol/type.js';
import type { Sql } from './sql.js';
import type { KeyNeed } from './types/codec.js';
import { native, type Value } from './value.js';
import type { Zone } from './zone.js';

export interface Session {
  /** The zone that AT TIME ZONE means by a name, or else the session's. Undefined if only PostgreSQL can follow it. */
  zone(name?: string): Zone | undefined;
  /** Whether the session prints dates, intervals, floats and bytea in the canonical way. */
  readonly canonicalOutput: boolean;
  /** Whether to go on even by a way that is likely to be slower than PostgreSQL's own. */
  readonly forced: boolean;
}

/** How much room numeric results, and ties in a top-N, get. A run starts with the fastest, and takes the next when a kernel raises. */
export const ARITHMETICS = ['narrow', 'wide', 'unlimited'] as const;
export type Arithmetic = (typeof ARITHMETICS)[number];

/** One call of a function. */
export interface Site {
  /** Of the result. */
  readonly type: PgType;
  readonly collation: Collation | undefined;
  readonly session: Session;
  readonly arithmetic: Arithmetic;
  /** For how many rows the call is likely to run: a handful, one for each group, or every row of a table. */
  readonly rows: 'few' | 'groups' | 'many';
  /** The same value, computed once, for SQL that mentions it several times. */
  share(sql: Sql): Sql;
  /** The call's value, from SQL that is exact but for the rare rows where `doubt` is true. Those go by lookup. */
  unless(doubt: Sql, value: Value): Value | undefined;
  /** What the type's output function prints for the value, if a kernel knows. */
  output(value: Value): Sql | undefined;
  /** The texts other than NULL that a VARCHAR can have here, if there are no more than `most`. It costs a query. */
  choices?(sql: Sql, most: number): readonly string[] | undefined;
}

export type ScalarKernel = (site: Site, ...args: Value[]) => Value | undefined;

type Operator = '=' | '<>' | '<' | '<=' | '>' | '>=';

/** An operator of a type's default order. It compares its operands' keys, after `align` has made them comparable. */
export interface Comparison {
  readonly operator: Operator;
  readonly align?: (site: Site, a: Value, b: Value) => readonly [Value, Value] | undefined;
}

export interface OrderedArgument extends Direction {
  readonly value: Value;
  /** What DuckDB sorts by in the value's place. */
  key(): Sql;
  /** The keys of the value and of a constant that is not NULL, which can be compared with each other. */
  keysBeside(constant: Value): readonly [Sql, Sql];
}

/** One call of an aggregate or window function. FILTER, DISTINCT and the window are already taken care of. */
export interface AggregateSite extends Site {
  /** The call's ORDER BY or WITHIN GROUP. */
  readonly order: readonly OrderedArgument[];
  readonly windowed: boolean;
  /** Set for a window that has no ORDER BY. */
  readonly allTie: boolean;
  /** Whether the result goes straight to the shim, which reads the numeric `a/b` by dividing. */
  readonly printed: boolean;
  /** Has DuckDB compute one of its own aggregates or window functions, and names the result. */
  state(name: string, ...args: Sql[]): Sql;
  /** The same for an aggregate that must see its rows in order. */
  orderedState(name: string, ...args: Sql[]): Sql;
  /** Like `keyOf`, but has PostgreSQL rank the values where DuckDB cannot compare them. */
  key(value: Value, need: KeyNeed): Sql;
}

/** Computes the result from the states, once for each group. */
type Finisher = (site: Site) => Value | undefined;

export type AggregateKernel = (site: AggregateSite, ...args: Value[]) => Value | Finisher | undefined;

/** A function in FROM, as a list with an item for each row. NULL stands for no rows. */
export interface Expansion {
  readonly list: Sql;
  columns(item: Sql): readonly Value[];
}

export interface TableSite extends Site {
  readonly columns: readonly { readonly name: string; readonly type: PgType }[];
  /** Applies another kernel, for a function that converts values to its columns' types. */
  call(signature: string, site: Site, args: readonly Value[]): Value | undefined;
}

export type TableKernel = (site: TableSite, ...args: Value[]) => Expansion | undefined;

/** Kernels by PostgreSQL signature. A cast through text is `from::to`, and a subscript is `container[]`. */
export interface Family {
  readonly scalars?: Readonly<Record<string, ScalarKernel>>;
  readonly comparisons?: Readonly<Record<string, Comparison>>;
  readonly aggregates?: Readonly<Record<string, AggregateKernel>>;
  readonly tables?: Readonly<Record<string, TableKernel>>;
}

/** The site of a call inside a lambda, from where nothing can be moved out. */
export function inLambda(site: Site, type: PgType): Site {
  return { ...site, type, share: (sql) => sql };
}

export function allNative(values: readonly Value[]): boolean {
  return values.every((value) => value.encoding.kind === 'native');
}

/** A kernel whose arguments and result are each one native DuckDB expression. */
export function spelled(spell: (...args: Sql[]) => Sql): ScalarKernel {
  return (site, ...args) => (allNative(args) ? native(site.type, spell(...args.map((arg) => arg.sql))) : undefined);
}

/** The same for a spelling that mentions an argument more than once. */
export function spelledSharing(spell: (...args: Sql[]) => Sql): ScalarKernel {
  return (site, ...args) => spelled((...sqls) => spell(...sqls.map((sql) => site.share(sql))))(site, ...args);
}

/** The argument under the result's type. */
export const retype: ScalarKernel = (site, value) => ({ ...value, type: site.type });

const OPERATORS: Readonly<Record<string, Operator>> = { eq: '=', ne: '<>', lt: '<', le: '<=', gt: '>', ge: '>=' };

/** The six comparisons of two types, from a signature with `*` in the place of `eq`, `lt` and so on. */
export function comparisons(pattern: string, align?: Comparison['align']): Record<string, Comparison> {
  return Object.fromEntries(
    Object.entries(OPERATORS).map(([name, operator]) => [pattern.replace('*', name), { operator, align }]),
  );
}

/** The entries that `make` gives for each item. */
export function forEach<T, K>(items: readonly T[], make: (item: T) => Record<string, K>): Record<string, K> {
  return Object.assign({}, ...items.map(make));
}
