// Arithmetic and aggregates of intervals.
import { type AggregateSite, allNative, type CallSite, type Family, type ScalarKernel } from '../../kernel.js';
import { cast, duck, joinSql, raiseIf, type Sql } from '../../sql.js';
import {
  DAY,
  DAYS_PER_MONTH,
  fromIntervalParts,
  HOUR,
  type IntervalParts,
  intervalParts,
  lengthOf,
  MINUTE,
  SECOND,
  ZERO_INTEGER,
} from '../../types/interval.js';
import type { Value } from '../../value.js';
import { microsOf } from './timeline.js';

const SECONDS_PER_DAY: number = DAY / SECOND;

function onIntervals(compute: (site: CallSite, ...spans: IntervalParts[]) => IntervalParts): ScalarKernel {
  return (site, ...args) =>
    allNative(args) ? fromIntervalParts(site.type, compute(site, ...args.map(intervalParts))) : undefined;
}

/** The days or months of a NULL interval can hold anything. This makes them NULL. */
function unlessNull({ micros }: IntervalParts, count: Sql): Sql {
  return duck`if(${micros} IS NULL, NULL, ${count})`;
}

/**
 * PostgreSQL raises if any field overflows, even one that the query goes on to ignore. DuckDB would not compute such a
 * field, so this makes the microseconds depend on the other two without changing them.
 */
function checked(site: CallSite, span: IntervalParts): IntervalParts {
  const [days, months] = [site.share(span.days), site.share(span.months)];
  if (days.equals(ZERO_INTEGER) && months.equals(ZERO_INTEGER)) return span;
  return { micros: duck`(${span.micros} + (xor(${days}, ${months}) & 0))`, days, months };
}

export function negated({ micros, days, months }: IntervalParts): IntervalParts {
  const negate = (count: Sql): Sql =>
    count.equals(ZERO_INTEGER) ? ZERO_INTEGER : duck`subtract(${ZERO_INTEGER}, ${count})`;
  const zero = cast(duck`0`, 'BIGINT');
  return {
    micros: micros.equals(zero) ? zero : duck`subtract(${zero}, ${micros})`,
    days: negate(days),
    months: negate(months),
  };
}

function combining(name: 'add' | 'subtract'): ScalarKernel {
  const combine = (a: Sql, b: Sql): Sql => (b.equals(ZERO_INTEGER) ? a : duck`${name}(${a}, ${b})`);
  return onIntervals((site, a, b) =>
    checked(site, {
      micros: duck`${name}(${a.micros}, ${b.micros})`,
      days: combine(a.days, b.days),
      months: combine(a.months, b.months),
    }),
  );
}

/**
 * Rounds to a BIGINT. On some processors PostgreSQL computes a product and a sum as one step, with a different rounding
 * error. So this raises for a value that is within the rounding error of `magnitude` from a half.
 */
function nearest(site: CallSite, sql: Sql, magnitude: Sql): Sql {
  const value = site.share(sql);
  const nearTie = duck`abs(${value} - floor(${value}) - 0.5) < (${magnitude}) * ${2 ** -52}`;
  return site.share(raiseIf(nearTie, cast(value, 'BIGINT')));
}

/**
 * Multiplies or divides by PostgreSQL's own floating-point steps: fractions of months become days, and those of days
 * seconds.
 */
function scaled(site: CallSite, span: IntervalParts, operator: '*' | '/', factor: Sql): IntervalParts {
  const by = site.share(factor);
  const scale = (sql: Sql): Sql => site.share(duck`(${cast(sql, 'DOUBLE')} ${operator} ${by})`);
  if (span.days.equals(ZERO_INTEGER) && span.months.equals(ZERO_INTEGER))
    return { ...span, micros: cast(scale(span.micros), 'BIGINT') };

  const whole = (sql: Sql): Sql => cast(duck`trunc(${sql})`, 'INTEGER');
  const isExact = (product: Sql): Sql =>
    operator === '/' ? duck`true` : duck`(${by} * 1024 = trunc(${by} * 1024) AND abs(${product}) < ${2 ** 42})`;
  const toMicro = (fraction: Sql, product: Sql, unit: number): Sql => {
    const magnitude = duck`if(${isExact(product)} OR ${product} = 0, 0, (abs(${product}) + 8) * ${unit * SECOND})`;
    return duck`(${nearest(site, duck`multiply(multiply(${fraction}, ${unit}), ${SECOND})`, magnitude)} / ${SECOND}::DOUBLE)`;
  };
  const [days, micros] = [scale(span.days), scale(span.micros)];
  // A difference of timestamps has no months, and DuckDB plans it much sooner without their steps.
  const months = span.months.equals(ZERO_INTEGER) ? undefined : scale(span.months);
  const moreDays = months && toMicro(duck`${months} - trunc(${months})`, months, DAYS_PER_MONTH);
  const fraction = duck`${days} - trunc(${days})`;
  const seconds = toMicro(
    moreDays ? duck`${fraction} + ${moreDays} - trunc(${moreDays})` : fraction,
    days,
    SECONDS_PER_DAY,
  );
  const carried = site.share(whole(duck`${seconds} / ${SECONDS_PER_DAY}`));
  const rest = site.share(duck`(${seconds} - ${carried} * ${SECONDS_PER_DAY})`);
  const wholeDays = duck`add(${whole(days)}, ${carried})`;
  const certain = duck`${rest} = 0 OR (${rest} = trunc(${rest}) AND ${isExact(micros)})`;
  return checked(site, {
    micros: nearest(
      site,
      duck`(${micros} + ${rest} * ${SECOND})`,
      duck`if(${certain}, 0, 2 * (abs(${micros}) + ${DAY}))`,
    ),
    days: moreDays ? duck`add(${wholeDays}, ${whole(moreDays)})` : wholeDays,
    months: months ? whole(months) : ZERO_INTEGER,
  });
}

function scaling(operator: '*' | '/'): ScalarKernel {
  return (site, span, factor) => {
    // The last attempt refuses, so that a lookup takes over for the results that `nearest` raises for.
    if (!allNative([span, factor]) || site.arithmetic === 'unlimited') return undefined;
    const by = site.share(factor.sql);
    return fromIntervalParts(
      site.type,
      scaled(site, intervalParts(span), operator, operator === '/' ? raiseIf(duck`${by} = 0`, by) : by),
    );
  };
}

export const addIntervals: ScalarKernel = combining('add');
export const subtractIntervals: ScalarKernel = combining('subtract');
export const multiplyInterval: ScalarKernel = scaling('*');

/** Divides a total into whole units and a remainder, both with the total's sign. */
function split(site: CallSite, total: Sql, unit: number): readonly [whole: Sql, rest: Sql] {
  const shared = site.share(total);
  return [duck`(${shared} // ${unit})`, duck`(${shared} % ${unit})`];
}

function justified(site: CallSite, micros: Sql, days: Sql, months: Sql): IntervalParts {
  return checked(site, {
    micros: cast(micros, 'BIGINT'),
    days: cast(days, 'INTEGER'),
    months: cast(months, 'INTEGER'),
  });
}

/**
 * The sum of intervals. PostgreSQL raises if a running sum overflows, so this raises if one could in any order of the
 * rows.
 */
function total(site: AggregateSite, span: IntervalParts): IntervalParts {
  const sum = (count: Sql): Sql =>
    count.equals(ZERO_INTEGER) ? ZERO_INTEGER : cast(site.state('sum', unlessNull(span, count)), 'INTEGER');
  const sumOfMagnitudes = (part: Sql): Sql => site.state('sum', duck`abs(${cast(unlessNull(span, part), 'DOUBLE')})`);
  const counts = [span.days, span.months].filter((count) => !count.equals(ZERO_INTEGER));
  const overflows = [
    duck`${sumOfMagnitudes(span.micros)} > 9e18`,
    ...counts.map((count) => duck`${sumOfMagnitudes(count)} >= ${2 ** 31}`),
  ];
  const micros = raiseIf(joinSql(overflows, ' OR '), cast(site.state('sum', span.micros), 'BIGINT'));
  return { micros, days: sum(span.days), months: sum(span.months) };
}

/** Later releases of PostgreSQL 15 raise on an overflow and earlier ones wrap around, so this raises and lets it decide. */
const makeInterval: ScalarKernel = (site, years, months, weeks, days, hours, minutes, seconds) => {
  const args = [years, months, weeks, days, hours, minutes, seconds];
  if (!allNative(args)) return undefined;
  const sum = (type: 'INTEGER' | 'BIGINT', ...terms: readonly (readonly [Value, number])[]): Sql => {
    const products = terms
      .filter(([{ constant }]) => constant !== '0')
      .map(([{ type: given, sql }, unit]) =>
        given.name === 'float8'
          ? cast(duck`multiply(${sql}, ${unit})`, type)
          : duck`multiply(${cast(sql, type)}, ${unit})`,
      );
    return products.length === 0 ? cast(duck`0`, type) : products.reduce((a, b) => duck`add(${a}, ${b})`);
  };
  // A NULL among the days or months reaches the microseconds through `checked`.
  const span = checked(site, {
    micros: sum('BIGINT', [hours, HOUR], [minutes, MINUTE], [seconds, SECOND]),
    days: sum('INTEGER', [weeks, 7], [days, 1]),
    months: sum('INTEGER', [years, 12], [months, 1]),
  });
  return fromIntervalParts(site.type, span);
};

export const interval: Family = {
  scalars: {
    'interval_pl(interval,interval)': addIntervals,
    'interval_mi(interval,interval)': subtractIntervals,
    'interval_um(interval)': onIntervals((site, span) => checked(site, negated(span))),
    'interval_mul(interval,float8)': multiplyInterval,
    'mul_d_interval(float8,interval)': (site, factor, span) => multiplyInterval(site, span, factor),
    'interval_div(interval,float8)': scaling('/'),
    'make_interval(int4,int4,int4,int4,int4,int4,float8)': makeInterval,
    'interval(time)': (site, time) =>
      allNative([time])
        ? fromIntervalParts(site.type, { micros: microsOf(time.sql), days: ZERO_INTEGER, months: ZERO_INTEGER })
        : undefined,
    'justify_hours(interval)': onIntervals((site, span) => {
      const [days, micros] = split(site, lengthOf({ ...span, months: ZERO_INTEGER }), DAY);
      return justified(site, micros, days, span.months);
    }),
    'justify_days(interval)': onIntervals((site, span) => {
      const allDays = duck`(${cast(span.months, 'BIGINT')} * ${DAYS_PER_MONTH} + ${span.days})`;
      const [months, days] = split(site, allDays, DAYS_PER_MONTH);
      return justified(site, span.micros, days, months);
    }),
    'justify_interval(interval)': onIntervals((site, span) => {
      const [allDays, micros] = split(site, lengthOf(span), DAY);
      const [months, days] = split(site, allDays, DAYS_PER_MONTH);
      return justified(site, micros, days, months);
    }),
  },
  aggregates: {
    'sum(interval)': (site, value) =>
      allNative([value]) ? fromIntervalParts(site.type, total(site, intervalParts(value))) : undefined,
    'avg(interval)': (site, value) => {
      if (!allNative([value])) return undefined;
      const [sum, count] = [total(site, intervalParts(value)), site.state('count', value.sql)];
      return (after) => fromIntervalParts(after.type, scaled(after, sum, '/', cast(count, 'DOUBLE')));
    },
  },
};
