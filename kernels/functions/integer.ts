import { comparisons, type Family, forEach, type ScalarKernel, spelled, spelledSharing } from '../kernel.js';
import { cast, duck, raiseIf } from '../sql.js';
import { nativeType } from '../storage.js';
import { native } from '../value.js';

export const INTEGERS = ['int2', 'int4', 'int8'] as const;
const PAIRS = INTEGERS.flatMap((a) => INTEGERS.map((b) => [a, b] as const));

/** `int4` or `int48`: how PostgreSQL begins the names of the functions on these two types. */
function prefix(a: string, b: string): string {
  return a === b ? a : `${a}${b.slice(-1)}`;
}

export const convert: ScalarKernel = (site, value) => native(site.type, cast(value.sql, nativeType(site.type)));

// As operators, DuckDB rearranges `a + 1 > 0` and `sum(a + 1)` and so loses their overflow.
export const add: ScalarKernel = spelled((a, b) => duck`add(${a}, ${b})`);
export const subtract: ScalarKernel = spelled((a, b) => duck`subtract(${a}, ${b})`);
export const multiply: ScalarKernel = spelled((a, b) => duck`multiply(${a}, ${b})`);

/** A constant divisor other than 0 and -1 needs no guard. */
function dividing(operator: '//' | '%', guarded: ScalarKernel): ScalarKernel {
  const plain = spelled((a, b) => duck`(${a} ${operator} ${b})`);
  return (site, a, b) => (b.constant && b.constant !== '0' && b.constant !== '-1' ? plain : guarded)(site, a, b);
}

export const divide: ScalarKernel = dividing(
  '//',
  spelledSharing((a, b) => raiseIf(duck`${b} = 0 AND ${a} IS NOT NULL`, duck`(${a} // ${b})`)),
);

const modulo = dividing(
  '%',
  // The smallest integer modulo -1 overflows in DuckDB.
  spelledSharing((a, b) => raiseIf(duck`${b} = 0 AND ${a} IS NOT NULL`, duck`(${a} % if(${b} = -1, -${b}, ${b}))`)),
);

export const integer: Family = {
  scalars: {
    ...forEach(PAIRS, ([a, b]) => ({
      [`${prefix(a, b)}pl(${a},${b})`]: add,
      [`${prefix(a, b)}mi(${a},${b})`]: subtract,
      [`${prefix(a, b)}mul(${a},${b})`]: multiply,
      [`${prefix(a, b)}div(${a},${b})`]: divide,
      ...(a === b ? {} : { [`${b}(${a})`]: convert }),
    })),
    ...forEach(INTEGERS, (type) => ({
      [`${type}mod(${type},${type})`]: modulo,
      [`mod(${type},${type})`]: modulo,
      [`${type}um(${type})`]: spelled((a) => duck`subtract(${a})`),
      [`${type}abs(${type})`]: spelled((a) => duck`abs(${a})`),
      [`abs(${type})`]: spelled((a) => duck`abs(${a})`),
      [`${type}and(${type},${type})`]: spelled((a, b) => duck`(${a} & ${b})`),
      [`${type}or(${type},${type})`]: spelled((a, b) => duck`(${a} | ${b})`),
      [`${type}xor(${type},${type})`]: spelled((a, b) => duck`xor(${a}, ${b})`),
      [`${type}::text`]: spelled((a) => cast(a, 'VARCHAR')),
      [`${type}::varchar`]: spelled((a) => cast(a, 'VARCHAR')),
    })),
  },
  comparisons: forEach(PAIRS, ([a, b]) => comparisons(`${prefix(a, b)}*(${a},${b})`)),
};
