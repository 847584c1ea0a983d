// The typed plan: relational operators over columns that are numbered once for the whole fragment.
import type { AggregateKernel } from '../kernels/kernel.js';
import type { Direction, NodeId, Parameter, TableRange, Window } from '../protocol/tree.js';
import type { Collation, PgType } from '../protocol/type.js';

export type ColumnId = number;

export interface Column {
  readonly id: ColumnId;
  readonly type: PgType;
}

/** Every scalar keeps the id of its node in the tree, so that a lookup can name it to the shim. */
interface Typed {
  readonly id: NodeId;
  readonly type: PgType;
}

export interface ColumnScalar extends Typed {
  readonly kind: 'column';
  readonly column: ColumnId;
}

export interface AppliedScalar extends Typed {
  readonly kind: 'call' | 'any' | 'all' | 'distinct' | 'nullif';
  readonly signature: string;
  readonly collation?: Collation;
  readonly args: readonly Scalar[];
}

export interface ShortCircuitScalar extends Typed {
  readonly kind: 'and' | 'or' | 'coalesce';
  readonly args: readonly Scalar[];
}

export interface CaseScalar extends Typed {
  readonly kind: 'case';
  readonly branches: readonly { readonly when: Scalar; readonly result: Scalar }[];
  readonly otherwise: Scalar;
}

export interface SublinkScalar extends Typed, Relation {
  readonly kind: 'sublink';
  readonly form: 'exists' | 'scalar' | 'array' | 'any' | 'all';
  readonly test?: Scalar;
}

export type Scalar = ColumnScalar | Parameter | AppliedScalar | ShortCircuitScalar | CaseScalar | SublinkScalar;

export interface Computed {
  readonly column: Column;
  readonly expr: Scalar;
}

export interface SortKey extends Direction {
  readonly expr: Scalar;
}

export interface Measure {
  /** Absent for one that the query does not spell out. */
  readonly id?: NodeId;
  readonly column: Column;
  readonly signature: string;
  readonly collation?: Collation;
  readonly args: readonly Scalar[];
  readonly distinct: boolean;
  readonly order: readonly SortKey[];
  readonly filter?: Scalar;
  /** Set if nothing in the fragment reads the result. */
  readonly printed?: boolean;
  /** In place of the signature's own, as where a rewrite merges stored states. */
  readonly kernel?: AggregateKernel;
}

export type Bound =
  { readonly kind: 'unbounded' | 'current' } | { readonly kind: 'preceding' | 'following'; readonly offset: Scalar };

export interface WindowMeasure extends Measure {
  readonly over: Pick<Window, 'mode' | 'exclude'> & {
    readonly partition: readonly Scalar[];
    readonly order: readonly SortKey[];
    readonly start: Bound;
    readonly end: Bound;
  };
}

export interface ScanPlan {
  readonly kind: 'scan';
  readonly table: TableRange;
  readonly columns: readonly { readonly column: Column; readonly attnum: number }[];
}

/** With no columns and one row, this is the input of a query that has no FROM. */
export interface ValuesPlan {
  readonly kind: 'values';
  readonly columns: readonly Column[];
  readonly rows: readonly (readonly Scalar[])[];
}

export interface FunctionPlan {
  readonly kind: 'function';
  readonly range: NodeId;
  readonly call: Scalar;
  readonly columns: readonly (Column & { readonly name: string })[];
  readonly ordinality?: Column;
}

/** Reads a CTE. Each of `columns` is another name of the CTE's column `source`. */
export interface CtePlan {
  readonly kind: 'cte';
  readonly cte: number;
  readonly columns: readonly { readonly column: Column; readonly source: Column }[];
}

/** The right side may read the columns of the left. */
export interface JoinPlan {
  readonly kind: 'join';
  readonly type: 'inner' | 'left' | 'full';
  readonly left: Plan;
  readonly right: Plan;
  readonly conditions: readonly Scalar[];
}

export interface AggregatePlan {
  readonly kind: 'aggregate';
  readonly input: Plan;
  readonly keys: readonly Computed[];
  /** Positions in `keys`, here and in `groupings`. */
  readonly sets?: readonly (readonly number[])[];
  readonly groupings: readonly { readonly column: Column; readonly keys: readonly number[] }[];
  /** Columns that a grouped primary key determines. */
  readonly carried: readonly Computed[];
  readonly measures: readonly Measure[];
}

export interface WindowPlan {
  readonly kind: 'window';
  readonly input: Plan;
  readonly measures: readonly WindowMeasure[];
}

export interface OrderPlan {
  readonly kind: 'order';
  readonly input: Plan;
  readonly keys: readonly SortKey[];
  readonly distinctOn: readonly Scalar[];
  readonly limit?: Scalar;
  readonly offset?: Scalar;
  /** `contenders` are all the rows up to the limit's last and its ties, with none skipped and in any order. */
  readonly keeps: 'rows' | 'ties' | 'contenders';
}

export interface SetPlan {
  readonly kind: 'set';
  readonly operator: 'union' | 'intersect' | 'except';
  readonly all: boolean;
  /** Two, or more for a union. */
  readonly arms: readonly Relation[];
  readonly columns: readonly Column[];
}

export type Plan =
  | ScanPlan
  | ValuesPlan
  | FunctionPlan
  | CtePlan
  | JoinPlan
  | AggregatePlan
  | WindowPlan
  | OrderPlan
  | SetPlan
  | { readonly kind: 'filter'; readonly input: Plan; readonly conditions: readonly Scalar[] }
  /** Adds columns to those of its input. */
  | { readonly kind: 'extend'; readonly input: Plan; readonly computed: readonly Computed[] }
  /**
   * A policy or a view may hide rows here, so lookups above it must see only the rows that come out. Where those
   * rows are `secret`, so must anything that can raise.
   */
  | { readonly kind: 'fence'; readonly input: Plan; readonly secret: boolean };

export interface Relation {
  readonly plan: Plan;
  readonly columns: readonly Column[];
}

/** A CTE reads only those before it, and no column from outside. */
export interface Program extends Relation {
  readonly ctes: readonly Relation[];
}

export function columnScalar(column: Column, id: NodeId): ColumnScalar {
  return { kind: 'column', id, type: column.type, column: column.id };
}

/** A scalar's operands, apart from a sublink's plan. */
export function operandsOf(scalar: Scalar): readonly Scalar[] {
  switch (scalar.kind) {
    case 'column':
    case 'parameter':
      return [];
    case 'case':
      return [...scalar.branches.flatMap(({ when, result }) => [when, result]), scalar.otherwise];
    case 'sublink':
      return scalar.test ? [scalar.test] : [];
    default:
      return scalar.args;
  }
}
