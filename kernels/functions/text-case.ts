// Kernels for lower, upper and initcap. Rows that have a character whose case DuckDB may get wrong go by lookup.
import { allNative, type CallSite, type Family, type ScalarKernel } from '../kernel.js';
import { casingOf, changedCase, hasOddCase, type LetterCase } from '../letter-case.js';
import { duck, joinSql, quote, type Sql } from '../sql.js';
import { native, type Value } from '../value.js';

/** The text in one case, and a test for the rows on which that may not be what PostgreSQL gives. */
export function inCase(site: CallSite, letterCase: LetterCase, sql: Sql): { sql: Sql; doubt?: Sql } | undefined {
  const casing = casingOf(site.collation);
  if (!casing) return undefined;
  const text = site.share(sql);
  return {
    sql: changedCase(casing, letterCase, text),
    doubt: casing === 'ascii' ? undefined : hasOddCase(letterCase, text),
  };
}

/** Like `site.exceptWhere`, for any number of tests. Without one, the value is exact in every row. */
export function exceptFor(site: CallSite, doubts: readonly (Sql | undefined)[], value: Value): Value | undefined {
  const tests = doubts.filter((doubt) => doubt !== undefined);
  return tests.length === 0 ? value : site.exceptWhere(duck`(${joinSql(tests, ' OR ')})`, value);
}

function changeCase(letterCase: LetterCase): ScalarKernel {
  return (site, value) => {
    const changed = allNative([value]) ? inCase(site, letterCase, value.sql) : undefined;
    return changed && exceptFor(site, [changed.doubt], native(site.type, changed.sql));
  };
}

/** ICU finds words by Unicode's rules and libc by their letters and digits. They agree on texts of this form. */
const PLAIN_WORDS = '([A-Za-z][A-Za-z0-9]*|[0-9]+)?([ -]([A-Za-z][A-Za-z0-9]*|[0-9]+)?)*';

/** Applies `change` to each piece of the text between the separators. */
function inPieces(text: Sql, separator: ' ' | '-', name: 'word' | 'piece', change: (piece: Sql) => Sql): Sql {
  const pieces = duck`list_transform(string_split(${text}, ${quote(separator)}), lambda ${name}: ${change(duck`${name}`)})`;
  return duck`list_aggr(${pieces}, 'string_agg', ${quote(separator)})`;
}

const initcap: ScalarKernel = (site, value) => {
  // In Dutch, ICU capitalises both letters of a leading ij.
  if (!allNative([value]) || !casingOf(site.collation) || /^nl/i.test(site.collation?.locale ?? '')) return undefined;
  const text = site.share(value.sql);
  const capitalised = (word: Sql): Sql => duck`upper(left(${word}, 1)) || substring(${word}, 2)`;
  const sql = inPieces(duck`lower(${text})`, ' ', 'piece', (piece) => inPieces(piece, '-', 'word', capitalised));
  return site.exceptWhere(duck`(NOT regexp_full_match(${text}, ${quote(PLAIN_WORDS)}))`, native(site.type, sql));
};

export const textCase: Family = {
  scalars: {
    'lower(text)': changeCase('lower'),
    'upper(text)': changeCase('upper'),
    'initcap(text)': initcap,
  },
};
