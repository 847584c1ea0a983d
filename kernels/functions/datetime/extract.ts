// extract gives a numeric, whose scale depends on the field. date_part gives the same field as a float.
import { allNative, type Family, forEach, type ScalarKernel, type Site } from '../../kernel.js';
import { cast, raiseIf } from '../../sql.js';
import { DAY, DAYS_PER_MONTH, HOUR, MINUTE, SECOND, type Span, spanOf } from '../../types/interval.js';
import { decimal, decimalType, NARROW_PRECISION } from '../../types/numeric.js';
import { native, type Value } from '../../value.js';
import { dayOf, offsetAt, wallOf, zoneOf } from './clocks.js';
import { microsOf } from './timeline.js';
import { forUnit } from './units.js';

interface Field {
  /** An integer: the field times ten to its scale. */
  readonly units: string;
  /** How many digits that can have. Absent if it may not fit 64 bits. */
  readonly digits?: number;
  readonly scale?: number;
  /** As PostgreSQL computes it in floating point, if it is not whole. */
  readonly float?: string;
}

type Fields<T> = Readonly<Record<string, (source: T) => Field>>;

function whole(units: string, digits = 6): Field {
  return { units, digits };
}

function parts(names: string): Fields<string> {
  return forEach(names.split(' '), (name) => ({ [name]: (sql: string) => whole(`date_part('${name}', ${sql})`) }));
}

const DATE_FIELDS: Fields<string> = {
  ...parts('year quarter month week day dow isodow doy isoyear'),
  decade: (sql) => whole(`year(${sql}) // 10`),
  century: (sql) => whole(`(year(${sql}) + 99) // 100`),
  millennium: (sql) => whole(`(year(${sql}) + 999) // 1000`),
};

/** `microsOfMinute` spells the microseconds since the last whole minute. */
function secondFields<T>(microsOfMinute: (source: T) => string): Fields<T> {
  const inUnitsOf =
    (scale: number) =>
    (source: T): Field => {
      const units = microsOfMinute(source);
      const seconds = cast(`${units} // ${SECOND} * ${SECOND / 10 ** scale}`, 'DOUBLE');
      return {
        units,
        digits: 8,
        scale,
        float: `(${seconds} + ${cast(`${units} % ${SECOND}`, 'DOUBLE')} / ${10 ** scale})`,
      };
    };
  return { second: inUnitsOf(6), millisecond: inUnitsOf(3), microsecond: (source) => whole(microsOfMinute(source), 8) };
}

const TIME_FIELDS: Fields<string> = { ...parts('hour minute'), ...secondFields((sql) => `microsecond(${sql})`) };

const ZONE_FIELDS: Fields<string> = {
  timezone: (offset) => whole(`${offset} // ${SECOND}`),
  timezone_hour: (offset) => whole(`${offset} // ${HOUR}`),
  timezone_minute: (offset) => whole(`${offset} // ${MINUTE} % 60`),
};

function inSeconds(micros: string): Field {
  return { units: micros, scale: 6, float: `(${cast(micros, 'DOUBLE')} / ${SECOND})` };
}

const EPOCH: Fields<Value> = {
  epoch: ({ type, sql }) =>
    type.name === 'date' ? whole(`(${sql} - DATE '1970-01-01') * ${DAY / SECOND}`, 13) : inSeconds(microsOf(sql)),
};

function spanEpoch({ micros, days, months }: Span): Field {
  const terms = [
    [`${months} // 12`, 365.25],
    [`${months} % 12`, DAYS_PER_MONTH],
    [days, 1],
  ] as const;
  const seconds = terms.map(([count, length]) => `${cast(count, 'BIGINT')} * ${(length * DAY) / SECOND}`);
  const float = [inSeconds(micros).float, ...seconds.map((term) => cast(term, 'DOUBLE'))].join(' + ');
  return { units: `(${seconds.join(' + ')}) * ${SECOND} + ${micros}`, scale: 6, float: `(${float})` };
}

function counted(spell: (span: Span) => string): (span: Span) => Field {
  return (span) => whole(`if(${span.micros} IS NULL, NULL, ${spell(span)})`, 10);
}

const SPAN_FIELDS: Fields<Span> = {
  ...secondFields(({ micros }) => `(${micros} % ${MINUTE})`),
  minute: ({ micros }) => whole(`${micros} // ${MINUTE} % 60`),
  hour: ({ micros }) => whole(`${micros} // ${HOUR}`, 10),
  day: counted(({ days }) => days),
  month: counted(({ months }) => `${months} % 12`),
  year: counted(({ months }) => `${months} // 12`),
  epoch: spanEpoch,
};

function fieldOf(site: Site, unit: Value, value: Value): Field | undefined {
  const { name } = value.type;
  const from = (fields: Fields<string>, source: () => string | undefined): Field | undefined => {
    const read = forUnit(fields, unit);
    const sql = read && source();
    return sql === undefined ? undefined : read?.(sql);
  };
  const offset = (): string | undefined => {
    const instant = site.share(value.sql);
    const sql = offsetAt(site, zoneOf(site), instant, 'utc');
    return sql && `if(${instant} IS NULL, NULL, ${sql})`;
  };
  if (!allNative([value])) return undefined;
  // PostgreSQL raises too. Refusing would plan a lookup whenever a parameter's stand-in is such a unit.
  if (name === 'time' && forUnit(DATE_FIELDS, unit))
    return whole(raiseIf(`${value.sql} IS NOT NULL`, cast('NULL', 'INTEGER')));
  if (name === 'interval') return forUnit(SPAN_FIELDS, unit)?.(spanOf(value));
  return (
    forUnit(EPOCH, unit)?.(value) ??
    from(DATE_FIELDS, () => dayOf(site, value)) ??
    (name === 'date' ? undefined : from(TIME_FIELDS, () => wallOf(site, value))) ??
    (name === 'timestamptz' ? from(ZONE_FIELDS, offset) : undefined)
  );
}

const asNumeric: ScalarKernel = (site, unit, value) => {
  const field = fieldOf(site, unit, value);
  // The last try is a lookup, for an epoch that overflows.
  if (!field || (field.digits === undefined && value.type.name === 'interval' && site.arithmetic === 'unlimited'))
    return undefined;
  const { units, scale = 0, digits = site.arithmetic === 'narrow' ? NARROW_PRECISION : NARROW_PRECISION + 1 } = field;
  const encoding = decimal(digits - scale, scale);
  const integer = cast(units, decimalType(decimal(digits, 0)));
  const sql = scale === 0 ? integer : cast(`${integer} * ${(10 ** -scale).toFixed(scale)}`, decimalType(encoding));
  return { type: site.type, encoding, sql, rest: [] };
};

const asFloat: ScalarKernel = (site, unit, value) => {
  const field = fieldOf(site, unit, value);
  return field && native(site.type, field.float ?? cast(field.units, 'DOUBLE'));
};

export const datetimeFields: Family = {
  scalars: forEach(['date', 'time', 'timestamp', 'timestamptz', 'interval'], (type) => ({
    [`extract(text,${type})`]: asNumeric,
    [`date_part(text,${type})`]: asFloat,
  })),
};
