// Kernels for booleans, and for the syntax that works on values of any type, such as IS NULL and GREATEST.
import { comparisons, type Family, nativeKernel, retype, type ScalarKernel } from '../kernel.js';
import { cast, duck, extremeOf, joinSql } from '../sql.js';
import { keyOf, unify } from '../storage.js';
import { at, fromParts, mapParts, native, partsOf, TEXT } from '../value.js';
import { cidrAsInet } from './network.js';

const STRINGS: ReadonlySet<string> = new Set(['text', 'varchar', '_text', '_varchar']);
const OIDS: ReadonlySet<string> = new Set(['oid', 'regclass']);

const relabel: ScalarKernel = (site, value) => {
  const [from, to] = [value.type.name, site.type.name];
  if (from === to || [STRINGS, OIDS].some((types) => types.has(from) && types.has(to))) return retype(site, value);
  if (from === 'cidr' && to === 'inet') return fromParts(site.type, TEXT, [cidrAsInet(site.share(value.sql))]);
  if (from === 'citext' && STRINGS.has(to)) return native(site.type, value.sql);
  return STRINGS.has(from) && (to === 'bpchar' || to === 'citext' || to === 'json')
    ? { ...value, type: site.type, encoding: TEXT }
    : undefined;
};

function extreme(name: 'greatest' | 'least'): ScalarKernel {
  return (site, ...args) => {
    const values = unify(args).map((value) => mapParts(value, site.share));
    const keys = values.map((value) => keyOf(value, 'order', site.collation));
    if (!keys.every((key) => key !== undefined)) return undefined;
    const best = extremeOf(name, keys);
    const first = { ...at(values, 0), type: site.type };
    if (first.sql.equals(keys[0]) && first.rest.length === 0) return mapParts(first, () => best);
    // Among equal values PostgreSQL keeps the first, which decides between 1.0 and 1.00.
    const shared = site.share(best);
    return mapParts(first, (_, part) => {
      const branches = values.map(
        (value, index) => duck`WHEN ${at(keys, index)} = ${shared} THEN ${at(partsOf(value), part)}`,
      );
      return duck`CASE ${joinSql(branches, ' ')} END`;
    });
  };
}

export const syntax: Family = {
  scalars: {
    NOT: nativeKernel((a) => duck`(NOT ${a})`),
    'IS NULL': (site, a) => native(site.type, duck`(${a.sql} IS NULL)`),
    'IS NOT NULL': (site, a) => native(site.type, duck`(${a.sql} IS NOT NULL)`),
    'IS TRUE': nativeKernel((a) => duck`(${a} IS TRUE)`),
    'IS NOT TRUE': nativeKernel((a) => duck`(${a} IS NOT TRUE)`),
    'IS FALSE': nativeKernel((a) => duck`(${a} IS FALSE)`),
    'IS NOT FALSE': nativeKernel((a) => duck`(${a} IS NOT FALSE)`),
    'IS UNKNOWN': nativeKernel((a) => duck`(${a} IS NULL)`),
    'IS NOT UNKNOWN': nativeKernel((a) => duck`(${a} IS NOT NULL)`),
    RELABEL: relabel,
    GREATEST: extreme('greatest'),
    LEAST: extreme('least'),
    'int4(bool)': nativeKernel((a) => cast(a, 'INTEGER')),
    'bool(int4)': nativeKernel((a) => duck`(${a} <> 0)`),
    'text(bool)': nativeKernel((a) => cast(a, 'VARCHAR')),
  },
  comparisons: comparisons('bool*(bool,bool)'),
};
