// The codec of numeric, which is held as a DECIMAL. A DECIMAL has one scale for the whole column, while each numeric
// has its own number of decimals to print, its display scale. Where those vary, a second part holds them.
import type { PgType } from '../../protocol/type.js';
import { cast, type DuckType, duck, quote, type Sql } from '../sql.js';
import { at, type Encoding, TEXT, type Value } from '../value.js';
import type { Codec } from './codec.js';
import { TYPMOD_HEADER } from './text.js';

/** DuckDB computes with 64 bits up to this precision, and with 128 bits, several times slower, up to the next. */
export const NARROW_PRECISION = 18;
export const MAX_PRECISION = 38;

/** A DOUBLE holds every integer of this many digits. */
export const DOUBLE_DIGITS = 15;

export type Decimal = Extract<Encoding, { kind: 'decimal' }>;
export type DecimalValue = Value & { readonly encoding: Decimal };

export function isDecimal(value: Value): value is DecimalValue {
  return value.encoding.kind === 'decimal';
}

/**
 * The encoding for so many integer digits and decimals. Past MAX_PRECISION it gives up integer digits and never
 * decimals, so a value that does not fit raises instead of being rounded.
 */
export function decimal(digits: number, scale: number, display: Decimal['display'] = scale): Decimal {
  return { kind: 'decimal', precision: Math.min(Math.max(digits + scale, 1), MAX_PRECISION), scale, display };
}

export function integerDigits({ precision, scale }: Decimal): number {
  return precision - scale;
}

export function decimalType({ precision, scale }: Decimal): DuckType {
  return `DECIMAL(${precision},${scale})`;
}

/** The number of decimals that PostgreSQL prints, as SQL. */
export function displayScale(value: DecimalValue): Sql {
  return value.encoding.display === 'varying' ? at(value.rest, 0) : duck`${value.encoding.display}`;
}

/** The precision and scale of `numeric(p, s)`. Undefined for a plain `numeric`. */
export function declared({ typmod = -1 }: Pick<PgType, 'typmod'>): { precision: number; scale: number } | undefined {
  if (typmod < TYPMOD_HEADER) return undefined;
  const bits = typmod - TYPMOD_HEADER;
  // The scale is a signed field of 11 bits.
  return { precision: bits >> 16, scale: ((bits & 0x7ff) ^ 0x400) - 0x400 };
}

function asDecimal(encoding: Encoding): Decimal {
  if (encoding.kind !== 'decimal') throw new TypeError(`a numeric cannot be ${encoding.kind}`);
  return encoding;
}

/** The digits after the point in a number's text. */
export function decimalsOf(text: Sql): Sql {
  return duck`split_part(${text}, '.', 2)`;
}

/**
 * A file's integer digits are rounded up to one of these, so that new rows nearly always fit the encoding of the old.
 */
const STORED_DIGITS = [9, 12, 16, 24];

function usual(type: PgType): Encoding | undefined {
  const { precision = Infinity, scale = 0 } = declared(type) ?? {};
  const fits = precision <= NARROW_PRECISION && scale >= 0 && scale <= precision;
  return fits ? decimal(precision - scale, scale) : undefined;
}

const profile: NonNullable<Codec['profile']> = {
  sql: (text) =>
    duck`max(CASE WHEN ${text} IN ('NaN', 'Infinity', '-Infinity') THEN ${MAX_PRECISION + 1}
       ELSE strlen(ltrim(split_part(${text}, '.', 1), '-0')) END)
     || ' ' || max(strlen(rtrim(${decimalsOf(text)}, '0')))
     || ' ' || min(strlen(${decimalsOf(text)})) || ' ' || max(strlen(${decimalsOf(text)}))`,
  choose(found, type): Encoding {
    const [digits = 0, scale = 0, fewest = 0, most = 0] = found?.split(' ').map(Number) ?? [];
    const precision = [NARROW_PRECISION, MAX_PRECISION].find((each) => digits + scale <= each);
    if (precision === undefined) return TEXT;
    const room = Math.min(STORED_DIGITS.find((each) => digits <= each) ?? precision, precision - scale);
    return usual(type) ?? decimal(room, scale, fewest === most ? most : 'varying');
  },
};

function print(value: Value): Sql {
  const encoding = asDecimal(value.encoding);
  const bare = cast(value.sql, 'VARCHAR');
  // DuckDB prints a DECIMAL that has no integer digits as `.5`.
  const text = integerDigits(encoding) > 0 ? bare : duck`replace(${bare}, '.', '0.')`;
  if (encoding.display === encoding.scale) return text;
  const pointed = encoding.scale === 0 ? duck`(${text} || '.')` : text;
  const length = duck`strpos(${pointed}, '.') + ${displayScale({ ...value, encoding })}`;
  // rpad both adds zeros and cuts off the decimals that are not displayed.
  return duck`rtrim(rpad(${pointed}, CAST(${length} AS INTEGER), '0'), '.')`;
}

export const numericCodec: Codec = {
  sample: '1',
  usual,
  profile,
  partTypes(encoding): readonly DuckType[] {
    const type = decimalType(asDecimal(encoding));
    return asDecimal(encoding).display === 'varying' ? [type, 'INTEGER'] : [type];
  },
  decode(text, encoding): readonly Sql[] {
    const value = cast(text, decimalType(asDecimal(encoding)));
    return asDecimal(encoding).display === 'varying'
      ? [value, cast(duck`strlen(${decimalsOf(text)})`, 'INTEGER')]
      : [value];
  },
  literal(text, type): Value | undefined {
    const [, sign, whole, decimals = ''] = /^(-?)(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
    if (whole === undefined) return undefined;
    const needed = decimals.slice(0, MAX_PRECISION).replace(/0+$/, '');
    if (whole.length + needed.length > MAX_PRECISION || /[^0]/.test(decimals.slice(needed.length))) return undefined;
    const encoding = decimal(whole.length, needed.length, decimals.length);
    return { type, encoding, sql: cast(quote(`${sign}${whole}.${needed}0`), decimalType(encoding)), rest: [] };
  },
  print,
  widen: {
    common(first, second): Encoding {
      const [a, b] = [asDecimal(first), asDecimal(second)];
      const display = a.display === b.display ? a.display : 'varying';
      return decimal(Math.max(integerDigits(a), integerDigits(b)), Math.max(a.scale, b.scale), display);
    },
    convert(value, to): readonly Sql[] {
      const [from, target] = [asDecimal(value.encoding), asDecimal(to)];
      const sql = decimalType(from) === decimalType(target) ? value.sql : cast(value.sql, decimalType(target));
      return target.display === 'varying' ? [sql, displayScale({ ...value, encoding: from })] : [sql];
    },
  },
  key: (value) => value.sql,
};
