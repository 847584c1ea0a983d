// Variance and regression of floats. The two engines round differently, so these raise where the answer
// would be mostly rounding error, as PostgreSQL's variance of 0.1, 0.1, 0.1 is.
import { type AggregateKernel, type AggregateSite, type Family, forEach } from '../kernel.js';
import { cast, duck, raiseIf, type Sql } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';
import { CANCELLED, mean } from './float-sum.js';
import { SPREADS, type Spread } from './numeric-sum.js';

interface Moments {
  readonly count: Sql;
  /** Of the population. */
  readonly variance: Sql;
  readonly unsure: Sql;
}

/** Squares, and products of two sums of squares, stay far from overflow and underflow. */
const ORDINARY = 'BETWEEN 1e-60 AND 1e60';

function moments(site: AggregateSite, x: Sql): Moments {
  const [count, low, high] = [site.state('count', x), site.state('min', x), site.state('max', x)];
  const size = duck`greatest(abs(${low}), abs(${high}))`;
  const variance = duck`if(${low} = ${high}, 0, ${site.state('var_pop', x)})`;
  const addsExactly = duck`${count} <= 2 OR ${low} * 1024 = trunc(${low} * 1024) AND ${size} * ${count} < ${2 ** 42}`;
  const steady = duck`if(${low} = ${high}, ${addsExactly}, sqrt(${variance}) > ${size} * ${CANCELLED})`;
  return { count, variance, unsure: duck`NOT ((${size} = 0 OR ${size} ${ORDINARY}) AND ${steady})` };
}

function spread({ sample, root }: Spread): AggregateKernel {
  return (site, value) => {
    const x = site.share(cast(value.sql, 'DOUBLE'));
    const { count, variance, unsure } = moments(site, x);
    const scaled = sample ? duck`(${variance} * ${count} / (${count} - 1))` : variance;
    let sql = raiseIf(unsure, root ? duck`sqrt(${scaled})` : scaled);
    if (site.arithmetic !== 'narrow') {
      const largest = site.state('max', duck`if(isfinite(${x}), abs(${x}), 0)`);
      sql = duck`if(${site.state('bool_and', duck`isfinite(${x})`)} OR ${largest} > 1e60, ${sql}, 'NaN'::DOUBLE)`;
    }
    return native(site.type, duck`CASE WHEN ${count} > ${sample ? 1 : 0} THEN ${sql} END`);
  };
}

/** The parts of a regression. Each raises unless it is sure. */
interface Regression {
  readonly count: Sql;
  variance(of: 'x' | 'y'): Sql;
  mean(of: 'x' | 'y'): Sql;
  covariance(): Sql;
}

function regression(site: AggregateSite, pair: Readonly<Record<'x' | 'y', Sql>>): Regression {
  return {
    count: site.state('count', pair.x),
    variance(of): Sql {
      const { variance, unsure } = moments(site, pair[of]);
      return raiseIf(unsure, variance);
    },
    mean: (of) => mean(site, pair[of]),
    covariance(): Sql {
      const [x, y] = [moments(site, pair.x), moments(site, pair.y)];
      const [covariance, bound] = [site.state('covar_pop', pair.y, pair.x), duck`sqrt(${x.variance} * ${y.variance})`];
      const unsure = duck`${x.unsure} OR ${y.unsure} OR abs(${covariance}) < ${bound} * ${CANCELLED}`;
      return raiseIf(unsure, duck`if(${bound} = 0, 0, ${covariance})`);
    },
  };
}

function ofPairs(spell: (parts: Regression) => Sql): AggregateKernel {
  return (site, dependent, independent) => {
    const [y, x] = [site.share(dependent.sql), site.share(independent.sql)];
    const beside = (sql: Sql, other: Sql): Sql => site.share(duck`if(${other} IS NULL, NULL, ${sql})`);
    const pair = { x: beside(x, y), y: beside(y, x) };
    // PostgreSQL adds up the squares of both, whichever it is asked about.
    const largest = site.state('max', duck`abs(${pair.x}) + abs(${pair.y})`);
    return native(site.type, raiseIf(duck`${largest} > 1e60`, spell(regression(site, pair))));
  };
}

function slope(r: Regression): Sql {
  return duck`(${r.covariance()} / nullif(${r.variance('x')}, 0))`;
}

function correlation(r: Regression): Sql {
  return duck`(${r.covariance()} / nullif(sqrt(${r.variance('x')} * ${r.variance('y')}), 0))`;
}

function intercept(r: Regression): Sql {
  const sql = duck`(${r.mean('y')} - ${slope(r)} * ${r.mean('x')})`;
  return raiseIf(duck`abs(${sql}) < abs(${r.mean('y')}) * ${CANCELLED}`, sql);
}

const PAIRED: Readonly<Record<string, (parts: Regression) => Sql>> = {
  regr_avgx: (r) => r.mean('x'),
  regr_avgy: (r) => r.mean('y'),
  regr_sxx: (r) => duck`(${r.variance('x')} * ${r.count})`,
  regr_syy: (r) => duck`(${r.variance('y')} * ${r.count})`,
  regr_sxy: (r) => duck`(${r.covariance()} * ${r.count})`,
  regr_slope: slope,
  regr_intercept: intercept,
  regr_r2: (r) => duck`CASE WHEN ${r.variance('x')} > 0 THEN coalesce(pow(${correlation(r)}, 2), 1) END`,
  covar_pop: (r) => r.covariance(),
  covar_samp: (r) => duck`(${r.covariance()} * ${r.count} / nullif(${r.count} - 1, 0))`,
  corr: correlation,
};

export const floatStatistics: Family = {
  aggregates: {
    ...forEach(FLOATS, (type) => forEach(SPREADS, ([name, kind]) => ({ [`${name}(${type})`]: spread(kind) }))),
    'regr_count(float8,float8)': (site, y, x) => native(site.type, site.state('count', duck`${y.sql} + ${x.sql}`)),
    ...forEach(Object.entries(PAIRED), ([name, spell]) => ({ [`${name}(float8,float8)`]: ofPairs(spell) })),
  },
};
