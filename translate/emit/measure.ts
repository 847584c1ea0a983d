// Applies the kernel of an aggregate or window function. FILTER, DISTINCT and ORDER BY are dealt with here, for all
// kernels.
import { Decline } from '../../kernels/decline.js';
import type { AggregateSite, OrderedArgument } from '../../kernels/kernel.js';
import { duck, EMPTY, joinSql, quote, type Sql, sqlName } from '../../kernels/sql.js';
import { AGGREGATES } from '../../kernels/table.js';
import { mapParts, type Value } from '../../kernels/value.js';
import type { Direction } from '../../protocol/tree.js';
import type { Measure, Scalar, WindowMeasure } from '../plan.js';
import { itemOf, lookUpAggregate } from './aggregate-lookup.js';
import { orderBy } from './from-clause.js';
import { keyOrRank, keysOrRanks } from './lookup.js';
import { inputsOf, lower } from './scalar.js';
import { define, guarded, readsOuter, type Scope, share, siteOf, withGuard } from './scope.js';
import { narrowArgument } from './text-order.js';

/** The operator that computes a measure's states: a grouping, a window, or the recipe of a rollup. */
export interface Accumulator {
  /** Adds a call of a DuckDB aggregate to the operator, and returns the column that holds its result. */
  state(call: Sql): Sql;
  /**
   * Gives a variant of `state` for DISTINCT. It passes each call a condition to filter by, which is true for just one
   * of a group's rows that have the same keys.
   */
  distinctBy(keys: readonly Sql[]): (call: (first: Sql) => Sql) => Sql;
  /** Whether an aggregate without ORDER BY should still take rows in the order of a sorted subquery. */
  readonly followsInput: boolean;
  /** Set if PostgreSQL can be asked about each of the operator's rows, as about the groups of a query. */
  readonly allowsLookup?: boolean;
  /** Set if each state is computed from all the rows. */
  readonly isOneGroup?: boolean;
}

export function directionOf({ descending, nullsFirst }: Direction): Sql {
  return duck`${descending ? 'DESC' : 'ASC'} NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
}

const ASCENDING: Direction = { descending: false, nullsFirst: false };

function filterOf(conditions: readonly Sql[]): Sql {
  return conditions.length > 0 ? duck` FILTER (WHERE ${joinSql(conditions, ' AND ')})` : EMPTY;
}

function refusalOf({ signature, id }: Measure): Decline {
  return new Decline('no-kernel', `sift cannot compute ${signature} exactly here`, id);
}

/** Defines the measure's column, once its operator has been written. */
type Finish = (after: Scope) => void;

/** For a measure that has no kernel. `scope` is that of the rows that pass its `filter`. */
function applyLookup(measure: Measure, scope: Scope, filter: Sql | undefined, accumulator: Accumulator): Finish {
  const { id, column, args, order, distinct } = measure;
  if (!accumulator.allowsLookup || id === undefined || measure.noLookup || column.type.local) throw refusalOf(measure);
  const inputs = inputsOf(args.map((arg) => lower(arg, scope)));
  const where = filterOf(filter ? [filter] : []);
  const count = duck`SELECT count(*)${where} ${scope.fromClause.clausesFor([where])}`;
  if (readsOuter(scope.outer, count)) throw refusalOf(measure);
  scope.emitter.lookupRunner.requireFewRows(scope.emitter.statement(count));
  // PostgreSQL sorts the values of a DISTINCT in any case.
  const keys = (distinct ? [] : order).map((item) => ({
    key: guarded(scope, keyOrRank(scope, scope.emitter.scalar(item.expr, scope), 'order')),
    direction: directionOf(item),
  }));
  const sorted = orderBy(order.length > 0 ? keys : scope.fromClause.order);
  const list = accumulator.state(duck`list(${guarded(scope, itemOf(inputs))} ${sorted})${where}`);
  return (after) => {
    if (readsOuter(after.outer, after.fromClause.clauses())) throw refusalOf(measure);
    define(after, column, lookUpAggregate(after, id, column.type, inputs, list));
  };
}

/** Registers the measure's states. The caller writes the operator, and then calls the result. */
export function applyMeasure(measure: Measure | WindowMeasure, input: Scope, accumulator: Accumulator): Finish {
  const { column, signature, collation } = measure;
  const filter = measure.filter && share(input, input.emitter.scalar(measure.filter, input).sql);
  // DuckDB evaluates the arguments even for the rows that FILTER drops, where they could raise, so the filter guards
  // them.
  const scope = filter ? withGuard(input, filter) : input;
  const isLocal = [column, ...measure.args].some(({ type }) => type.local);
  const kernel = measure.kernel ?? (isLocal ? undefined : AGGREGATES.get(signature));
  if (!kernel) return applyLookup(measure, scope, filter, accumulator);

  const argument = (scalar: Scalar): Value => {
    const value = input.emitter.scalar(scalar, scope);
    if (value.constant !== undefined) return value;
    return mapParts(value, (part) =>
      value.rest.length > 0 ? share(input, guarded(scope, part)) : guarded(scope, part),
    );
  };
  const key: AggregateSite['key'] = (value, need) =>
    guarded(scope, keyOrRank(scope, value, need, value.type.collation && collation));
  const args = measure.args
    .map(argument)
    .map((value) => (accumulator.isOneGroup ? narrowArgument(input, measure, value, filter) : value));
  const ordered = (value: Value, direction: Direction): OrderedArgument => {
    let known: Sql | undefined;
    return {
      ...direction,
      value,
      key: () => (known ??= guarded(scope, keyOrRank(scope, value, 'order'))),
      keysBeside(constant): readonly [Sql, Sql] {
        const [own, other] = keysOrRanks(scope, value, constant);
        return [guarded(scope, own), other];
      },
    };
  };
  const order = measure.order.map((item) => ordered(argument(item.expr), item));
  // PostgreSQL finds distinct values by sorting them, and people rely on that order, as in `array_agg(DISTINCT x)`.
  const implied = measure.distinct ? args.filter(({ constant }) => constant === undefined) : [];
  const sorting = [
    ...order,
    ...(order.length < implied.length ? implied : []).map((value) => ordered(value, ASCENDING)),
  ];

  const conditions = filter ? [filter] : [];
  const distinctKeys = measure.distinct ? args.map((value) => key(value, 'equality')) : [];
  const counts = measure.distinct && signature === 'count(any)';
  const counted = measure.countsRows ? duck`row(${distinctKeys})` : joinSql(distinctKeys);
  let distinct: ReturnType<Accumulator['distinctBy']> | undefined;
  const state = (name: string, inside: Sql): Sql => {
    const call = (...more: Sql[]): Sql => duck`${sqlName(name)}(${inside})${filterOf([...conditions, ...more])}`;
    if (!measure.distinct || counts) return accumulator.state(call());
    distinct ??= accumulator.distinctBy([...conditions, ...distinctKeys]);
    return distinct(call);
  };
  const distinctList: AggregateSite['distinctList'] = (value) => {
    const [sort] = sorting;
    if (!sort?.value.sql.equals(value.sql) || sorting.length > 1 || !distinctKeys[0]?.equals(guarded(scope, value.sql)))
      return undefined;
    const pairs = accumulator.state(duck`list(DISTINCT row(${sort.key()}, ${value.sql}))${filterOf(conditions)}`);
    return duck`list_transform(list_sort(${pairs}, ${quote(sort.descending ? 'DESC' : 'ASC')}), lambda pair: pair[2])`;
  };
  const ordering = (): Sql =>
    orderBy(
      sorting.length === 0 && accumulator.followsInput
        ? input.fromClause.order
        : sorting.map((item) => ({ key: item.key(), direction: directionOf(item) })),
    );

  const result = kernel(
    {
      ...siteOf(scope, column.type, collation),
      order,
      windowed: 'over' in measure,
      allRowsTie: 'over' in measure && measure.over.order.length === 0,
      isFinalOutput: measure.isFinalOutput === true,
      key,
      distinctList,
      state: (name, ...sqls) => state(name, counts ? duck`DISTINCT ${counted}` : joinSql(sqls)),
      orderedState: (name, ...sqls) => state(name, duck`${sqls} ${ordering()}`),
    },
    ...args,
  );
  return (after) => {
    const value = typeof result === 'function' ? result(siteOf(after, column.type, collation)) : result;
    if (!value) throw refusalOf(measure);
    define(after, column, value);
  };
}
