// Between instants and what a zone's clocks show. Both are TIMESTAMPs.
import type { Site } from '../../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../../sql.js';
import { SECOND } from '../../types/interval.js';
import { native, type Value } from '../../value.js';
import { type Clock, type Rules, Zone } from '../../zone.js';
import { inRange, microsOf, shifted } from './timeline.js';

/** The most zones that a column can name. */
const MOST_ZONES = 64;

/** Rows whose zone PostgreSQL does not know raise, but only if the query gets as far as them. */
function zonesOfColumn(site: Site, sql: Sql): Rules | undefined {
  const names = site.arithmetic === 'unlimited' ? undefined : site.choices?.(sql, MOST_ZONES);
  if (!names) return undefined;
  const known = ['UTC', ...names].flatMap((name) => {
    const zone = site.session.zone(name);
    return zone ? [{ name, zone }] : [];
  });
  const shared = site.share(sql);
  const position = site.share(duck`(list_position([${known.map(({ name }) => quote(name))}], ${shared}) - 1)`);
  return Zone.among(
    known.map(({ zone }) => zone),
    raiseIf(duck`${position} IS NULL AND ${shared} IS NOT NULL`, position),
  );
}

/** The zone that an argument names, or the session's if there is no such argument. */
export function zoneOf(site: Site, name?: Value): Rules | undefined {
  if (!name) return site.session.zone();
  if (name.constant === undefined) return zonesOfColumn(site, name.sql);
  return name.constant === null ? undefined : site.session.zone(name.constant);
}

/** In microseconds east of UTC. */
export function offsetAt(site: Site, zone: Rules | undefined, sql: Sql, clock: Clock): Sql | undefined {
  if (zone?.fixed !== undefined) return cast(duck`${zone.fixed * SECOND}`, 'BIGINT');
  // The last try is a lookup, which also knows the years that a zone's table raises for.
  return site.arithmetic === 'unlimited' ? undefined : zone?.offsetSql(microsOf(sql), clock, site.share);
}

function convert(site: Site, zone: Rules | undefined, sql: Sql, from: Clock): Sql | undefined {
  if (zone?.fixed === 0) return sql;
  const shared = site.share(sql);
  const offset = offsetAt(site, zone, shared, from);
  if (offset === undefined) return undefined;
  const moved = shifted(shared, from === 'utc' ? offset : duck`-${offset}`);
  return zone?.fixed === undefined ? site.share(moved) : inRange(site, moved);
}

export function toWall(site: Site, zone: Rules | undefined, instant: Sql): Sql | undefined {
  return convert(site, zone, instant, 'utc');
}

export function toInstant(site: Site, zone: Rules | undefined, wall: Sql): Sql | undefined {
  return convert(site, zone, wall, 'wall');
}

/** What the session's clocks show for a timestamptz. Any other value shows itself. */
export function wallOf(site: Site, value: Value): Sql | undefined {
  return value.type.name === 'timestamptz' ? toWall(site, zoneOf(site), value.sql) : value.sql;
}

// PostgreSQL takes a date through timestamptz for date_trunc and to_char. Remembering which day an instant starts,
// in the session's zone, lets the next call skip both conversions, and DuckDB drops what nothing reads.
const DAYS_STARTED: WeakMap<Value, Sql> = new WeakMap();

/** The timestamptz at which a day starts. `day` is a DATE, or a TIMESTAMP at midnight. */
export function startOfDay(site: Site, zone: Rules | undefined, day: Sql): Value | undefined {
  const sql = toInstant(site, zone, cast(day, 'TIMESTAMP'));
  if (sql === undefined) return undefined;
  const value = native(site.type, sql);
  if (zone instanceof Zone && zone === site.session.zone() && !zone.skipsDays) DAYS_STARTED.set(value, day);
  return value;
}

/** Like `wallOf`, for a reader of the date alone. It may be a DATE. */
export function dayOf(site: Site, value: Value): Sql | undefined {
  return DAYS_STARTED.get(value) ?? wallOf(site, value);
}
