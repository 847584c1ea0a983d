// Aggregates that DuckDB computes as PostgreSQL does: counts, extremes, and those of booleans and bits.
import { type AggregateKernel, type Family, forEach } from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { fromParts, mapParts, native, partsOf, TEXT } from '../value.js';
import { INTEGERS } from './integer.js';

function extreme(name: 'min' | 'max'): AggregateKernel {
  return (site, argument) => {
    const value = { ...argument, type: site.type };
    const key = site.key(argument, 'order');
    if (key === value.sql && value.rest.length === 0) return mapParts(value, (sql) => site.state(name, sql));
    // Named fields, since a rollup stores this state in a table.
    const fields = partsOf(value).map((part, index) => `p${index} := ${part}`);
    const best = site.state(`arg_${name}`, `struct_pack(${fields.join(', ')})`, key);
    return mapParts(value, (_, index) => `struct_extract(${best}, 'p${index}')`);
  };
}

function plain(name: string): AggregateKernel {
  return (site, value) => native(site.type, site.state(name, value.sql));
}

/** PostgreSQL refuses strings of unlike lengths, and DuckDB has no empty one. */
function overBits(name: string): AggregateKernel {
  return (site, value) => {
    const [shortest, longest] = ['min', 'max'].map((extremum) => site.state(extremum, `strlen(${value.sql})`));
    const bits = cast(site.state(name, cast(value.sql, 'BIT')), 'VARCHAR');
    return fromParts(site.type, TEXT, [raiseIf(`${shortest} = 0 OR ${shortest} < ${longest}`, bits)]);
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
    'bool_and(bool)': plain('bool_and'),
    'every(bool)': plain('bool_and'),
    'bool_or(bool)': plain('bool_or'),
    ...forEach(['bit_and', 'bit_or', 'bit_xor'], (name) => ({
      ...forEach(INTEGERS, (type) => ({ [`${name}(${type})`]: plain(name) })),
      [`${name}(bit)`]: overBits(name),
    })),
    ...forEach(ORDERED_TYPES, (type) => ({ [`min(${type})`]: extreme('min'), [`max(${type})`]: extreme('max') })),
  },
};
