// Converts between an instant, which is in UTC, and wall time, which is what a zone's clocks show. Both are TIMESTAMPs.
// Each function gives undefined for a zone that only PostgreSQL can follow.
import type { CallSite } from '../../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../../sql.js';
import { SECOND } from '../../types/interval.js';
import { native, type Value } from '../../value.js';
import { type Clock, Zone, type ZoneRules } from '../../zone.js';
import { inRange, microsOf, shifted } from './timeline.js';

/** The most zones that a column can name. */
const MOST_ZONES = 64;

/**
 * The rules of all the zones that a column names. A row whose zone is unknown raises, but only if the query reaches it.
 */
function zonesOfColumn(site: CallSite, sql: Sql): ZoneRules | undefined {
  const names = site.arithmetic === 'unlimited' ? undefined : site.distinctValues?.(sql, MOST_ZONES);
  if (!names) return undefined;
  const known = [...new Set(['UTC', ...names])].flatMap((name) => {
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
export function zoneOf(site: CallSite, name?: Value): ZoneRules | undefined {
  if (!name) return site.session.zone();
  if (name.constant === undefined) return zonesOfColumn(site, name.sql);
  return name.constant === null ? undefined : site.session.zone(name.constant);
}

/** The zone's offset at a time on the given clock, in microseconds east of UTC. */
export function offsetAt(site: CallSite, zone: ZoneRules | undefined, sql: Sql, clock: Clock): Sql | undefined {
  if (zone?.fixed !== undefined) return cast(duck`${zone.fixed * SECOND}`, 'BIGINT');
  // The last attempt refuses, so that a lookup takes over. That also handles the years outside the zone's table.
  return site.arithmetic === 'unlimited' ? undefined : zone?.offsetSql(microsOf(sql), clock, site.share);
}

function convert(site: CallSite, zone: ZoneRules | undefined, sql: Sql, from: Clock): Sql | undefined {
  if (zone?.fixed === 0) return sql;
  const shared = site.share(sql);
  const offset = offsetAt(site, zone, shared, from);
  if (offset === undefined) return undefined;
  const moved = shifted(shared, from === 'utc' ? offset : duck`-${offset}`);
  return zone?.fixed === undefined ? site.share(moved) : inRange(site, moved);
}

export function toWall(site: CallSite, zone: ZoneRules | undefined, instant: Sql): Sql | undefined {
  return convert(site, zone, instant, 'utc');
}

export function toInstant(site: CallSite, zone: ZoneRules | undefined, wall: Sql): Sql | undefined {
  return convert(site, zone, wall, 'wall');
}

/** The wall time of a timestamptz in the session's zone. A value of any other type comes back as it is. */
export function wallOf(site: CallSite, value: Value): Sql | undefined {
  return value.type.name === 'timestamptz' ? toWall(site, zoneOf(site), value.sql) : value.sql;
}

/**
 * The day that each of these instants starts, in the session's zone. PostgreSQL casts a date to timestamptz before
 * date_trunc or to_char, which then convert it back. With this, they read the date itself, and DuckDB drops the unused
 * cast.
 */
const STARTS_OF_DAYS: WeakMap<Value, Sql> = new WeakMap();

/** The timestamptz at which a day starts. `day` is a DATE, or a TIMESTAMP at midnight. */
export function startOfDay(site: CallSite, zone: ZoneRules | undefined, day: Sql): Value | undefined {
  const sql = toInstant(site, zone, cast(day, 'TIMESTAMP'));
  if (sql === undefined) return undefined;
  const value = native(site.type, sql);
  if (zone instanceof Zone && zone === site.session.zone() && !zone.skipsDays) STARTS_OF_DAYS.set(value, day);
  return value;
}

/** Like `wallOf`, for a caller that needs only the date. The result may be a DATE or a TIMESTAMP. */
export function dayOf(site: CallSite, value: Value): Sql | undefined {
  return STARTS_OF_DAYS.get(value) ?? wallOf(site, value);
}
