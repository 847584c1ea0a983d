// Letter case, which depends on the collation. DuckDB maps each character by itself, by Unicode's simple rules.
import type { Collation } from '../../protocol/type.js';
import { allNative, type Family, type ScalarKernel, type Site } from '../kernel.js';
import { duck, joinSql, quote, type Sql } from '../sql.js';
import { isAscii } from '../types/text.js';
import { native, type Value } from '../value.js';

export type Direction = 'lower' | 'upper';

/** Languages in which I and i are not each other's case, or not always. */
const DOTTED_I = /^(tr|tur|az|aze|lt|lit|crh|ku|tt)(?![a-z])|^(turk|azer|lith)/i;

/** How a collation changes case: only of A to Z, by Unicode, or in a way that only PostgreSQL knows. */
export function casingOf(collation: Collation | undefined): 'ascii' | 'unicode' | undefined {
  if (!collation || DOTTED_I.test(collation.locale)) return undefined;
  if (collation.provider === 'icu' || /\.utf-?8\b/i.test(collation.locale)) return 'unicode';
  return /^(C|POSIX)$/.test(collation.locale) ? 'ascii' : undefined;
}

/** Where ICU, libc and DuckDB agree: most of Latin and Cyrillic, and common blocks that have no case. */
export const PLAIN_RANGES: readonly (readonly [number, number])[] = [
  [0x1, 0xb4],
  [0xb6, 0xde],
  [0xe0, 0x12f],
  [0x132, 0x148],
  [0x14a, 0x17e],
  [0x400, 0x45f],
  [0x2000, 0x20cf],
  [0x2600, 0x27bf],
  [0x3000, 0x9fff],
  [0xac00, 0xd7a3],
  [0xfe00, 0xfe0f],
  [0x1f300, 0x1faff],
];
const PLAIN: string = PLAIN_RANGES.map((range) => range.map((end) => `\\x{${end.toString(16)}}`).join('-')).join('');
const NOT_PLAIN: Readonly<Record<Direction, string>> = { lower: `[^${PLAIN}ß]`, upper: `[^${PLAIN}]` };

const SMALL = 'abcdefghijklmnopqrstuvwxyz';
const ALPHABETS: Readonly<Record<Direction, Sql>> = {
  lower: duck`${quote(SMALL.toUpperCase())}, ${quote(SMALL)}`,
  upper: duck`${quote(SMALL)}, ${quote(SMALL.toUpperCase())}`,
};

/** The text in one case, and a test for the rows on which that may not be what PostgreSQL gives. */
export function inCase(site: Site, direction: Direction, sql: Sql): { sql: Sql; doubt?: Sql } | undefined {
  const casing = casingOf(site.collation);
  if (!casing) return undefined;
  const text = site.share(sql);
  const changed = duck`${direction}(${text})`;
  if (casing === 'ascii')
    return { sql: duck`if(${isAscii(text)}, ${changed}, translate(${text}, ${ALPHABETS[direction]}))` };
  return {
    sql: changed,
    doubt: duck`(NOT ${isAscii(text)} AND regexp_matches(${text}, ${quote(NOT_PLAIN[direction])}))`,
  };
}

export function exceptFor(site: Site, doubts: readonly (Sql | undefined)[], value: Value): Value | undefined {
  const tests = doubts.filter((doubt) => doubt !== undefined);
  return tests.length === 0 ? value : site.unless(duck`(${joinSql(tests, ' OR ')})`, value);
}

function changing(direction: Direction): ScalarKernel {
  return (site, value) => {
    const changed = allNative([value]) ? inCase(site, direction, value.sql) : undefined;
    return changed && exceptFor(site, [changed.doubt], native(site.type, changed.sql));
  };
}

export const textCase: Family = {
  scalars: {
    'lower(text)': changing('lower'),
    'upper(text)': changing('upper'),
  },
};
