import {
  allNative,
  type Comparison,
  comparisons,
  type Family,
  forEach,
  type ScalarKernel,
  type Site,
  spelled,
} from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { mapParts, native, type Value } from '../value.js';
import { wholeNumeric } from './numeric.js';

/** Keeps the result of arithmetic to the years that the native encoding promises. */
function inRange(site: Site, sql: string): Value {
  const shared = site.share(sql);
  return native(site.type, raiseIf(`${shared} < DATE '0001-01-01' OR ${shared} >= DATE '200000-01-01'`, shared));
}

function casting(duckType: string): ScalarKernel {
  return (site, value) =>
    value.encoding.kind === 'text' ? undefined : mapParts({ ...value, type: site.type }, (sql) => cast(sql, duckType));
}

/** A constant midnight becomes a date, so that the date column is compared as stored. */
const alignWithDate: Comparison['align'] = (_, a, b) => {
  const narrowed = (value: Value): Value =>
    value.encoding.kind === 'native' && value.constant?.endsWith(' 00:00:00')
      ? { ...value, sql: cast(value.sql, 'DATE') }
      : value;
  return [narrowed(a), narrowed(b)];
};

const CALENDAR_FIELDS: ReadonlySet<string> = new Set('year quarter month week day dow isodow doy isoyear'.split(' '));

const extract: ScalarKernel = (site, unit, value) => {
  const field = unit.constant?.toLowerCase() ?? '';
  if (!allNative([value]) || !CALENDAR_FIELDS.has(field)) return undefined;
  return wholeNumeric(site, `date_part('${field}', ${value.sql})`, 6);
};

const TRUNCATIONS: ReadonlySet<string> = new Set('year quarter month week day hour minute second'.split(' '));

const truncate: ScalarKernel = (site, unit, value) => {
  const field = unit.constant?.toLowerCase() ?? '';
  if (!allNative([value]) || !TRUNCATIONS.has(field)) return undefined;
  return native(site.type, `date_trunc('${field}', ${value.sql})`);
};

export const datetime: Family = {
  scalars: {
    'date_pli(date,int4)': (site, a, b) => (allNative([a]) ? inRange(site, `(${a.sql} + ${b.sql})`) : undefined),
    'date_mii(date,int4)': (site, a, b) => (allNative([a]) ? inRange(site, `(${a.sql} - ${b.sql})`) : undefined),
    'date_mi(date,date)': spelled((a, b) => cast(`${a} - ${b}`, 'INTEGER')),
    'date(timestamp)': casting('DATE'),
    'timestamp(date)': casting('TIMESTAMP'),
    ...forEach(['date', 'timestamp'], (type) => ({ [`extract(text,${type})`]: extract })),
    'date_trunc(text,timestamp)': truncate,
  },
  comparisons: {
    ...comparisons('date_*(date,date)'),
    ...comparisons('timestamp_*(timestamp,timestamp)'),
    ...comparisons('timestamptz_*(timestamptz,timestamptz)'),
    ...comparisons('date_*_timestamp(date,timestamp)', alignWithDate),
    ...comparisons('timestamp_*_date(timestamp,date)', alignWithDate),
  },
};
