// Arithmetic and aggregates of intervals.
import { type AggregateSite, allNative, type Family, type ScalarKernel, type Site } from '../../kernel.js';
import { cast, duck, joinSql, raiseIf, type Sql } from '../../sql.js';
import { DAY, DAYS_PER_MONTH, fromSpan, lengthOf, NONE, SECOND, type Span, spanOf } from '../../types/interval.js';
import { microsOf } from './timeline.js';

const SECONDS_PER_DAY: number = DAY / SECOND;

function onSpans(compute: (site: Site, ...spans: Span[]) => Span): ScalarKernel {
  return (site, ...args) => (allNative(args) ? fromSpan(site.type, compute(site, ...args.map(spanOf))) : undefined);
}

/** Days and months mean nothing in a NULL interval. */
function known({ micros }: Span, count: Sql): Sql {
  return duck`if(${micros} IS NULL, NULL, ${count})`;
}

/** PostgreSQL raises if any field overflows, even one that the query goes on to ignore. */
function checked(site: Site, span: Span): Span {
  const [days, months] = [site.share(span.days), site.share(span.months)];
  if (days.equals(NONE) && months.equals(NONE)) return span;
  return { micros: duck`(${span.micros} + (xor(${days}, ${months}) & 0))`, days, months };
}

export function negated({ micros, days, months }: Span): Span {
  const negate = (count: Sql): Sql => (count.equals(NONE) ? NONE : duck`subtract(${NONE}, ${count})`);
  const zero = cast(duck`0`, 'BIGINT');
  return {
    micros: micros.equals(zero) ? zero : duck`subtract(${zero}, ${micros})`,
    days: negate(days),
    months: negate(months),
  };
}

function combining(name: 'add' | 'subtract'): ScalarKernel {
  const combine = (a: Sql, b: Sql): Sql => (b.equals(NONE) ? a : duck`${name}(${a}, ${b})`);
  return onSpans((site, a, b) =>
    checked(site, {
      micros: duck`${name}(${a.micros}, ${b.micros})`,
      days: combine(a.days, b.days),
      months: combine(a.months, b.months),
    }),
  );
}

/**
 * Rounds to a BIGINT. Builds of PostgreSQL for some processors round a product and a sum as one step, so this raises
 * where that could matter: for a value within the rounding error of `magnitude` from a tie.
 */
function nearest(site: Site, sql: Sql, magnitude: Sql): Sql {
  const value = site.share(sql);
  const nearTie = duck`abs(${value} - floor(${value}) - 0.5) < (${magnitude}) * ${2 ** -52}`;
  return site.share(raiseIf(nearTie, cast(value, 'BIGINT')));
}

/** PostgreSQL's floating-point steps, in its order: fractions of months become days, and those of days seconds. */
function scaled(site: Site, span: Span, operator: '*' | '/', factor: Sql): Span {
  const by = site.share(factor);
  const scale = (sql: Sql): Sql => site.share(duck`(${cast(sql, 'DOUBLE')} ${operator} ${by})`);
  if (span.days.equals(NONE) && span.months.equals(NONE))
    return { ...span, micros: cast(scale(span.micros), 'BIGINT') };

  const whole = (sql: Sql): Sql => cast(duck`trunc(${sql})`, 'INTEGER');
  const isExact = (product: Sql): Sql =>
    operator === '/' ? duck`true` : duck`(${by} * 1024 = trunc(${by} * 1024) AND abs(${product}) < ${2 ** 42})`;
  const toMicro = (fraction: Sql, product: Sql, unit: number): Sql => {
    const magnitude = duck`if(${isExact(product)} OR ${product} = 0, 0, (abs(${product}) + 8) * ${unit * SECOND})`;
    return duck`(${nearest(site, duck`multiply(multiply(${fraction}, ${unit}), ${SECOND})`, magnitude)} / ${SECOND}::DOUBLE)`;
  };
  const [months, days, micros] = [scale(span.months), scale(span.days), scale(span.micros)];
  const moreDays = toMicro(duck`${months} - trunc(${months})`, months, DAYS_PER_MONTH);
  const seconds = toMicro(duck`${days} - trunc(${days}) + ${moreDays} - trunc(${moreDays})`, days, SECONDS_PER_DAY);
  const carried = site.share(whole(duck`${seconds} / ${SECONDS_PER_DAY}`));
  const rest = site.share(duck`(${seconds} - ${carried} * ${SECONDS_PER_DAY})`);
  const certain = duck`${rest} = 0 OR (${rest} = trunc(${rest}) AND ${isExact(micros)})`;
  return checked(site, {
    micros: nearest(
      site,
      duck`(${micros} + ${rest} * ${SECOND})`,
      duck`if(${certain}, 0, 2 * (abs(${micros}) + ${DAY}))`,
    ),
    days: duck`add(add(${whole(days)}, ${carried}), ${whole(moreDays)})`,
    months: span.months.equals(NONE) ? NONE : whole(months),
  });
}

function scaling(operator: '*' | '/'): ScalarKernel {
  return (site, span, factor) => {
    // The last try is a lookup, for the results that only PostgreSQL's own build can round.
    if (!allNative([span, factor]) || site.arithmetic === 'unlimited') return undefined;
    const by = site.share(factor.sql);
    return fromSpan(
      site.type,
      scaled(site, spanOf(span), operator, operator === '/' ? raiseIf(duck`${by} = 0`, by) : by),
    );
  };
}

export const addIntervals: ScalarKernel = combining('add');
export const subtractIntervals: ScalarKernel = combining('subtract');
export const multiplyInterval: ScalarKernel = scaling('*');

/** Whole units and what remains, both with the total's sign. */
function split(site: Site, total: Sql, unit: number): readonly [whole: Sql, rest: Sql] {
  const shared = site.share(total);
  return [duck`(${shared} // ${unit})`, duck`(${shared} % ${unit})`];
}

function justified(site: Site, micros: Sql, days: Sql, months: Sql): Span {
  return checked(site, {
    micros: cast(micros, 'BIGINT'),
    days: cast(days, 'INTEGER'),
    months: cast(months, 'INTEGER'),
  });
}

/** PostgreSQL raises if a running sum overflows, so this raises if one could in any order. */
function total(site: AggregateSite, span: Span): Span {
  const sum = (count: Sql): Sql => (count.equals(NONE) ? NONE : cast(site.state('sum', known(span, count)), 'INTEGER'));
  const reach = (part: Sql): Sql => site.state('sum', duck`abs(${cast(known(span, part), 'DOUBLE')})`);
  const counts = [span.days, span.months].filter((count) => !count.equals(NONE));
  const overflows = [duck`${reach(span.micros)} > 9e18`, ...counts.map((count) => duck`${reach(count)} >= ${2 ** 31}`)];
  const micros = raiseIf(joinSql(overflows, ' OR '), cast(site.state('sum', span.micros), 'BIGINT'));
  return { micros, days: sum(span.days), months: sum(span.months) };
}

export const interval: Family = {
  scalars: {
    'interval_pl(interval,interval)': addIntervals,
    'interval_mi(interval,interval)': subtractIntervals,
    'interval_um(interval)': onSpans((site, span) => checked(site, negated(span))),
    'interval_mul(interval,float8)': multiplyInterval,
    'mul_d_interval(float8,interval)': (site, factor, span) => multiplyInterval(site, span, factor),
    'interval_div(interval,float8)': scaling('/'),
    'interval(time)': (site, time) =>
      allNative([time]) ? fromSpan(site.type, { micros: microsOf(time.sql), days: NONE, months: NONE }) : undefined,
    'justify_hours(interval)': onSpans((site, span) => {
      const [days, micros] = split(site, lengthOf({ ...span, months: NONE }), DAY);
      return justified(site, micros, days, span.months);
    }),
    'justify_days(interval)': onSpans((site, span) => {
      const allDays = duck`(${cast(span.months, 'BIGINT')} * ${DAYS_PER_MONTH} + ${span.days})`;
      const [months, days] = split(site, allDays, DAYS_PER_MONTH);
      return justified(site, span.micros, days, months);
    }),
    'justify_interval(interval)': onSpans((site, span) => {
      const [allDays, micros] = split(site, lengthOf(span), DAY);
      const [months, days] = split(site, allDays, DAYS_PER_MONTH);
      return justified(site, micros, days, months);
    }),
  },
  aggregates: {
    'sum(interval)': (site, value) =>
      allNative([value]) ? fromSpan(site.type, total(site, spanOf(value))) : undefined,
    'avg(interval)': (site, value) => {
      if (!allNative([value])) return undefined;
      const [sum, count] = [total(site, spanOf(value)), site.state('count', value.sql)];
      return (after) => fromSpan(after.type, scaled(after, sum, '/', cast(count, 'DOUBLE')));
    },
  },
};
