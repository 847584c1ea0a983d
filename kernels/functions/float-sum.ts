// Sums of floats. They are added as integers, so the answer has the same bits in whatever order the rows come.
// PostgreSQL rounds at every step; where that could show in the first nine digits, these raise.
import { type AggregateKernel, type AggregateSite, type Family, forEach } from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';

/** The integers count steps of 2^-62. That is exact for every float8 from 0.001 to 3e19. */
const STEPS = cast(`'${2n ** 62n}'`, 'DOUBLE');

/** A result this much smaller than its terms has lost six of its sixteen digits. */
export const CANCELLED = '1e-6';

interface Total {
  readonly sum: string;
  readonly count: string;
  /** The sum of the finite terms' absolute values, which bounds every partial sum. */
  readonly mass: string;
  /** The largest power of two that divides every term. */
  readonly grain: string;
  /** True where the sum itself has too few good digits. */
  readonly coarse: string;
}

function inSteps(site: AggregateSite, term: string, count: string, mass: string): Omit<Total, 'count' | 'mass'> {
  const steps = cast(`${term} * ${STEPS}`, 'HUGEINT');
  const bits = site.state('bit_or', steps);
  return {
    sum: `(${cast(site.state('sum', steps), 'DOUBLE')} / ${STEPS})`,
    grain: `(${cast(`${bits} & -${bits}`, 'DOUBLE')} / ${STEPS})`,
    coarse: `${mass} > 0 AND ${mass} < ${count} * 1e-3 * ${CANCELLED}`,
  };
}

/** For terms of any size. Sorting each frame of a window would take quadratic time. */
function inOrder(site: AggregateSite, term: string): Omit<Total, 'count' | 'mass'> {
  return { sum: site.state('fsum', site.windowed ? term : `${term} ORDER BY ${term}`), grain: '0', coarse: 'false' };
}

/** With `narrow` arithmetic, NaN and the infinities raise. */
function total(site: AggregateSite, x: string): Total {
  const term = site.arithmetic === 'narrow' ? x : `if(NOT isfinite(${x}), 0, ${x})`;
  const [count, mass] = [site.state('count', x), site.state('sum', `abs(${term})`)];
  const finite = site.arithmetic === 'unlimited' ? inOrder(site, term) : inSteps(site, term, count, mass);
  if (site.arithmetic === 'narrow') return { ...finite, count, mass };
  const others = site.state('sum', `CASE WHEN NOT isfinite(${x}) THEN ${x} END`);
  return { ...finite, count, mass, sum: `coalesce(${others}, ${finite.sum})` };
}

/** Whether no partial sum is rounded in a float with so many bits. */
function isExact({ mass, grain }: Total, bits: number): string {
  return `${mass} <= ${grain} * ${2 ** bits}`;
}

function checkedSum(found: Total): string {
  const { sum, count, mass, coarse } = found;
  const cancelled = `abs(${sum}) < ${mass} * ${CANCELLED} AND NOT ${isExact(found, 52)}`;
  const blurred = `abs(${sum}) < ${count} * 1e-9 AND ${found.grain} * ${STEPS} BETWEEN 1 AND 1024`;
  return raiseIf(`${mass} > 1.7e308 OR ${coarse} OR ${cancelled} OR ${blurred}`, sum);
}

/** PostgreSQL starts from the first term, so a sum of nothing but -0 is -0. */
function signed(site: AggregateSite, x: string, { mass }: Total, sum: string): string {
  return `(${sum} * if(${mass} = 0 AND ${sum} = 0 AND ${site.state('bool_and', `signbit(${x})`)}, -1, 1))`;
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
  const belowSteps = site.state('bool_or', `${x} <> 0 AND abs(${x}) < ${2 ** -38}`);
  const unsure = `${belowSteps} OR ${found.count} > 2 AND isfinite(${found.sum}) AND NOT ${isExact(found, 24)}`;
  const sum = raiseIf(`${found.mass} > 3.4e38 OR ${unsure}`, found.sum);
  return native(site.type, cast(signed(site, x, found, sum), 'FLOAT'));
};

/** PostgreSQL's average also adds up squares, and raises if they overflow. */
export function mean(site: AggregateSite, sql: string): string {
  const found = total(site, site.share(sql));
  const { count, mass } = found;
  return raiseIf(`${count} > 1 AND ${mass} * ${count} > 1e153`, `(${checkedSum(found)} / ${count})`);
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
