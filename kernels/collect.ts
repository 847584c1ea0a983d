// Puts values of any type into arrays and JSON. ARRAY[…], array_agg, to_jsonb and json_agg all build on this.
import type { PgType } from '../protocol/type.js';
import type { CallSite, Session } from './kernel.js';
import { evalOnce } from './lambdas.js';
import { cast, duck, type Sql } from './sql.js';
import { decode, print } from './storage.js';
import { arrayText, itemType } from './types/array.js';
import { plainDouble } from './types/float.js';
import { jsonbNumber, jsonbString, jsonbText } from './types/jsonb.js';
import { isDecimal } from './types/numeric.js';
import { padded } from './types/text.js';
import { fromParts, mapParts, NATIVE, native, TEXT, type Value } from './value.js';

/** The element as an item of a DuckDB list, of which `arrayOf` can then make an array. */
export function arrayItem(element: Value): Sql {
  return itemType(element.type) === undefined ? print(element) : element.sql;
}

/** The array of type `type` from a list of `arrayItem`s. Undefined if the elements are arrays themselves, or boxes. */
export function arrayOf(type: PgType, list: Sql): Value | undefined {
  // Boxes are the one built-in type that is not separated by commas.
  if (!type.element || type.element.element || type.element.name === 'box') return undefined;
  return itemType(type.element) === undefined ? fromParts(type, TEXT, [arrayText(list)]) : native(type, list);
}

/**
 * The text that `to_json` gives for the value, and NULL for NULL. Undefined where only PostgreSQL can write that text.
 */
export function jsonText(value: Value, session: Session): Sql | undefined {
  const { type, sql, encoding } = value;
  const string = (text: Sql): Sql =>
    evalOnce(jsonbString(text), 'quoted', (json) => duck`if(contains(${json}, '\\u00'), ${jsonbText(json)}, ${json})`);
  if (type.enum || type.name === 'unknown') return string(sql);
  if (type.name === 'json') return sql;
  if (type.name === 'bpchar') return string(padded(value));
  if (isDecimal(value)) return print(value);
  if (encoding.kind === 'text') return undefined;
  switch (type.name) {
    case 'bool':
    case 'int2':
    case 'int4':
    case 'int8':
      return cast(sql, 'VARCHAR');
    case 'float8':
      return session.canonicalOutput ? plainDouble(sql) : undefined;
    case 'text':
    case 'varchar':
    case 'name':
      return string(sql);
    case 'uuid':
    case 'date':
    case 'timestamp':
      return duck`('"' || replace(${print(value)}, ' ', 'T') || '"')`;
    case 'timestamptz':
      if (session.zone()?.fixed !== 0) return undefined;
      return duck`('"' || replace(replace(${print(value)}, ' ', 'T'), '+00', '+00:00') || '"')`;
    case 'jsonb':
      return jsonbText(sql);
    default:
      return undefined;
  }
}

/** The value in the form in which a jsonb holds it, and NULL for NULL. Undefined where only PostgreSQL can write it. */
export function jsonbMember(site: Pick<CallSite, 'session' | 'share'>, value: Value): Sql | undefined {
  const { type, sql, encoding } = value;
  // The keys of a json may repeat and come in any order, and jsonb would rewrite them.
  if (type.name === 'json') return undefined;
  if (type.enum || /^(text|varchar|name|bpchar|unknown)$/.test(type.name)) return jsonbString(padded(value));
  if (encoding.kind === 'native' && type.name === 'jsonb') return sql;
  if (encoding.kind === 'native' && type.element)
    return type.element.name === 'int8' ? undefined : cast(duck`to_json(${sql})`, 'VARCHAR');
  const text = jsonText(mapParts(value, site.share), site.session);
  return text && /^(numeric|int8|float8)$/.test(type.name) ? jsonbNumber(site.share(text)) : text;
}

/** A jsonb from JSON text whose numbers have no exponent, and whose keys are unique and in jsonb's order. */
export function jsonbOf(type: PgType, text: Sql): Value {
  return decode(type, NATIVE, text);
}

/** The value as a member of a json or a jsonb, with `null` for NULL. Undefined where only PostgreSQL can write it. */
export function memberOf(site: CallSite, value: Value, container: string = site.type.name): Sql | undefined {
  const text = container === 'jsonb' ? jsonbMember(site, value) : jsonText(mapParts(value, site.share), site.session);
  return text && duck`coalesce(${text}, 'null')`;
}
