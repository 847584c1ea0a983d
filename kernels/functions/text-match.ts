// Kernels for LIKE, ILIKE and regular expressions.
import { allNative, type CallSite, entriesFor, type Family, type ScalarKernel } from '../kernel.js';
import { casingOf } from '../letter-case.js';
import { isPortable, usesClasses } from '../regex.js';
import { replaceablePattern, replacementFor } from '../regex-replace.js';
import { duck, quote, raiseIf, type Sql } from '../sql.js';
import { literal } from '../storage.js';
import { padded } from '../types/text.js';
import { native, type Value } from '../value.js';
import { exceptFor, inCase } from './text-case.js';

interface MatchSql {
  readonly sql: Sql;
  /** Tests for the rows on which `sql` may be wrong. */
  readonly doubts: readonly (Sql | undefined)[];
}

type Matcher = (site: CallSite, text: Sql, pattern: Value, isNegated: boolean) => MatchSql | undefined;

const ASCII = /^\p{ASCII}*$/u;
const KELVIN = '\u212a';

function likeSql(site: CallSite, text: Sql, pattern: Value, isNegated: boolean): Sql {
  // DuckDB aggregates below an outer join whose condition has NOT LIKE, but not if that is written with NOT in front.
  const operator = isNegated ? 'NOT LIKE' : 'LIKE';
  // Without ESCAPE, DuckDB has much faster ways to match.
  if (pattern.constant?.includes('\\') === false) return duck`(${text} ${operator} ${pattern.sql})`;
  const shared = site.share(pattern.sql);
  // PostgreSQL raises for a pattern that ends in a lone backslash, but only if the match gets that far. So it decides.
  const dangling = duck`suffix(replace(${shared}, '\\\\', ''), '\\')`;
  return raiseIf(dangling, duck`(${text} ${operator} ${shared} ESCAPE '\\')`);
}

const like: Matcher = (site, text, pattern, isNegated) => ({
  sql: likeSql(site, text, pattern, isNegated),
  doubts: [],
});

/**
 * A test for a character outside ASCII that may match an ASCII letter when case is ignored. Undefined unless it
 * `matters`.
 */
function lookalike(text: Sql, character: string, matters: boolean): Sql | undefined {
  return matters ? duck`contains(${text}, ${quote(character)})` : undefined;
}

/** PostgreSQL computes ILIKE as LIKE over the lower case of both operands. */
const ilike: Matcher = (site, subject, pattern, isNegated) => {
  if (typeof pattern.constant === 'string' && ASCII.test(pattern.constant) && casingOf(site.collation)) {
    // No character outside ASCII can match an ASCII pattern's letters, however it is lowered, except İ and the Kelvin
    // sign.
    const [text, lowered] = [site.share(subject), pattern.constant.toLowerCase()];
    const doubts = [lookalike(text, 'İ', /[i_]/.test(lowered)), lookalike(text, KELVIN, lowered.includes('k'))];
    return { sql: likeSql(site, duck`lower(${text})`, literal(pattern.type, lowered), isNegated), doubts };
  }
  const [text, lowered] = [inCase(site, 'lower', subject), inCase(site, 'lower', pattern.sql)];
  if (!text || !lowered) return undefined;
  const sql = likeSql(site, text.sql, native(pattern.type, lowered.sql), isNegated);
  return { sql, doubts: [text.doubt, lowered.doubt] };
};

/** A test for a character on which the pattern's classes, such as `\w`, may disagree. Undefined if it has none. */
export function outsideClasses(text: Sql, pattern: string): Sql | undefined {
  return usesClasses(pattern) ? duck`regexp_matches(${text}, '[^\\t\\n\\r -~]')` : undefined;
}

function regex(ignoreCase: boolean): Matcher {
  return (site, subject, { constant: pattern }, isNegated) => {
    if (typeof pattern !== 'string' || !isPortable(pattern)) return undefined;
    if (ignoreCase && !(ASCII.test(pattern) && casingOf(site.collation))) return undefined;
    const text = site.share(subject);
    const doubts = [
      outsideClasses(text, pattern),
      lookalike(text, KELVIN, ignoreCase),
      lookalike(text, 'ſ', ignoreCase),
    ];
    const sql = duck`regexp_matches(${text}, ${quote(`(?s${ignoreCase ? 'i' : ''})${pattern}`)})`;
    return { sql: isNegated ? duck`(NOT ${sql})` : sql, doubts };
  };
}

const replace: ScalarKernel = (site, subject, { constant: pattern }, { constant: replacement }, options?: Value) => {
  const flags = options ? options.constant : '';
  if (typeof pattern !== 'string' || typeof replacement !== 'string' || (flags !== '' && flags !== 'g'))
    return undefined;
  const known = site.collation?.deterministic && allNative([subject]) ? replaceablePattern(pattern) : undefined;
  const written = known && replacementFor(known, replacement);
  // RE2 skips an empty match that comes right after another match, and PostgreSQL does not.
  if (written === undefined || (flags === 'g' && known?.matchesEmpty)) return undefined;
  const text = site.share(subject.sql);
  const sql = duck`regexp_replace(${text}, ${quote(`(?s)${pattern}`)}, ${quote(written)}, ${quote(flags)})`;
  return exceptFor(site, [outsideClasses(text, pattern)], native(site.type, sql));
};

function matching(match: Matcher, negated = false): ScalarKernel {
  return (site, subject, pattern) => {
    const test = site.collation?.deterministic ? match(site, padded(subject), pattern, negated) : undefined;
    return test && exceptFor(site, test.doubts, native(site.type, test.sql));
  };
}

/** An operator and its negation, for each type of subject. */
function operators(positive: string, negative: string, match: Matcher): Record<string, ScalarKernel> {
  return entriesFor(['text', 'bpchar', 'name'], (type) => ({
    [`${type}${positive}(${type},text)`]: matching(match),
    [`${type}${negative}(${type},text)`]: matching(match, true),
  }));
}

export const textMatch: Family = {
  scalars: {
    ...operators('like', 'nlike', like),
    ...operators('iclike', 'icnlike', ilike),
    ...operators('regexeq', 'regexne', regex(false)),
    ...operators('icregexeq', 'icregexne', regex(true)),
    ...entriesFor(['citext', 'text'], (pattern) => ({
      [`texticlike(citext,${pattern})`]: matching(ilike),
      [`texticnlike(citext,${pattern})`]: matching(ilike, true),
      [`texticregexeq(citext,${pattern})`]: matching(regex(true)),
      [`texticregexne(citext,${pattern})`]: matching(regex(true), true),
    })),
    'regexp_like(text,text)': matching(regex(false)),
    'regexp_replace(text,text,text)': replace,
    'regexp_replace(text,text,text,text)': replace,
  },
};
