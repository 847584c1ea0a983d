// Applies an aggregate's or window function's kernel.
import { Decline } from '../../kernels/decline.js';
import type { AggregateSite } from '../../kernels/kernel.js';
import { AGGREGATES } from '../../kernels/table.js';
import { mapParts, type Value } from '../../kernels/value.js';
import type { Direction } from '../../protocol/tree.js';
import type { Measure, Scalar } from '../plan.js';
import { keyOrRank } from './lookup.js';
import { define, guarded, type Scope, share, siteOf, under } from './scope.js';
import { orderBy } from './source.js';

/** The operator that computes the measure's states. */
export interface Accumulator {
  /** Names the result of a DuckDB aggregate call. */
  state(call: string): string;
  /** A condition that holds for one row of each group among those with the same keys. */
  firstOf(keys: readonly string[]): string;
  /** Whether an aggregate without ORDER BY should still take rows in the order of a sorted subquery. */
  readonly followsInput: boolean;
}

export function directionOf({ descending, nullsFirst }: Direction): string {
  return `${descending ? 'DESC' : 'ASC'} NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
}

/** Registers the states, and returns what defines the measure's column once they are computed. */
export function applyMeasure(measure: Measure, input: Scope, accumulator: Accumulator): (after: Scope) => void {
  const { column, signature, collation } = measure;
  const refusal = (): Decline => new Decline('no_kernel', `sift cannot compute ${signature} exactly here`);
  const kernel = AGGREGATES.get(signature);
  if (!kernel) throw refusal();

  const filter = measure.filter && share(input, input.emitter.scalar(measure.filter, input).sql);
  // DuckDB evaluates arguments even for the rows that FILTER drops.
  const scope = filter ? under(input, filter) : input;
  const argument = (scalar: Scalar): Value => {
    const value = input.emitter.scalar(scalar, scope);
    if (value.constant !== undefined) return value;
    return mapParts(value, (part) =>
      value.rest.length > 0 ? share(input, guarded(scope, part)) : guarded(scope, part),
    );
  };
  const key: AggregateSite['key'] = (value, need) =>
    guarded(scope, keyOrRank(scope, value, need, value.type.collation && collation));
  const args = measure.args.map(argument);
  const order = measure.order.map((item) => ({ ...item, value: argument(item.expr) }));

  const conditions = filter ? [filter] : [];
  const distinctKeys = measure.distinct ? args.map((value) => key(value, 'equality')) : [];
  const counts = measure.distinct && signature === 'count(any)';
  if (measure.distinct && !counts) conditions.push(accumulator.firstOf([...conditions, ...distinctKeys]));
  const where = conditions.length > 0 ? ` FILTER (WHERE ${conditions.join(' AND ')})` : '';
  const state = (name: string, inside: string): string => accumulator.state(`${name}(${inside})${where}`);
  const ordering = (): string =>
    orderBy(
      order.length === 0 && accumulator.followsInput
        ? input.source.order
        : order.map((item) => ({
            name: guarded(scope, keyOrRank(scope, item.value, 'order')),
            direction: directionOf(item),
          })),
    );

  const result = kernel(
    {
      ...siteOf(scope, column.type, collation),
      order,
      windowed: 'over' in measure,
      key,
      state: (name, ...sqls) => state(name, counts ? `DISTINCT ${distinctKeys.join()}` : sqls.join(', ')),
      orderedState: (name, ...sqls) => state(name, `${sqls.join(', ')} ${ordering()}`),
    },
    ...args,
  );
  return (after) => {
    const value = typeof result === 'function' ? result(siteOf(after, column.type, collation)) : result;
    if (!value) throw refusal();
    define(after, column, value);
  };
}
