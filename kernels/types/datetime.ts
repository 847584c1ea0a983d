// The codecs of dates and timestamps. A timestamptz is held as a TIMESTAMP in UTC. DuckDB numbers the years BC
// differently and reads `… BC` as a time zone, so a column that has such a value, or a five-digit year, is held as
// text.
import { cast, type DuckType, duck, quote, raiseIf, type Sql } from '../sql.js';
import { fromParts, NATIVE, partsOf, TEXT, UNBOUNDED, type Value } from '../value.js';
import type { Codec } from './codec.js';

function calendarCodec(duckType: DuckType, isOdd: (text: Sql) => Sql, zone = ''): Codec {
  const isInfinite = (text: Sql): Sql => duck`suffix(${text}, 'infinity')`;
  return {
    sample: duckType === 'DATE' ? '2000-01-01' : `2000-01-01 00:00:00${zone}`,
    usual: () => NATIVE,
    profile: {
      sql: (text) => duck`max(CASE WHEN ${isInfinite(text)} THEN 'infinite' WHEN ${isOdd(text)} THEN 'odd' END)`,
      choose: (found) => (found === null ? NATIVE : found === 'infinite' ? UNBOUNDED : TEXT),
    },
    partTypes: () => [duckType],
    decode(text, encoding): readonly Sql[] {
      const unfit = encoding.kind === 'native' ? isOdd(text) : duck`${isOdd(text)} AND NOT ${isInfinite(text)}`;
      return [raiseIf(unfit, cast(text, duckType))];
    },
    literal(text, type): Value | undefined {
      const infinite = text.endsWith('infinity');
      if (!infinite && (text[4] !== '-' || text.endsWith('BC'))) return undefined;
      return fromParts(type, infinite ? UNBOUNDED : NATIVE, [cast(quote(text), duckType)]);
    },
    print({ sql, encoding }): Sql {
      const text = cast(sql, 'VARCHAR');
      if (zone === '') return text;
      return duck`(${text} || ${encoding.kind === 'native' ? quote(zone) : duck`if(isfinite(${sql}), ${quote(zone)}, '')`})`;
    },
    widen: { common: () => UNBOUNDED, convert: partsOf },
    key: (value) => value.sql,
  };
}

function isOddTimestamp(text: Sql): Sql {
  return duck`(${text} NOT LIKE '____-%' OR suffix(${text}, 'BC'))`;
}

export const dateCodec: Codec = calendarCodec('DATE', (text) => duck`strlen(${text}) <> 10`);
export const timestampCodec: Codec = calendarCodec('TIMESTAMP', isOddTimestamp);
export const timestamptzCodec: Codec = calendarCodec('TIMESTAMP', isOddTimestamp, '+00');
