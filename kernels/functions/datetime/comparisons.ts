// Comparisons of dates and times. Where the types differ and one operand is a constant, that constant is converted to
// the other's type. The column is then compared as it is stored, and DuckDB can skip row groups by it.
import { TIMESTAMP } from '../../../protocol/builtins.js';
import { type CallSite, type Comparison, comparisons, entriesFor, type Family, type Session } from '../../kernel.js';
import { cast } from '../../sql.js';
import { boundLiteral, literal } from '../../storage.js';
import type { Value } from '../../value.js';
import { toInstant, zoneOf } from './clocks.js';
import { finite, keepingInfinity } from './timeline.js';

const CONSTANT = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?)?(?:\+00)?$/;

/** A constant instant as wall time, or the reverse. Undefined for a column, or if clocks change around that time. */
export function onOtherClock(session: Session, value: Value): Value | undefined {
  if (value.constant === null) return literal(TIMESTAMP, null);
  if (value.constant?.endsWith('infinity')) return literal(TIMESTAMP, value.constant);
  const [, date, time = '00:00:00', fraction = ''] = CONSTANT.exec(value.constant ?? '') ?? [];
  const second = Date.parse(`${date}T${time}Z`) / 1000;
  const offset = date === undefined ? undefined : session.zone()?.steadyOffset(second);
  if (offset === undefined) return undefined;
  const moved = new Date((value.type.name === 'timestamptz' ? second + offset : second - offset) * 1000);
  if (moved.getUTCFullYear() < 1 || moved.getUTCFullYear() > 9999) return undefined;
  return boundLiteral(TIMESTAMP, moved.toISOString().slice(0, 19).replace('T', ' ') + fraction);
}

/**
 * Turns a constant timestamp at midnight into a date if `other` is one, so that a date column is compared as stored.
 */
function narrowedFor(other: Value, value: Value): Value {
  const narrows = other.type.name === 'date' && value.encoding.kind === 'native';
  return narrows && value.constant?.endsWith(' 00:00:00') ? { ...value, sql: cast(value.sql, 'DATE') } : value;
}

const alignWithDate: Comparison['align'] = (_, a, b) => [narrowedFor(b, a), narrowedFor(a, b)];

const asInstant = keepingInfinity(
  0,
  finite((site, wall) => toInstant(site, zoneOf(site), cast(wall.sql, 'TIMESTAMP'))),
);

function alignWithInstant(site: CallSite, local: Value, instant: Value): readonly [Value, Value] | undefined {
  const wall = onOtherClock(site.session, instant);
  if (wall) return [local, narrowedFor(local, wall)];
  const converted = onOtherClock(site.session, local) ?? asInstant({ ...site, type: instant.type }, local);
  return converted && [converted, instant];
}

const alignInstantWith: Comparison['align'] = (site, instant, local) => {
  const pair = alignWithInstant(site, local, instant);
  return pair && [pair[1], pair[0]];
};

export const datetimeComparisons: Family = {
  comparisons: {
    ...entriesFor(['date', 'time', 'timestamp', 'timestamptz', 'interval'], (type) =>
      comparisons(`${type}_*(${type},${type})`),
    ),
    ...comparisons('date_*_timestamp(date,timestamp)', alignWithDate),
    ...comparisons('timestamp_*_date(timestamp,date)', alignWithDate),
    ...entriesFor(['date', 'timestamp'], (type) => ({
      ...comparisons(`${type}_*_timestamptz(${type},timestamptz)`, alignWithInstant),
      ...comparisons(`timestamptz_*_${type}(timestamptz,${type})`, alignInstantWith),
    })),
  },
};
