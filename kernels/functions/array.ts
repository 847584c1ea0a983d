// Kernels for arrays, and the functions that turn an array or a series into rows. They work on arrays that are held as
// lists.
import { arrayItem, arrayOf } from '../collect.js';
import {
  allNative,
  type CallSite,
  comparisons,
  type Family,
  nativeKernel,
  type ScalarKernel,
  sharingKernel,
  type TableKernel,
} from '../kernel.js';
import { cast, duck, type Sql } from '../sql.js';
import { keyOf, unify } from '../storage.js';
import { itemValue } from '../types/array.js';
import { at, native, type Value } from '../value.js';

/** Makes a kernel that compares elements refuse an array whose elements DuckDB cannot test for equality. */
function comparing(kernel: ScalarKernel): ScalarKernel {
  return (site, list, other) => (keyOf(list, 'equality', site.collation) ? kernel(site, list, other) : undefined);
}

// DuckDB skips the NULLs among the wanted elements, where PostgreSQL fails to find them.
function holdsAll(list: Sql, wanted: Sql): Sql {
  return duck`CASE WHEN ${list} IS NOT NULL THEN list_has_all(${list}, ${wanted}) AND list_count(${wanted}) = len(${wanted}) END`;
}

const subscript: ScalarKernel = (site, list, ...indexes) => {
  if (indexes.length !== 1 || !allNative([list, ...indexes])) return undefined;
  const index = site.share(at(indexes, 0).sql);
  return itemValue(site.type, duck`list_extract(${list.sql}, CASE WHEN ${index} >= 1 THEN ${index} END)`);
};

const construct: ScalarKernel = (site, ...elements) =>
  elements.length === 0 ? undefined : arrayOf(site.type, duck`[${unify(elements).map(arrayItem)}]`);

/** A NULL array counts as an empty one, unless both are NULL. */
const concatenate: ScalarKernel = (site, first, second) => {
  if (!allNative([first, second])) return undefined;
  const [a, b] = [site.share(first.sql), site.share(second.sql)];
  return native(site.type, duck`coalesce(${a} || ${b}, ${a}, ${b})`);
};

function adding(site: CallSite, list: Value, element: Value, order: 'append' | 'prepend'): Value | undefined {
  const single = construct(site, element);
  return single && (order === 'append' ? concatenate(site, list, single) : concatenate(site, single, list));
}

const length = nativeKernel((list, dimension) =>
  cast(duck`CASE WHEN ${dimension} = 1 THEN nullif(len(${list}), 0) END`, 'INTEGER'),
);

const unnest: TableKernel = (site, list) =>
  allNative([list]) ? { list: list.sql, columns: (item) => [itemValue(at(site.columns, 0).type, item)] } : undefined;

export const array: Family = {
  scalars: {
    ARRAY: construct,
    'array_cat(anycompatiblearray,anycompatiblearray)': concatenate,
    'array_append(anycompatiblearray,anycompatible)': (site, list, element) => adding(site, list, element, 'append'),
    'array_prepend(anycompatible,anycompatiblearray)': (site, element, list) => adding(site, list, element, 'prepend'),
    'anyarray[]': subscript,
    'cardinality(anyarray)': nativeKernel((list) => cast(duck`len(${list})`, 'INTEGER')),
    'array_length(anyarray,int4)': length,
    'array_upper(anyarray,int4)': length,
    'arraycontains(anyarray,anyarray)': comparing(sharingKernel(holdsAll)),
    'arraycontained(anyarray,anyarray)': comparing(sharingKernel((a, b) => holdsAll(b, a))),
    'arrayoverlap(anyarray,anyarray)': comparing(nativeKernel((a, b) => duck`list_has_any(${a}, ${b})`)),
  },
  comparisons: comparisons('array_*(anyarray,anyarray)'),
  tables: { 'unnest(anyarray)': unnest },
};
