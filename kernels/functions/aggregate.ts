// count, sum, avg, min and max. Their states can be merged, and a finisher turns them into PostgreSQL's result.
import { type AggregateKernel, type AggregateSite, type Family, forEach } from '../kernel.js';
import { cast } from '../sql.js';
import { type DecimalValue, decimal, displayScale, isDecimal, MAX_PRECISION } from '../types/numeric.js';
import { mapParts, native, partsOf, type Value } from '../value.js';
import { INTEGERS } from './integer.js';
import { wholeNumeric } from './numeric.js';
import { divideDecimals } from './numeric-division.js';

/** The digits of the largest bigint. */
const COUNT_DIGITS = 19;

function exactSum(site: AggregateSite, value: Value): DecimalValue | undefined {
  if (value.type.name !== 'numeric') return wholeNumeric(site, site.state('sum', value.sql), MAX_PRECISION);
  if (!isDecimal(value)) return undefined;
  const { scale, display } = value.encoding;
  const sql = site.state('sum', value.sql);
  const rest =
    display === 'varying' ? [site.state('max', `if(${value.sql} IS NULL, NULL, ${displayScale(value)})`)] : [];
  return { type: site.type, encoding: decimal(MAX_PRECISION, scale, display), sql, rest };
}

const average: AggregateKernel = (site, value) => {
  const sum = exactSum(site, value);
  const count = wholeNumeric(site, site.state('count', value.sql), COUNT_DIGITS);
  return sum && ((after) => divideDecimals(after, sum, count));
};

function extreme(name: 'min' | 'max'): AggregateKernel {
  return (site, argument) => {
    const value = { ...argument, type: site.type };
    const key = site.key(argument, 'order');
    if (key === value.sql && value.rest.length === 0) return mapParts(value, (sql) => site.state(name, sql));
    const best = site.state(`arg_${name}`, `row(${partsOf(value).join(', ')})`, key);
    return mapParts(value, (_, index) => `struct_extract(${best}, ${index + 1})`);
  };
}

const ORDERED_TYPES = [
  ...INTEGERS,
  ...'float4 float8 numeric money text bpchar date time timetz timestamp timestamptz interval'.split(' '),
  ...'inet oid anyarray anyenum'.split(' '),
];

export const aggregate: Family = {
  aggregates: {
    'count()': (site) => native(site.type, site.state('count', '*')),
    'count(any)': (site, value) => native(site.type, site.state('count', value.sql)),
    ...forEach(['int2', 'int4'], (type) => ({
      [`sum(${type})`]: (site, value) => native(site.type, cast(site.state('sum', value.sql), 'BIGINT')),
    })),
    'sum(int8)': exactSum,
    'sum(numeric)': exactSum,
    ...forEach([...INTEGERS, 'numeric'], (type) => ({ [`avg(${type})`]: average })),
    ...forEach(ORDERED_TYPES, (type) => ({ [`min(${type})`]: extreme('min'), [`max(${type})`]: extreme('max') })),
  },
};
