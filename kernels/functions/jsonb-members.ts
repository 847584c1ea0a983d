// The members and shape of a jsonb as it is held. Each function takes and gives SQL.
import { bind, cast, quote } from '../sql.js';
import { jsonbString, mayBeNested, memberText, scalarText, TAG } from '../types/jsonb.js';

export function isObject(json: string): string {
  return `prefix(${json}, '{')`;
}

export function isArray(json: string): string {
  return `prefix(${json}, '[')`;
}

export function isScalar(json: string): string {
  return `(ascii(${json}) NOT IN (ascii('{'), ascii('[')))`;
}

export function typeOf(json: string): string {
  return `CASE WHEN prefix(${json}, '"') THEN if(prefix(${json}, ${quote(TAG)}), 'number', 'string')
    WHEN ${isObject(json)} THEN 'object' WHEN ${isArray(json)} THEN 'array' WHEN ${json} = 'null' THEN 'null'
    WHEN ${json} IN ('true', 'false') THEN 'boolean' WHEN ${json} IS NOT NULL THEN 'number' END`;
}

function extract(json: string, path: string): string {
  return cast(`json_extract(${json}, ${path})`, 'VARCHAR');
}

/** Meant for an array. */
export function elementsOf(json: string): string {
  return cast(`json_extract(${json}, '$[*]')`, 'VARCHAR[]');
}

// A JSON pointer, unlike DuckDB's own paths, can name any key. It reads digits as a position in an array, though.
function pointer(keys: readonly string[]): string {
  return quote(keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''));
}

export function memberAt(json: string, key: string): string {
  const member = (object: string): string => extract(object, pointer([key]));
  if (!/^\d+$/.test(key)) return member(json);
  return bind(json, 'parent', (parent) => `CASE WHEN ${isObject(parent)} THEN ${member(parent)} END`);
}

/** For a key that differs from row to row. */
export function memberNamed(json: string, key: string): string {
  const path = `'/' || replace(replace(${key}, '~', '~0'), '/', '~1')`;
  return `CASE WHEN ${isObject(json)} THEN ${extract(json, path)} END`;
}

/** A negative position counts from the end. */
export function elementAt(json: string, position: number): string {
  return extract(json, quote(position < 0 ? `$[#${position}]` : `$[${position}]`));
}

/** What PostgreSQL reads as a position where the path meets an array. */
const POSITION = /^[ \t-\r]*[+-]?\d+$/;
const FURTHEST_POSITION = 2 ** 31;

/** What `#>>` gives, for a path that has only keys. */
export function textAlong(json: string, path: readonly string[]): string | undefined {
  if (path.length === 0 || path.some((step) => POSITION.test(step))) return undefined;
  const exact = memberText(extract(json, pointer(path)));
  const text = (found: string): string => `if(${mayBeNested(found)}, ${exact}, ${scalarText(found)})`;
  return bind(`json_extract_string(${json}, ${pointer(path)})`, 'found', text);
}

/** What `#>` gives. */
export function memberAlong(json: string, path: readonly string[]): string {
  if (path.length === 0) return json;
  const odd = path.findLastIndex((step) => POSITION.test(step) && !/^(0|[1-9]\d{0,8})$/.test(step));
  const step = path[odd];
  if (step === undefined) return extract(json, pointer(path));
  const position = Math.max(Math.min(Number(step), FURTHEST_POSITION), -FURTHEST_POSITION);
  const either = (parent: string): string =>
    `if(${isArray(parent)}, ${elementAt(parent, position)}, ${memberAt(parent, step)})`;
  return memberAlong(bind(memberAlong(json, path.slice(0, odd)), 'parent', either), path.slice(odd + 1));
}

/** Whether an object has one of the keys, or an array or a scalar one of the strings, in a list without NULLs. */
export function hasKeys(json: string, keys: string, quantifier: 'any' | 'all'): string {
  const strings = `list_transform(${keys}, lambda wanted: ${jsonbString('wanted')})`;
  const has = `list_has_${quantifier}`;
  return `CASE WHEN ${isObject(json)} THEN ${has}(json_keys(${json}), ${keys})
    WHEN ${isArray(json)} THEN ${has}(${elementsOf(json)}, ${strings})
    WHEN ${json} IS NOT NULL THEN ${has}([${json}], ${strings}) END`;
}
