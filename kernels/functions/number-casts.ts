// Kernels for casts among text, floats and numerics. Each handles ordinary values and raises for an unusual one. In a
// run's last attempt it refuses, so that a lookup does the cast.
import { type CallSite, entriesFor, type Family, type ScalarKernel } from '../kernel.js';
import { cast, type DuckType, duck, quote, raiseIf, type Sql } from '../sql.js';
import { nativeType } from '../storage.js';
import { doubleText } from '../types/float.js';
import {
  type Decimal,
  type DecimalValue,
  DOUBLE_DIGITS,
  decimal,
  decimalsOf,
  decimalType,
  isDecimal,
  MAX_PRECISION,
  NARROW_PRECISION,
} from '../types/numeric.js';
import { fromParts, native, type Value } from '../value.js';

/**
 * The scale of a number in a text is not known ahead, so each attempt guesses one, and raises for a number that needs
 * more.
 */
const NARROW_GUESS = decimal(NARROW_PRECISION - 6, 6, 'varying');
const WIDE_GUESS = decimal(MAX_PRECISION - 18, 18, 'varying');

/** Holds 15 significant digits of every float from 1e-8 to 1e16. */
const FROM_FLOAT = decimal(MAX_PRECISION - 22, 22, 'varying');

/** The largest power of ten that a DOUBLE holds. */
const DOUBLE_POWERS = 22;

/**
 * For a kernel that raises on some values that PostgreSQL accepts. It refuses in a run's last attempt, so that a lookup
 * takes over.
 */
export function withLookupFallback(kernel: ScalarKernel): ScalarKernel {
  return (site, ...args) => (site.arithmetic === 'unlimited' ? undefined : kernel(site, ...args));
}

function castMatching(text: Sql, pattern: string, type: DuckType): Sql {
  return raiseIf(duck`NOT regexp_full_match(${text}, ${quote(pattern)})`, cast(text, type));
}

function varying(site: CallSite, encoding: Decimal, sql: Sql, display: Sql): Value {
  return fromParts(site.type, encoding, [sql, cast(display, 'INTEGER')]);
}

export const textToNumeric: ScalarKernel = withLookupFallback((site, value) => {
  const encoding = site.arithmetic === 'narrow' ? NARROW_GUESS : WIDE_GUESS;
  const text = site.share(value.sql);
  const sql = castMatching(text, `[+-]?\\d+(\\.\\d{1,${encoding.scale}}0{0,40})?`, decimalType(encoding));
  return varying(site, encoding, sql, duck`strlen(${decimalsOf(text)})`);
});

/** The pattern allows too few digits for an overflow or underflow, which PostgreSQL raises for and DuckDB does not. */
function textToFloat(pattern: string, type: DuckType): ScalarKernel {
  return withLookupFallback((site, value) =>
    native(site.type, castMatching(site.share(value.sql), `${pattern}|NaN|-?Infinity`, type)),
  );
}

export const textToFloat8: ScalarKernel = textToFloat('[+-]?\\d{1,40}(\\.\\d{1,40})?([eE][+-]?\\d\\d?)?', 'DOUBLE');
export const textToFloat4: ScalarKernel = textToFloat('[+-]?\\d{1,25}(\\.\\d{1,25})?([eE][+-]?0?\\d)?', 'FLOAT');

/** PostgreSQL prints the float with as many digits as its type is sure to hold, and reads that text as a numeric. */
function floatToNumeric(digits: number): ScalarKernel {
  return withLookupFallback((site, value) => {
    const text = site.share(duck`printf(${quote(`%.${digits}g`)}, ${cast(value.sql, 'DOUBLE')})`);
    const exponent = duck`coalesce(TRY_CAST(split_part(${text}, 'e', 2) AS INTEGER), 0)`;
    const display = site.share(
      duck`greatest(strlen(${decimalsOf(duck`split_part(${text}, 'e', 1)`)}) - ${exponent}, 0)`,
    );
    const sql = raiseIf(duck`${display} > ${FROM_FLOAT.scale}`, cast(text, decimalType(FROM_FLOAT)));
    return varying(site, FROM_FLOAT, sql, display);
  });
}

function viaText(site: CallSite, sql: Sql): Sql {
  return cast(cast(sql, 'VARCHAR'), nativeType(site.type));
}

/**
 * DuckDB's cast divides the digits by a power of ten, which rounds correctly only while a DOUBLE holds both exactly.
 * Larger values go through their text.
 */
function nearestDouble(site: CallSite, { sql, encoding: { precision, scale } }: DecimalValue): Sql {
  if (scale > DOUBLE_POWERS) return viaText(site, sql);
  if (precision <= DOUBLE_DIGITS) return cast(sql, 'DOUBLE');
  const shared = site.share(sql);
  const quick = cast(shared, 'DOUBLE');
  return duck`CASE WHEN abs(${quick}) < 9e${DOUBLE_DIGITS - scale} THEN ${quick} ELSE ${viaText(site, shared)} END`;
}

const doubleToText: ScalarKernel = withLookupFallback((site, value) =>
  site.session.canonicalOutput ? native(site.type, doubleText(site.share(value.sql))) : undefined,
);

export const numberCasts: Family = {
  scalars: {
    ...entriesFor(['text', 'varchar'], (type) => ({
      [`float8::${type}`]: doubleToText,
      [`${type}::numeric`]: textToNumeric,
      [`${type}::float8`]: textToFloat8,
      [`${type}::float4`]: textToFloat4,
    })),
    'numeric(float8)': floatToNumeric(DOUBLE_DIGITS),
    'numeric(float4)': floatToNumeric(6),
    'float8(numeric)': (site, a) => (isDecimal(a) ? native(site.type, nearestDouble(site, a)) : undefined),
    'float4(numeric)': (site, a) => (isDecimal(a) ? native(site.type, viaText(site, a.sql)) : undefined),
  },
};
