// Kernels for sums and averages of floats. The terms are added as integers, so the answer has the same bits in whatever
// order the rows come. PostgreSQL rounds at every step; where that could show in the first nine digits, these raise.
import { type AggregateKernel, type AggregateSite, allNative, entriesFor, type Family } from '../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';

/** The integers count steps of 2^-62. That is exact for every float8 from 0.001 to 3e19. */
const STEPS = cast(quote(String(2n ** 62n)), 'DOUBLE');

/** A result that is this much smaller than its terms has lost six of its sixteen digits. */
export const CANCELLATION_RATIO = '1e-6';

interface FloatSum {
  readonly sum: Sql;
  readonly count: Sql;
  /** The sum of the finite terms' absolute values, which bounds every partial sum. */
  readonly sumOfMagnitudes: Sql;
  /** The largest power of two that divides every term. */
  readonly commonStep: Sql;
  /** True where the terms are so small that steps of 2^-62 leave the sum too few correct digits. */
  readonly lacksDigits: Sql;
}

function inSteps(
  site: AggregateSite,
  term: Sql,
  count: Sql,
  sumOfMagnitudes: Sql,
): Omit<FloatSum, 'count' | 'sumOfMagnitudes'> {
  const steps = cast(duck`${term} * ${STEPS}`, 'HUGEINT');
  const bits = site.state('bit_or', steps);
  return {
    sum: duck`(${cast(site.state('sum', steps), 'DOUBLE')} / ${STEPS})`,
    commonStep: duck`(${cast(duck`${bits} & -${bits}`, 'DOUBLE')} / ${STEPS})`,
    lacksDigits: duck`${sumOfMagnitudes} > 0 AND ${sumOfMagnitudes} < ${count} * 1e-3 * ${CANCELLATION_RATIO}`,
  };
}

/**
 * For terms of any size. They are sorted so that the sum is repeatable, except in a window, where that would take
 * quadratic time.
 */
function inOrder(site: AggregateSite, term: Sql): Omit<FloatSum, 'count' | 'sumOfMagnitudes'> {
  return {
    sum: site.state('fsum', site.windowed ? term : duck`${term} ORDER BY ${term}`),
    commonStep: duck`0`,
    lacksDigits: duck`false`,
  };
}

/** Adds up `x`. Under `narrow` arithmetic, NaN and the infinities raise; later attempts add them up apart. */
function total(site: AggregateSite, x: Sql): FloatSum {
  const term = site.arithmetic === 'narrow' ? x : duck`if(NOT isfinite(${x}), 0, ${x})`;
  const [count, sumOfMagnitudes] = [site.state('count', x), site.state('sum', duck`abs(${term})`)];
  const finite = site.arithmetic === 'unlimited' ? inOrder(site, term) : inSteps(site, term, count, sumOfMagnitudes);
  if (site.arithmetic === 'narrow') return { ...finite, count, sumOfMagnitudes };
  const others = site.state('sum', duck`CASE WHEN NOT isfinite(${x}) THEN ${x} END`);
  return { ...finite, count, sumOfMagnitudes, sum: duck`coalesce(${others}, ${finite.sum})` };
}

/** Whether every partial sum fits a float with so many bits, so that PostgreSQL never had to round one. */
function isExact({ sumOfMagnitudes, commonStep }: FloatSum, bits: number): Sql {
  return duck`${sumOfMagnitudes} <= ${commonStep} * ${2 ** bits}`;
}

function checkedSum(found: FloatSum): Sql {
  const { sum, count, sumOfMagnitudes, lacksDigits } = found;
  const cancelled = duck`abs(${sum}) < ${sumOfMagnitudes} * ${CANCELLATION_RATIO} AND NOT ${isExact(found, 52)}`;
  const lostSmallBits = duck`abs(${sum}) < ${count} * 1e-9 AND ${found.commonStep} * ${STEPS} BETWEEN 1 AND 1024`;
  return raiseIf(duck`${sumOfMagnitudes} > 1.7e308 OR ${lacksDigits} OR ${cancelled} OR ${lostSmallBits}`, sum);
}

/** PostgreSQL starts from the first term, so a sum of nothing but -0 is -0. */
function signed(site: AggregateSite, x: Sql, { sumOfMagnitudes }: FloatSum, sum: Sql): Sql {
  return duck`(${sum} * if(${sumOfMagnitudes} = 0 AND ${sum} = 0 AND ${site.state('bool_and', duck`signbit(${x})`)}, -1, 1))`;
}

const sumOfDoubles: AggregateKernel = (site, value) => {
  // The constant -0 is held as text. Cast back to a number, DuckDB would take its sum for the sum of 0.
  if (!allNative([value])) return undefined;
  const x = site.share(value.sql);
  const found = total(site, x);
  return native(site.type, signed(site, x, found, checkedSum(found)));
};

/**
 * A float4 has only seven digits, so any rounding shows. This raises unless PostgreSQL can have rounded at most once.
 */
const sumOfReals: AggregateKernel = (site, value) => {
  if (!allNative([value])) return undefined;
  const x = site.share(cast(value.sql, 'DOUBLE'));
  const found = total(site, x);
  const belowSteps = site.state('bool_or', duck`${x} <> 0 AND abs(${x}) < ${2 ** -38}`);
  const inexact = duck`${belowSteps} OR ${found.count} > 2 AND isfinite(${found.sum}) AND NOT ${isExact(found, 24)}`;
  const sum = raiseIf(duck`${found.sumOfMagnitudes} > 3.4e38 OR ${inexact}`, found.sum);
  return native(site.type, cast(signed(site, x, found, sum), 'FLOAT'));
};

/** The average. PostgreSQL also adds up the squares, and raises if they overflow, so this raises where they might. */
export function mean(site: AggregateSite, sql: Sql): Sql {
  const found = total(site, site.share(sql));
  const { count, sumOfMagnitudes } = found;
  return raiseIf(duck`${count} > 1 AND ${sumOfMagnitudes} * ${count} > 1e153`, duck`(${checkedSum(found)} / ${count})`);
}

export const floatSum: Family = {
  aggregates: {
    'sum(float8)': sumOfDoubles,
    'sum(float4)': sumOfReals,
    ...entriesFor(FLOATS, (type) => ({
      [`avg(${type})`]: (site, value) => native(site.type, mean(site, cast(value.sql, 'DOUBLE'))),
    })),
  },
};
