// Kernels for the functions that exist only over a window. Aggregates over a window use their usual kernels.
import type { AggregateKernel, Family } from '../kernel.js';
import { cast, duck } from '../sql.js';
import { literal, unify } from '../storage.js';
import { at, mapParts, native, partsOf, type Value } from '../value.js';

/**
 * Without ORDER BY all rows tie, so the result is known. DuckDB 2.0 must not be asked for it: a window with no keys
 * gets an empty batch from each thread or UNION arm that had no rows, and dense_rank crashes on reading its first row.
 */
function ranking(name: string, whereAllTie: string): AggregateKernel {
  return (site) => (site.allRowsTie ? literal(site.type, whereAllTie) : native(site.type, site.state(name)));
}

/** Whether the argument is a constant above zero. PostgreSQL raises for one that is not, and DuckDB does not. */
function isPositive(value: Value): boolean {
  return Number(value.constant ?? 0) > 0;
}

function valueAtRow(name: string): AggregateKernel {
  return (site, value, nth?: Value) => {
    if (nth && !isPositive(nth)) return undefined;
    return mapParts({ ...value, type: site.type }, (part) => site.state(name, part, ...(nth ? [nth.sql] : [])));
  };
}

function valueAtOffset(name: 'lag' | 'lead'): AggregateKernel {
  return (site, argument, offset?: Value, otherwise?: Value) => {
    if (offset && !offset.constant) return undefined;
    const values = unify(otherwise ? [argument, otherwise] : [argument]);
    return mapParts({ ...at(values, 0), type: site.type }, (part, index) => {
      const defaults = values.slice(1).map((value) => at(partsOf(value), index));
      return site.state(name, part, offset?.sql ?? duck`1`, ...defaults);
    });
  };
}

export const window: Family = {
  aggregates: {
    'row_number()': (site) => native(site.type, site.state('row_number')),
    'rank()': ranking('rank', '1'),
    'dense_rank()': ranking('dense_rank', '1'),
    'percent_rank()': ranking('percent_rank', '0'),
    'cume_dist()': ranking('cume_dist', '1'),
    'ntile(int4)': (site, buckets) =>
      isPositive(buckets) ? native(site.type, cast(site.state('ntile', buckets.sql), 'INTEGER')) : undefined,
    'first_value(anyelement)': valueAtRow('first_value'),
    'last_value(anyelement)': valueAtRow('last_value'),
    'nth_value(anyelement,int4)': valueAtRow('nth_value'),
    'lag(anyelement)': valueAtOffset('lag'),
    'lag(anyelement,int4)': valueAtOffset('lag'),
    'lag(anycompatible,int4,anycompatible)': valueAtOffset('lag'),
    'lead(anyelement)': valueAtOffset('lead'),
    'lead(anyelement,int4)': valueAtOffset('lead'),
    'lead(anycompatible,int4,anycompatible)': valueAtOffset('lead'),
  },
};
