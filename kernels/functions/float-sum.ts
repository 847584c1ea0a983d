// Sums of floats. They are added as integers, so the answer has the same bits in whatever order the rows come.
// PostgreSQL rounds at every step; where that could show in the first nine digits, these raise.
import { type AggregateKernel, type AggregateSite, type Family, forEach } from '../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';

/** The integers count steps of 2^-62. That is exact for every float8 from 0.001 to 3e19. */
const STEPS = cast(quote(String(2n ** 62n)), 'DOUBLE');

/** A result this much smaller than its terms has lost six of its sixteen digits. */
export const CANCELLED = '1e-6';

interface Total {
  readonly sum: Sql;
  readonly count: Sql;
  /** The sum of the finite terms' absolute values, which bounds every partial sum. */
  readonly mass: Sql;
  /** The largest power of two that divides every term. */
  readonly grain: Sql;
  /** True where the sum itself has too few good digits. */
  readonly coarse: Sql;
}

function inSteps(site: AggregateSite, term: Sql, count: Sql, mass: Sql): Omit<Total, 'count' | 'mass'> {
  const steps = cast(duck`${term} * ${STEPS}`, 'HUGEINT');
  const bits = site.state('bit_or', steps);
  return {
    sum: duck`(${cast(site.state('sum', steps), 'DOUBLE')} / ${STEPS})`,
    grain: duck`(${cast(duck`${bits} & -${bits}`, 'DOUBLE')} / ${STEPS})`,
    coarse: duck`${mass} > 0 AND ${mass} < ${count} * 1e-3 * ${CANCELLED}`,
  };
}

/** For terms of any size. Sorting each frame of a window would take quadratic time. */
function inOrder(site: AggregateSite, term: Sql): Omit<Total, 'count' | 'mass'> {
  return {
    sum: site.state('fsum', site.windowed ? term : duck`${term} ORDER BY ${term}`),
    grain: duck`0`,
    coarse: duck`false`,
  };
}

/** With `narrow` arithmetic, NaN and the infinities raise. */
function total(site: AggregateSite, x: Sql): Total {
  const term = site.arithmetic === 'narrow' ? x : duck`if(NOT isfinite(${x}), 0, ${x})`;
  const [count, mass] = [site.state('count', x), site.state('sum', duck`abs(${term})`)];
  const finite = site.arithmetic === 'unlimited' ? inOrder(site, term) : inSteps(site, term, count, mass);
  if (site.arithmetic === 'narrow') return { ...finite, count, mass };
  const others = site.state('sum', duck`CASE WHEN NOT isfinite(${x}) THEN ${x} END`);
  return { ...finite, count, mass, sum: duck`coalesce(${others}, ${finite.sum})` };
}

/** Whether no partial sum is rounded in a float with so many bits. */
function isExact({ mass, grain }: Total, bits: number): Sql {
  return duck`${mass} <= ${grain} * ${2 ** bits}`;
}

function checkedSum(found: Total): Sql {
  const { sum, count, mass, coarse } = found;
  const cancelled = duck`abs(${sum}) < ${mass} * ${CANCELLED} AND NOT ${isExact(found, 52)}`;
  const blurred = duck`abs(${sum}) < ${count} * 1e-9 AND ${found.grain} * ${STEPS} BETWEEN 1 AND 1024`;
  return raiseIf(duck`${mass} > 1.7e308 OR ${coarse} OR ${cancelled} OR ${blurred}`, sum);
}

/** PostgreSQL starts from the first term, so a sum of nothing but -0 is -0. */
function signed(site: AggregateSite, x: Sql, { mass }: Total, sum: Sql): Sql {
  return duck`(${sum} * if(${mass} = 0 AND ${sum} = 0 AND ${site.state('bool_and', duck`signbit(${x})`)}, -1, 1))`;
}

const sumOfDoubles: AggregateKernel = (site, value) => {
  const x = site.share(value.sql);
  const found = total(site, x);
  return native(site.type, signed(site, x, found, checkedSum(found)));
};

/** A real has seven digits, so only a sum that PostgreSQL cannot have rounded twice is sure to be the same. */
const sumOfReals: AggregateKernel = (site, value) => {
  const x = site.share(cast(value.sql, 'DOUBLE'));
  const found = total(site, x);
  const belowSteps = site.state('bool_or', duck`${x} <> 0 AND abs(${x}) < ${2 ** -38}`);
  const unsure = duck`${belowSteps} OR ${found.count} > 2 AND isfinite(${found.sum}) AND NOT ${isExact(found, 24)}`;
  const sum = raiseIf(duck`${found.mass} > 3.4e38 OR ${unsure}`, found.sum);
  return native(site.type, cast(signed(site, x, found, sum), 'FLOAT'));
};

/** PostgreSQL's average also adds up squares, and raises if they overflow. */
export function mean(site: AggregateSite, sql: Sql): Sql {
  const found = total(site, site.share(sql));
  const { count, mass } = found;
  return raiseIf(duck`${count} > 1 AND ${mass} * ${count} > 1e153`, duck`(${checkedSum(found)} / ${count})`);
}

export const floatSum: Family = {
  aggregates: {
    'sum(float8)': sumOfDoubles,
    'sum(float4)': sumOfReals,
    ...forEach(FLOATS, (type) => ({
      [`avg(${type})`]: (site, value) => native(site.type, mean(site, cast(value.sql, 'DOUBLE'))),
    })),
  },
};
