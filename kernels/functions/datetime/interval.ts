// Arithmetic and aggregates of intervals.
import { type AggregateSite, allNative, type Family, type ScalarKernel, type Site } from '../../kernel.js';
import { cast, raiseIf } from '../../sql.js';
import { DAY, DAYS_PER_MONTH, fromSpan, lengthOf, NONE, SECOND, type Span, spanOf } from '../../types/interval.js';
import { microsOf } from './timeline.js';

const SECONDS_PER_DAY: number = DAY / SECOND;

function onSpans(compute: (site: Site, ...spans: Span[]) => Span): ScalarKernel {
  return (site, ...args) => (allNative(args) ? fromSpan(site.type, compute(site, ...args.map(spanOf))) : undefined);
}

/** Days and months mean nothing in a NULL interval. */
function known({ micros }: Span, count: string): string {
  return `if(${micros} IS NULL, NULL, ${count})`;
}

/** PostgreSQL raises if any field overflows, even one that the query goes on to ignore. */
function checked(site: Site, span: Span): Span {
  const [days, months] = [site.share(span.days), site.share(span.months)];
  if (days === NONE && months === NONE) return span;
  return { micros: `(${span.micros} + (xor(${days}, ${months}) & 0))`, days, months };
}

export function negated({ micros, days, months }: Span): Span {
  const negate = (count: string): string => (count === NONE ? NONE : `subtract(${NONE}, ${count})`);
  const zero = cast('0', 'BIGINT');
  return {
    micros: micros === zero ? zero : `subtract(${zero}, ${micros})`,
    days: negate(days),
    months: negate(months),
  };
}

function combining(name: 'add' | 'subtract'): ScalarKernel {
  const combine = (a: string, b: string): string => (b === NONE ? a : `${name}(${a}, ${b})`);
  return onSpans((site, a, b) =>
    checked(site, {
      micros: `${name}(${a.micros}, ${b.micros})`,
      days: combine(a.days, b.days),
      months: combine(a.months, b.months),
    }),
  );
}

/**
 * Rounds to a BIGINT. Builds of PostgreSQL for some processors round a product and a sum as one step, so this raises
 * where that could matter: for a value within the rounding error of `magnitude` from a tie.
 */
function nearest(site: Site, sql: string, magnitude: string): string {
  const value = site.share(sql);
  const nearTie = `abs(${value} - floor(${value}) - 0.5) < (${magnitude}) * ${2 ** -52}`;
  return site.share(raiseIf(nearTie, cast(value, 'BIGINT')));
}

/** PostgreSQL's floating-point steps, in its order: fractions of months become days, and those of days seconds. */
function scaled(site: Site, span: Span, operator: '*' | '/', factor: string): Span {
  const by = site.share(factor);
  const scale = (sql: string): string => site.share(`(${cast(sql, 'DOUBLE')} ${operator} ${by})`);
  if (span.days === NONE && span.months === NONE) return { ...span, micros: cast(scale(span.micros), 'BIGINT') };

  const whole = (sql: string): string => cast(`trunc(${sql})`, 'INTEGER');
  const isExact = (product: string): string =>
    operator === '/' ? 'true' : `(${by} * 1024 = trunc(${by} * 1024) AND abs(${product}) < ${2 ** 42})`;
  const toMicro = (fraction: string, product: string, unit: number): string => {
    const magnitude = `if(${isExact(product)} OR ${product} = 0, 0, (abs(${product}) + 8) * ${unit * SECOND})`;
    return `(${nearest(site, `multiply(multiply(${fraction}, ${unit}), ${SECOND})`, magnitude)} / ${SECOND}::DOUBLE)`;
  };
  const [months, days, micros] = [scale(span.months), scale(span.days), scale(span.micros)];
  const moreDays = toMicro(`${months} - trunc(${months})`, months, DAYS_PER_MONTH);
  const seconds = toMicro(`${days} - trunc(${days}) + ${moreDays} - trunc(${moreDays})`, days, SECONDS_PER_DAY);
  const carried = site.share(whole(`${seconds} / ${SECONDS_PER_DAY}`));
  const rest = site.share(`(${seconds} - ${carried} * ${SECONDS_PER_DAY})`);
  const certain = `${rest} = 0 OR (${rest} = trunc(${rest}) AND ${isExact(micros)})`;
  return checked(site, {
    micros: nearest(site, `(${micros} + ${rest} * ${SECOND})`, `if(${certain}, 0, 2 * (abs(${micros}) + ${DAY}))`),
    days: `add(add(${whole(days)}, ${carried}), ${whole(moreDays)})`,
    months: span.months === NONE ? NONE : whole(months),
  });
}

function scaling(operator: '*' | '/'): ScalarKernel {
  return (site, span, factor) => {
    // The last try is a lookup, for the results that only PostgreSQL's own build can round.
    if (!allNative([span, factor]) || site.arithmetic === 'unlimited') return undefined;
    const by = site.share(factor.sql);
    return fromSpan(site.type, scaled(site, spanOf(span), operator, operator === '/' ? raiseIf(`${by} = 0`, by) : by));
  };
}

export const addIntervals: ScalarKernel = combining('add');
export const subtractIntervals: ScalarKernel = combining('subtract');
export const multiplyInterval: ScalarKernel = scaling('*');

/** Whole units and what remains, both with the total's sign. */
function split(site: Site, total: string, unit: number): readonly [whole: string, rest: string] {
  const shared = site.share(total);
  return [`(${shared} // ${unit})`, `(${shared} % ${unit})`];
}

function justified(site: Site, micros: string, days: string, months: string): Span {
  return checked(site, {
    micros: cast(micros, 'BIGINT'),
    days: cast(days, 'INTEGER'),
    months: cast(months, 'INTEGER'),
  });
}

/** PostgreSQL raises if a running sum overflows, so this raises if one could in any order. */
function total(site: AggregateSite, span: Span): Span {
  const sum = (count: string): string =>
    count === NONE ? NONE : cast(site.state('sum', known(span, count)), 'INTEGER');
  const reach = (part: string): string => site.state('sum', `abs(${cast(known(span, part), 'DOUBLE')})`);
  const counts = [span.days, span.months].filter((count) => count !== NONE);
  const overflows = [`${reach(span.micros)} > 9e18`, ...counts.map((count) => `${reach(count)} >= ${2 ** 31}`)];
  const micros = raiseIf(overflows.join(' OR '), cast(site.state('sum', span.micros), 'BIGINT'));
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
      const allDays = `(${cast(span.months, 'BIGINT')} * ${DAYS_PER_MONTH} + ${span.days})`;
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
