// An array of one dimension that starts at 1 is a DuckDB list. Any other shape sends its column to the text encoding.
import type { PgType } from '../../protocol/type.js';
import { arrayElements } from '../array-text.js';
import { isLongList, textList } from '../constants.js';
import { evalOnce } from '../lambdas.js';
import { cast, type DuckType, duck, quote, raiseIf, type Sql } from '../sql.js';
import { NATIVE, native, TEXT, type Value } from '../value.js';
import type { Codec } from './codec.js';
import { bytewise } from './text.js';

type ItemType = Exclude<DuckType, `${string}[]`>;

/** The element types that have a single encoding, which a cast reaches from their text. */
const ITEM_TYPES: ReadonlyMap<string, ItemType> = new Map([
  ['bool', 'BOOLEAN'],
  ['int2', 'SMALLINT'],
  ['int4', 'INTEGER'],
  ['int8', 'BIGINT'],
  ['uuid', 'UUID'],
  ['text', 'VARCHAR'],
  ['varchar', 'VARCHAR'],
]);

/** The DuckDB type of a list's items, for an element type whose arrays can be lists. */
export function itemType(element: PgType): ItemType | undefined {
  return element.enum ? 'VARCHAR' : ITEM_TYPES.get(element.name);
}

/** An item of an array that is held as a list. */
export function itemValue(element: PgType, sql: Sql): Value {
  return { type: element, encoding: element.enum ? TEXT : NATIVE, sql, rest: [] };
}

/** An array's text, from a list of its elements' text. */
export function arrayText(texts: Sql): Sql {
  const quoted = duck`coalesce('"' || replace(replace(element, '\\', '\\\\'), '"', '\\"') || '"', 'NULL')`;
  return evalOnce(texts, 'elements', (list) => {
    const joined = duck`list_aggr(list_transform(${list}, lambda element: ${quoted}), 'string_agg', ',')`;
    return duck`if(len(${list}) = 0, '{}', '{' || ${joined} || '}')`;
  });
}

/** Whether the text is that of an array with several dimensions, or with bounds of its own. */
function isOdd(text: Sql): Sql {
  return duck`(prefix(${text}, '[') OR prefix(${text}, '{{'))`;
}

function elementTexts(text: Sql): Sql {
  const inner = duck`${text}[2:-2]`;
  const tokens = duck`CASE WHEN ${text} = '{}' THEN []
    WHEN contains(${text}, '"') THEN regexp_extract_all(${inner}, ${quote(String.raw`(?s)"(?:[^"\\]|\\.)*"|[^,]+`)})
    ELSE string_split(${inner}, ',') END`;
  const unquoted = duck`regexp_replace(token[2:-2], ${quote(String.raw`\\(.)`)}, '\\1', 'g')`;
  return duck`list_transform(${tokens}, lambda token: if(prefix(token, '"'), ${unquoted}, nullif(token, 'NULL')))`;
}

/** Undefined if arrays of this type cannot be lists, and so are always held as text. */
export function arrayCodec({ name, element }: PgType): Codec | undefined {
  const item = element && itemType(element);
  // An int2vector has elements too, but starts at 0 and has no braces.
  if (!element || !item || name === 'int2vector') return undefined;
  const list: DuckType = `${item}[]`;
  return {
    sample: '{}',
    usual: () => NATIVE,
    profile: {
      sql: (text) => duck`max(CASE WHEN ${isOdd(text)} THEN 'odd' END)`,
      choose: (found) => (found === null ? NATIVE : TEXT),
    },
    partTypes: () => [list],
    decode: (text) => [raiseIf(isOdd(text), cast(elementTexts(text), list))],
    literal(text, type): Value | undefined {
      const items = arrayElements(text);
      if (!items) return undefined;
      if (isLongList(items)) return native(type, cast(textList(items), list));
      return native(type, cast(duck`[${items.map((each) => (each === null ? duck`NULL` : quote(each)))}]`, list));
    },
    print: (value) => arrayText(cast(value.sql, 'VARCHAR[]')),
    key(value, need, collation): Sql | undefined {
      if (element.enum) return need === 'equality' ? value.sql : undefined;
      return item !== 'VARCHAR' || bytewise(need, collation) ? value.sql : undefined;
    },
  };
}
