// Kernels for the variance and regression of floats. The two engines round differently, so these raise where the answer
// would be mostly rounding error. PostgreSQL's variance of 0.1, 0.1 and 0.1 is an example: it is not quite zero.
import { type AggregateKernel, type AggregateSite, entriesFor, type Family } from '../kernel.js';
import { cast, duck, raiseIf, type Sql } from '../sql.js';
import { native } from '../value.js';
import { FLOATS } from './float.js';
import { CANCELLATION_RATIO, mean } from './float-sum.js';
import { VARIANCE_KINDS, type VarianceKind } from './numeric-sum.js';

interface Moments {
  readonly count: Sql;
  /** The variance of the population. */
  readonly variance: Sql;
  /** True where the variance may differ from PostgreSQL's by more than the tolerance. */
  readonly inexact: Sql;
}

/** For values in this range, squares and products of two sums of squares stay far from overflow and underflow. */
const SAFE_MAGNITUDES = 'BETWEEN 1e-60 AND 1e60';

function moments(site: AggregateSite, x: Sql): Moments {
  const [count, low, high] = [site.state('count', x), site.state('min', x), site.state('max', x)];
  const size = duck`greatest(abs(${low}), abs(${high}))`;
  const variance = duck`if(${low} = ${high}, 0, ${site.state('var_pop', x)})`;
  const addsExactly = duck`${count} <= 2 OR ${low} * 1024 = trunc(${low} * 1024) AND ${size} * ${count} < ${2 ** 42}`;
  const isAccurate = duck`if(${low} = ${high}, ${addsExactly}, sqrt(${variance}) > ${size} * ${CANCELLATION_RATIO})`;
  return { count, variance, inexact: duck`NOT ((${size} = 0 OR ${size} ${SAFE_MAGNITUDES}) AND ${isAccurate})` };
}

function varianceKernel({ sample, root }: VarianceKind): AggregateKernel {
  return (site, value) => {
    const x = site.share(cast(value.sql, 'DOUBLE'));
    const { count, variance, inexact } = moments(site, x);
    const scaled = sample ? duck`(${variance} * ${count} / (${count} - 1))` : variance;
    let sql = raiseIf(inexact, root ? duck`sqrt(${scaled})` : scaled);
    if (site.arithmetic !== 'narrow') {
      const largest = site.state('max', duck`if(isfinite(${x}), abs(${x}), 0)`);
      sql = duck`if(${site.state('bool_and', duck`isfinite(${x})`)} OR ${largest} > 1e60, ${sql}, 'NaN'::DOUBLE)`;
    }
    return native(site.type, duck`CASE WHEN ${count} > ${sample ? 1 : 0} THEN ${sql} END`);
  };
}

/** The statistics that the regression aggregates are made of. Each raises where it may differ from PostgreSQL's. */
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
      const { variance, inexact } = moments(site, pair[of]);
      return raiseIf(inexact, variance);
    },
    mean: (of) => mean(site, pair[of]),
    covariance(): Sql {
      const [x, y] = [moments(site, pair.x), moments(site, pair.y)];
      const [covariance, bound] = [site.state('covar_pop', pair.y, pair.x), duck`sqrt(${x.variance} * ${y.variance})`];
      const inexact = duck`${x.inexact} OR ${y.inexact} OR abs(${covariance}) < ${bound} * ${CANCELLATION_RATIO}`;
      return raiseIf(inexact, duck`if(${bound} = 0, 0, ${covariance})`);
    },
  };
}

function ofPairs(toSql: (parts: Regression) => Sql): AggregateKernel {
  return (site, dependent, independent) => {
    const [y, x] = [site.share(dependent.sql), site.share(independent.sql)];
    const beside = (sql: Sql, other: Sql): Sql => site.share(duck`if(${other} IS NULL, NULL, ${sql})`);
    const pair = { x: beside(x, y), y: beside(y, x) };
    // PostgreSQL adds up the squares of both arguments, and raises if either overflows, whichever the aggregate needs.
    const largest = site.state('max', duck`abs(${pair.x}) + abs(${pair.y})`);
    return native(site.type, raiseIf(duck`${largest} > 1e60`, toSql(regression(site, pair))));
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
  return raiseIf(duck`abs(${sql}) < abs(${r.mean('y')}) * ${CANCELLATION_RATIO}`, sql);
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
    ...entriesFor(FLOATS, (type) =>
      entriesFor(VARIANCE_KINDS, ([name, kind]) => ({ [`${name}(${type})`]: varianceKernel(kind) })),
    ),
    'regr_count(float8,float8)': (site, y, x) => native(site.type, site.state('count', duck`${y.sql} + ${x.sql}`)),
    ...entriesFor(Object.entries(PAIRED), ([name, toSql]) => ({ [`${name}(float8,float8)`]: ofPairs(toSql) })),
  },
};
