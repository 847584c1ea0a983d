// Values of different types meet as the constant's counterpart where they can, so that a filter reaches the scan.
import { TIMESTAMP } from '../../../protocol/builtins.js';
import { type Comparison, comparisons, type Family, forEach, type Site } from '../../kernel.js';
import { cast } from '../../sql.js';
import { literal } from '../../storage.js';
import type { Value } from '../../value.js';
import { toInstant, zoneOf } from './clocks.js';
import { finite, keepingInfinity } from './timeline.js';

const CONSTANT = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?)?(?:\+00)?$/;

/** A constant on the other clock, as a timestamp, unless clocks change around it. */
function onOtherClock(site: Site, value: Value): Value | undefined {
  if (value.constant === null) return literal(TIMESTAMP, null);
  if (value.constant?.endsWith('infinity')) return literal(TIMESTAMP, value.constant);
  const [, date, time = '00:00:00', fraction = ''] = CONSTANT.exec(value.constant ?? '') ?? [];
  const second = Date.parse(`${date}T${time}Z`) / 1000;
  const offset = date === undefined ? undefined : site.session.zone()?.steadyOffset(second);
  if (offset === undefined) return undefined;
  const moved = new Date((value.type.name === 'timestamptz' ? second + offset : second - offset) * 1000);
  if (moved.getUTCFullYear() < 1 || moved.getUTCFullYear() > 9999) return undefined;
  return literal(TIMESTAMP, moved.toISOString().slice(0, 19).replace('T', ' ') + fraction);
}

/** A constant midnight becomes a date, so that a date column is compared as stored. */
function against(other: Value, value: Value): Value {
  const narrows = other.type.name === 'date' && value.encoding.kind === 'native';
  return narrows && value.constant?.endsWith(' 00:00:00') ? { ...value, sql: cast(value.sql, 'DATE') } : value;
}

const alignWithDate: Comparison['align'] = (_, a, b) => [against(b, a), against(a, b)];

const asInstant = keepingInfinity(
  0,
  finite((site, wall) => toInstant(site, zoneOf(site), cast(wall.sql, 'TIMESTAMP'))),
);

function alignWithInstant(site: Site, local: Value, instant: Value): readonly [Value, Value] | undefined {
  const wall = onOtherClock(site, instant);
  if (wall) return [local, against(local, wall)];
  const converted = onOtherClock(site, local) ?? asInstant({ ...site, type: instant.type }, local);
  return converted && [converted, instant];
}

const alignInstantWith: Comparison['align'] = (site, instant, local) => {
  const pair = alignWithInstant(site, local, instant);
  return pair && [pair[1], pair[0]];
};

export const datetimeComparisons: Family = {
  comparisons: {
    ...forEach(['date', 'time', 'timestamp', 'timestamptz', 'interval'], (type) =>
      comparisons(`${type}_*(${type},${type})`),
    ),
    ...comparisons('date_*_timestamp(date,timestamp)', alignWithDate),
    ...comparisons('timestamp_*_date(timestamp,date)', alignWithDate),
    ...forEach(['date', 'timestamp'], (type) => ({
      ...comparisons(`${type}_*_timestamptz(${type},timestamptz)`, alignWithInstant),
      ...comparisons(`timestamptz_*_${type}(timestamptz,${type})`, alignInstantWith),
    })),
  },
};
