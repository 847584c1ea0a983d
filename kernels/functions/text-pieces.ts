// Kernels that take a text apart, at a separator or by a regular expression, and that join an array into one.
import { allNative, type CallSite, entriesFor, type Family, type ScalarKernel, type TableKernel } from '../kernel.js';
import { type ReplaceablePattern, replaceablePattern } from '../regex-replace.js';
import { cast, duck, quote, type Sql } from '../sql.js';
import { at, native, type Value } from '../value.js';
import { exceptFor } from './text-case.js';
import { outsideClasses } from './text-match.js';

/** A text and a constant pattern whose matches are the same in both engines. */
interface Search extends ReplaceablePattern {
  readonly text: Sql;
  readonly pattern: Sql;
  readonly isAnchored: boolean;
  /** Whether the flags ask for every match. */
  readonly isGlobal: boolean;
}

/** A kernel over a text, a pattern and perhaps flags. `toSql` may refuse. */
function searching(toSql: (search: Search, site: CallSite) => Sql | undefined): ScalarKernel {
  return (site, subject, { constant: pattern }, options?: Value) => {
    const flags = options ? options.constant : '';
    if (typeof pattern !== 'string' || (flags !== '' && flags !== 'g')) return undefined;
    const known = site.collation?.deterministic && allNative([subject]) ? replaceablePattern(pattern) : undefined;
    // RE2 gives an empty text for a group that took no part in the match, and PostgreSQL NULL.
    if (!known || known.hasOptionalGroup) return undefined;
    const text = site.share(subject.sql);
    const isAnchored = pattern.startsWith('^') || pattern.endsWith('$');
    const sql = toSql({ ...known, text, pattern: quote(`(?s)${pattern}`), isAnchored, isGlobal: flags === 'g' }, site);
    return sql && exceptFor(site, [outsideClasses(text, pattern)], native(site.type, sql));
  };
}

/** One group of the first match, or NULL if there is none. DuckDB gives an empty text for that too. */
function firstMatch(site: CallSite, { text, pattern }: Search, group: number): Sql {
  const found = site.share(duck`regexp_extract(${text}, ${pattern}, ${group})`);
  return duck`CASE WHEN ${found} <> '' THEN ${found} WHEN regexp_matches(${text}, ${pattern}) THEN '' END`;
}

/** The array of the first match: its groups, or all of it if the pattern has none. */
function firstGroups({ text, pattern, groups }: Search): Sql {
  const numbers = groups === 0 ? [0] : Array.from({ length: groups }, (_, index) => index + 1);
  const items = numbers.map((group) => duck`regexp_extract(${text}, ${pattern}, ${group})`);
  return duck`CASE WHEN regexp_matches(${text}, ${pattern}) THEN [${items}] END`;
}

/** The engines go on differently after an empty match, and DuckDB takes the end of a match for the start of the text. */
function isRepeatable({ matchesEmpty, isAnchored }: Search): boolean {
  return !matchesEmpty && !isAnchored;
}

const regexpMatches = searching((search, site) => {
  const { text, pattern, groups, isGlobal } = search;
  if (!isGlobal) return duck`list_filter([${site.share(firstGroups(search))}], lambda found: found IS NOT NULL)`;
  if (groups > 1 || !isRepeatable(search)) return undefined;
  return duck`list_transform(regexp_extract_all(${text}, ${pattern}, ${groups}), lambda found: [found])`;
});

const regexpSplit = searching((search) =>
  isRepeatable(search) ? duck`string_split_regex(${search.text}, ${search.pattern})` : undefined,
);

/** An empty separator leaves the text whole, and a NULL one splits it into its characters. */
const stringToArray: ScalarKernel = (site, subject, separator) => {
  if (!site.collation?.deterministic || !allNative([subject, separator])) return undefined;
  const [text, by] = [site.share(subject.sql), site.share(separator.sql)];
  return native(
    site.type,
    duck`CASE WHEN ${text} = '' THEN []::VARCHAR[] WHEN ${text} IS NULL THEN NULL WHEN ${by} = '' THEN [${text}]
      ELSE string_split(${text}, coalesce(${by}, '')) END`,
  );
};

const arrayToString: ScalarKernel = (site, array, { constant: separator }, forNull?: Value) => {
  // A boolean prints as `t`, which is not its cast to text.
  if (!allNative([array]) || array.type.element?.name === 'bool' || typeof separator !== 'string') return undefined;
  if (forNull && forNull.constant === undefined) return undefined;
  const list = site.share(array.sql);
  const texts = cast(list, 'VARCHAR[]');
  const items =
    typeof forNull?.constant === 'string'
      ? duck`list_transform(${texts}, lambda item: coalesce(item, ${forNull.sql}))`
      : texts;
  return native(
    site.type,
    duck`CASE WHEN ${list} IS NOT NULL THEN coalesce(list_aggr(${items}, 'string_agg', ${quote(separator)}), '') END`,
  );
};

/** The function in FROM that has a row for each item of the list which the kernel gives. */
function asRows(kernel: ScalarKernel): TableKernel {
  return (site, ...args) => {
    const list = kernel(site, ...args);
    return list && { list: list.sql, columns: (item) => [native(at(site.columns, 0).type, item)] };
  };
}

export const textPieces: Family = {
  scalars: {
    'substring(text,text)': searching((search, site) => firstMatch(site, search, Math.min(search.groups, 1))),
    'regexp_substr(text,text)': searching((search, site) => firstMatch(site, search, 0)),
    'regexp_match(text,text)': searching(firstGroups),
    'regexp_count(text,text)': searching((search) =>
      isRepeatable(search)
        ? cast(duck`len(regexp_extract_all(${search.text}, ${search.pattern}))`, 'INTEGER')
        : undefined,
    ),
    'regexp_split_to_array(text,text)': regexpSplit,
    'string_to_array(text,text)': stringToArray,
    ...entriesFor(['', ',text'], (forNull) => ({ [`array_to_string(anyarray,text${forNull})`]: arrayToString })),
  },
  tables: {
    ...entriesFor(['', ',text'], (flags) => ({ [`regexp_matches(text,text${flags})`]: asRows(regexpMatches) })),
    'regexp_split_to_table(text,text)': asRows(regexpSplit),
    'string_to_table(text,text)': asRows(stringToArray),
  },
};
