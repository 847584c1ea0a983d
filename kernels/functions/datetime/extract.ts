// Kernels for extract and date_part. The former gives a numeric, whose scale depends on the field, and the latter a
// float.
import { allNative, type CallSite, entriesFor, type Family, type ScalarKernel } from '../../kernel.js';
import { cast, duck, joinSql, quote, raiseIf, type Sql } from '../../sql.js';
import {
  DAY,
  DAYS_PER_MONTH,
  HOUR,
  type IntervalParts,
  intervalParts,
  knownLength,
  MINUTE,
  SECOND,
} from '../../types/interval.js';
import { decimal, decimalType, NARROW_PRECISION } from '../../types/numeric.js';
import { native, type Value } from '../../value.js';
import { dayOf, offsetAt, wallOf, zoneOf } from './clocks.js';
import { microsOf } from './timeline.js';
import { forUnit } from './units.js';

interface Field {
  /** An integer: the field times ten to its scale. */
  readonly units: Sql;
  /** How many digits `units` can have. Absent if it may not fit 64 bits. */
  readonly digits?: number;
  readonly scale?: number;
  /** The field as PostgreSQL computes it in floating point. Absent for a field that is a whole number. */
  readonly float?: Sql;
}

type Fields<T> = Readonly<Record<string, (source: T) => Field>>;

function whole(units: Sql, digits = 6): Field {
  return { units, digits };
}

function parts(names: string): Fields<Sql> {
  return entriesFor(names.split(' '), (name) => ({
    [name]: (sql: Sql) => whole(duck`date_part(${quote(name)}, ${sql})`),
  }));
}

const DATE_FIELDS: Fields<Sql> = {
  ...parts('year quarter month week day dow isodow doy isoyear'),
  decade: (sql) => whole(duck`year(${sql}) // 10`),
  century: (sql) => whole(duck`(year(${sql}) + 99) // 100`),
  millennium: (sql) => whole(duck`(year(${sql}) + 999) // 1000`),
};

/** `microsOfMinute` gives the microseconds since the last whole minute. */
function secondFields<T>(microsOfMinute: (source: T) => Sql): Fields<T> {
  const inUnitsOf =
    (scale: number) =>
    (source: T): Field => {
      const units = microsOfMinute(source);
      const seconds = cast(duck`${units} // ${SECOND} * ${SECOND / 10 ** scale}`, 'DOUBLE');
      return {
        units,
        digits: 8,
        scale,
        float: duck`(${seconds} + ${cast(duck`${units} % ${SECOND}`, 'DOUBLE')} / ${10 ** scale})`,
      };
    };
  return { second: inUnitsOf(6), millisecond: inUnitsOf(3), microsecond: (source) => whole(microsOfMinute(source), 8) };
}

const TIME_FIELDS: Fields<Sql> = { ...parts('hour minute'), ...secondFields((sql) => duck`microsecond(${sql})`) };

const ZONE_FIELDS: Fields<Sql> = {
  timezone: (offset) => whole(duck`${offset} // ${SECOND}`),
  timezone_hour: (offset) => whole(duck`${offset} // ${HOUR}`),
  timezone_minute: (offset) => whole(duck`${offset} // ${MINUTE} % 60`),
};

function inSeconds(micros: Sql): Field & { readonly float: Sql } {
  return { units: micros, scale: 6, float: duck`(${cast(micros, 'DOUBLE')} / ${SECOND})` };
}

const EPOCH: Fields<Value> = {
  epoch: ({ type, sql }) =>
    type.name === 'date' ? whole(duck`(${sql} - DATE '1970-01-01') * ${DAY / SECOND}`, 13) : inSeconds(microsOf(sql)),
};

function intervalEpoch(span: IntervalParts): Field {
  const { micros, days, months } = span;
  const terms = [
    [duck`${months} // 12`, 365.25],
    [duck`${months} % 12`, DAYS_PER_MONTH],
    [days, 1],
  ] as const;
  const seconds = terms.map(([count, length]) => duck`${cast(count, 'BIGINT')} * ${(length * DAY) / SECOND}`);
  const float = joinSql([inSeconds(micros).float, ...seconds.map((term) => cast(term, 'DOUBLE'))], ' + ');
  const units = knownLength(span) ?? duck`(${joinSql(seconds, ' + ')}) * ${SECOND} + ${micros}`;
  return { units, scale: 6, float: duck`(${float})` };
}

function counted(toSql: (span: IntervalParts) => Sql): (span: IntervalParts) => Field {
  return (span) => whole(duck`if(${span.micros} IS NULL, NULL, ${toSql(span)})`, 10);
}

const INTERVAL_FIELDS: Fields<IntervalParts> = {
  ...secondFields(({ micros }) => duck`(${micros} % ${MINUTE})`),
  minute: ({ micros }) => whole(duck`${micros} // ${MINUTE} % 60`),
  hour: ({ micros }) => whole(duck`${micros} // ${HOUR}`, 10),
  day: counted(({ days }) => days),
  month: counted(({ months }) => duck`${months} % 12`),
  year: counted(({ months }) => duck`${months} // 12`),
  epoch: intervalEpoch,
};

function fieldOf(site: CallSite, unit: Value, value: Value): Field | undefined {
  const { name } = value.type;
  const from = (fields: Fields<Sql>, source: () => Sql | undefined): Field | undefined => {
    const read = forUnit(fields, unit);
    const sql = read && source();
    return sql === undefined ? undefined : read?.(sql);
  };
  const offset = (): Sql | undefined => {
    const instant = site.share(value.sql);
    const sql = offsetAt(site, zoneOf(site), instant, 'utc');
    return sql && duck`if(${instant} IS NULL, NULL, ${sql})`;
  };
  if (!allNative([value])) return undefined;
  // PostgreSQL raises an error for a date field of a time, too. This does not refuse, because the sample value of a
  // text parameter is 'day', and every such call with a parameter would then be planned as a lookup.
  if (name === 'time' && forUnit(DATE_FIELDS, unit))
    return whole(raiseIf(duck`${value.sql} IS NOT NULL`, cast(duck`NULL`, 'INTEGER')));
  if (name === 'interval') return forUnit(INTERVAL_FIELDS, unit)?.(intervalParts(value));
  return (
    forUnit(EPOCH, unit)?.(value) ??
    from(DATE_FIELDS, () => dayOf(site, value)) ??
    (name === 'date' ? undefined : from(TIME_FIELDS, () => wallOf(site, value))) ??
    (name === 'timestamptz' ? from(ZONE_FIELDS, offset) : undefined)
  );
}

/** The DECIMAL literal 0.001 for a scale of 3, and so on. A scale is at most 6, so no exponent is written. */
function unitOfScale(scale: number): number {
  return Number(`1e-${scale}`);
}

const asNumeric: ScalarKernel = (site, unit, value) => {
  const field = fieldOf(site, unit, value);
  // The epoch of an interval can overflow. The last attempt refuses it, so that a lookup takes over.
  if (!field || (field.digits === undefined && value.type.name === 'interval' && site.arithmetic === 'unlimited'))
    return undefined;
  const { units, scale = 0, digits = site.arithmetic === 'narrow' ? NARROW_PRECISION : NARROW_PRECISION + 1 } = field;
  const encoding = decimal(digits - scale, scale);
  const integer = cast(units, decimalType(decimal(digits, 0)));
  const sql = scale === 0 ? integer : cast(duck`${integer} * ${unitOfScale(scale)}`, decimalType(encoding));
  return { type: site.type, encoding, sql, rest: [] };
};

const asFloat: ScalarKernel = (site, unit, value) => {
  const field = fieldOf(site, unit, value);
  return field && native(site.type, field.float ?? cast(field.units, 'DOUBLE'));
};

export const datetimeFields: Family = {
  scalars: entriesFor(['date', 'time', 'timestamp', 'timestamptz', 'interval'], (type) => ({
    [`extract(text,${type})`]: asNumeric,
    [`date_part(text,${type})`]: asFloat,
  })),
};
