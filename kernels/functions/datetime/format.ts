// The kernel for to_char of a timestamp, with a constant template of common patterns. Any other template goes by
// lookup.
import { entriesFor, type Family } from '../../kernel.js';
import { cast, duck, joinSql, quote, type Sql, sqlName } from '../../sql.js';
import { dayOf, wallOf } from './clocks.js';
import { finite } from './timeline.js';

/** Writes one field of a timestamp. `padded` is false after the prefix FM. */
type Pattern = (sql: Sql, padded: boolean) => Sql;

function number(width: number, toSql: (sql: Sql) => Sql): Pattern {
  return (sql, padded) =>
    padded && width > 1 ? duck`printf(${quote(`%0${width}d`)}, ${toSql(sql)})` : cast(toSql(sql), 'VARCHAR');
}

/** For a field that strftime pads as PostgreSQL does. That is faster than printf. */
function viaStrftime(code: string, name: string): Pattern {
  return (sql, padded) =>
    padded ? duck`strftime(${sql}, ${quote(code)})` : cast(duck`${sqlName(name)}(${sql})`, 'VARCHAR');
}

/** PostgreSQL knows these in upper and in lower case. */
function inBothCases(patterns: Readonly<Record<string, Pattern>>): Record<string, Pattern> {
  return entriesFor(Object.entries(patterns), ([key, pattern]) => ({ [key]: pattern, [key.toLowerCase()]: pattern }));
}

/** An English word, which takes the letter case of its pattern. */
function word(key: string, code: string, width?: number): Record<string, Pattern> {
  const toSql: Pattern = (sql, padded) =>
    padded && width
      ? duck`rpad(strftime(${sql}, ${quote(code)}), ${width}, ' ')`
      : duck`strftime(${sql}, ${quote(code)})`;
  return {
    [key]: toSql,
    [key.toUpperCase()]: (sql, padded) => duck`upper(${toSql(sql, padded)})`,
    [key.toLowerCase()]: (sql, padded) => duck`lower(${toSql(sql, padded)})`,
  };
}

const DATE_PATTERNS: Readonly<Record<string, Pattern>> = {
  ...inBothCases({
    YYYY: viaStrftime('%Y', 'year'),
    YY: number(2, (sql) => duck`year(${sql}) % 100`),
    IYYY: number(4, (sql) => duck`isoyear(${sql})`),
    Q: number(1, (sql) => duck`quarter(${sql})`),
    MM: viaStrftime('%m', 'month'),
    IW: number(2, (sql) => duck`week(${sql})`),
    WW: number(2, (sql) => duck`(dayofyear(${sql}) + 6) // 7`),
    W: number(1, (sql) => duck`(day(${sql}) + 6) // 7`),
    DDD: viaStrftime('%j', 'dayofyear'),
    DD: viaStrftime('%d', 'day'),
    D: number(1, (sql) => duck`dayofweek(${sql}) + 1`),
    ID: number(1, (sql) => duck`isodow(${sql})`),
  }),
  ...word('Month', '%B', 9),
  ...word('Mon', '%b'),
  ...word('Day', '%A', 9),
  ...word('Dy', '%a'),
};

const twelveHour = number(2, (sql) => duck`(hour(${sql}) + 11) % 12 + 1`);

const PATTERNS: Readonly<Record<string, Pattern>> = {
  ...DATE_PATTERNS,
  ...inBothCases({
    HH24: viaStrftime('%H', 'hour'),
    HH12: twelveHour,
    HH: twelveHour,
    MI: viaStrftime('%M', 'minute'),
    SS: viaStrftime('%S', 'second'),
    MS: (sql) => duck`strftime(${sql}, '%g')`,
    US: (sql) => duck`strftime(${sql}, '%f')`,
  }),
  ...word('AM', '%p'),
  ...word('PM', '%p'),
};

/** Patterns that have no entry here, and that would be misread as several shorter ones that have. */
const LOOK_ALIKES = /ssss|iddd/i;
const KEYS: readonly string[] = Object.keys(PATTERNS).sort((a, b) => b.length - a.length);
const TOKEN: RegExp = new RegExp(String.raw`(FM|fm)?(${KEYS.join('|')})|"([^"\\]*)"|([^A-Za-z"\\]+)`, 'gy');

const toChar = finite((site, value, { constant: template }) => {
  const tokens = [...(template ?? '').matchAll(TOKEN)];
  const keys = tokens.flatMap(([, , key]) => key ?? []);
  if (keys.length === 0 || tokens.map(([text]) => text).join('') !== template || LOOK_ALIKES.test(template))
    return undefined;
  const wall = keys.every((key) => key in DATE_PATTERNS) ? dayOf(site, value) : wallOf(site, value);
  if (wall === undefined) return undefined;
  const sql = site.share(wall);
  const pieces = tokens.map(
    ([, fill, key = '', quoted, plain]) => PATTERNS[key]?.(sql, !fill) ?? quote(quoted ?? plain ?? ''),
  );
  return duck`(${joinSql(pieces, ' || ')})`;
});

export const datetimeFormat: Family = {
  scalars: entriesFor(['timestamp', 'timestamptz'], (type) => ({ [`to_char(${type},text)`]: toChar })),
};
