// Variance and regression of floats. The two engines round differently, so these raise where the answer
// would be mostly rounding error, as PostgreSQL's variance of 0.1, 0.1, 0.1 is.
import { type AggregateKernel, type AggregateSite, type Family, forEach } from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';
import { CANCELLED, mean } from './float-sum.js';
import { SPREADS, type Spread } from './numeric-sum.js';

interface Moments {
  readonly count: string;
  /** Of the population. */
  readonly variance: string;
  readonly unsure: string;
}

/** Squares, and products of two sums of squares, stay far from overflow and underflow. */
const ORDINARY = 'BETWEEN 1e-60 AND 1e60';

function moments(site: AggregateSite, x: string): Moments {
  const [count, low, high] = [site.state('count', x), site.state('min', x), site.state('max', x)];
  const size = `greatest(abs(${low}), abs(${high}))`;
  const variance = `if(${low} = ${high}, 0, ${site.state('var_pop', x)})`;
  const addsExactly = `${count} <= 2 OR ${low} * 1024 = trunc(${low} * 1024) AND ${size} * ${count} < ${2 ** 42}`;
  const steady = `if(${low} = ${high}, ${addsExactly}, sqrt(${variance}) > ${size} * ${CANCELLED})`;
  return { count, variance, unsure: `NOT ((${size} = 0 OR ${size} ${ORDINARY}) AND ${steady})` };
}

function spread({ sample, root }: Spread): AggregateKernel {
  return (site, value) => {
    const x = site.share(cast(value.sql, 'DOUBLE'));
    const { count, variance, unsure } = moments(site, x);
    const scaled = sample ? `(${variance} * ${count} / (${count} - 1))` : variance;
    let sql = raiseIf(unsure, root ? `sqrt(${scaled})` : scaled);
    if (site.arithmetic !== 'narrow') {
      const largest = site.state('max', `if(isfinite(${x}), abs(${x}), 0)`);
      sql = `if(${site.state('bool_and', `isfinite(${x})`)} OR ${largest} > 1e60, ${sql}, 'NaN'::DOUBLE)`;
    }
    return native(site.type, `CASE WHEN ${count} > ${sample ? 1 : 0} THEN ${sql} END`);
  };
}

/** The parts of a regression. Each raises unless it is sure. */
interface Regression {
  readonly count: string;
  variance(of: 'x' | 'y'): string;
  mean(of: 'x' | 'y'): string;
  covariance(): string;
}

function regression(site: AggregateSite, pair: Readonly<Record<'x' | 'y', string>>): Regression {
  return {
    count: site.state('count', pair.x),
    variance(of): string {
      const { variance, unsure } = moments(site, pair[of]);
      return raiseIf(unsure, variance);
    },
    mean: (of) => mean(site, pair[of]),
    covariance(): string {
      const [x, y] = [moments(site, pair.x), moments(site, pair.y)];
      const [covariance, bound] = [site.state('covar_pop', pair.y, pair.x), `sqrt(${x.variance} * ${y.variance})`];
      const unsure = `${x.unsure} OR ${y.unsure} OR abs(${covariance}) < ${bound} * ${CANCELLED}`;
      return raiseIf(unsure, `if(${bound} = 0, 0, ${covariance})`);
    },
  };
}

function ofPairs(spell: (parts: Regression) => string): AggregateKernel {
  return (site, dependent, independent) => {
    const [y, x] = [site.share(dependent.sql), site.share(independent.sql)];
    const beside = (sql: string, other: string): string => site.share(`if(${other} IS NULL, NULL, ${sql})`);
    const pair = { x: beside(x, y), y: beside(y, x) };
    // PostgreSQL adds up the squares of both, whichever it is asked about.
    const largest = site.state('max', `abs(${pair.x}) + abs(${pair.y})`);
    return native(site.type, raiseIf(`${largest} > 1e60`, spell(regression(site, pair))));
  };
}

function slope(r: Regression): string {
  return `(${r.covariance()} / nullif(${r.variance('x')}, 0))`;
}

function correlation(r: Regression): string {
  return `(${r.covariance()} / nullif(sqrt(${r.variance('x')} * ${r.variance('y')}), 0))`;
}

function intercept(r: Regression): string {
  const sql = `(${r.mean('y')} - ${slope(r)} * ${r.mean('x')})`;
  return raiseIf(`abs(${sql}) < abs(${r.mean('y')}) * ${CANCELLED}`, sql);
}

const PAIRED: Readonly<Record<string, (parts: Regression) => string>> = {
  regr_avgx: (r) => r.mean('x'),
  regr_avgy: (r) => r.mean('y'),
  regr_sxx: (r) => `(${r.variance('x')} * ${r.count})`,
  regr_syy: (r) => `(${r.variance('y')} * ${r.count})`,
  regr_sxy: (r) => `(${r.covariance()} * ${r.count})`,
  regr_slope: slope,
  regr_intercept: intercept,
  regr_r2: (r) => `CASE WHEN ${r.variance('x')} > 0 THEN coalesce(pow(${correlation(r)}, 2), 1) END`,
  covar_pop: (r) => r.covariance(),
  covar_samp: (r) => `(${r.covariance()} * ${r.count} / nullif(${r.count} - 1, 0))`,
  corr: correlation,
};

export const floatStatistics: Family = {
  aggregates: {
    ...forEach(FLOATS, (type) => forEach(SPREADS, ([name, kind]) => ({ [`${name}(${type})`]: spread(kind) }))),
    'regr_count(float8,float8)': (site, y, x) => native(site.type, site.state('count', `${y.sql} + ${x.sql}`)),
    ...forEach(Object.entries(PAIRED), ([name, spell]) => ({ [`${name}(float8,float8)`]: ofPairs(spell) })),
  },
};
