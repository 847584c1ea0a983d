// The functions that turn a jsonb into rows.
import type { PgType } from '../../protocol/type.js';
import { allNative, type Expansion, type Family, inLambda, type TableKernel, type TableSite } from '../kernel.js';
import { bind, cast, quote, raiseIf } from '../sql.js';
import { literal } from '../storage.js';
import { memberText } from '../types/jsonb.js';
import { TYPMOD_HEADER } from '../types/text.js';
import { at, mapParts, native, partsOf, type Value } from '../value.js';
import { elementsOf, isArray, isObject } from './jsonb-members.js';

const TEXT_TYPE: PgType = { oid: 25, name: 'text' };
const INT4: PgType = { oid: 23, name: 'int4' };

/** Expands a document of the right shape, and raises for any other. */
function expanding(
  hasShape: (json: string) => string,
  expand: (site: TableSite, json: string) => Expansion | undefined,
): TableKernel {
  return (site, document) => {
    if (!allNative([document])) return undefined;
    const json = site.share(document.sql);
    const expansion = expand(site, json);
    return expansion && { ...expansion, list: raiseIf(`NOT ${hasShape(json)}`, expansion.list) };
  };
}

/** A member as a column of type jsonb or text. */
function memberAs(type: PgType, json: string): Value {
  return native(type, type.name === 'jsonb' ? json : memberText(json));
}

const elements = expanding(isArray, ({ columns }, json) => ({
  list: elementsOf(json),
  columns: (item) => [memberAs(at(columns, 0).type, item)],
}));

const keys = expanding(isObject, ({ columns }, json) => ({
  list: `json_keys(${json})`,
  columns: (item) => [native(at(columns, 0).type, item)],
}));

const each = expanding(isObject, ({ columns }, json) => ({
  list: `list_zip(json_keys(${json}), ${cast(`json_extract(${json}, '$.*')`, 'VARCHAR[]')})`,
  columns: (item) => [native(at(columns, 0).type, `${item}[1]`), memberAs(at(columns, 1).type, `${item}[2]`)],
}));

/** What the type's input function makes of a member's text. */
function converted(site: TableSite, type: PgType, text: string): Value | undefined {
  const { name, typmod = -1 } = type;
  if (name === 'jsonb' || name === 'text' || (name === 'varchar' && typmod < 0)) return native(type, text);
  if (name === 'varchar') return native(type, raiseIf(`length(${text}) > ${typmod - TYPMOD_HEADER}`, text));
  // These are built from the member itself and not from its text.
  if (name === 'json' || type.element || type.local) return undefined;
  const value = site.call('CAST VIA TEXT', inLambda(site, { ...type, typmod: undefined }), [native(TEXT_TYPE, text)]);
  if (!value || typmod < 0) return value;
  return site.call(`${name}(${name},int4)`, inLambda(site, type), [value, literal(INT4, String(typmod))]);
}

/** Converts every column while it makes the list, because PostgreSQL also raises for one that is never read. */
function records(site: TableSite, json: string): Expansion | undefined {
  const { columns } = site;
  const values = columns.flatMap(({ type }, index) => converted(site, type, `texts[${index + 1}]`) ?? []);
  // DuckDB's field names ignore letter case.
  if (values.length < columns.length || new Set(columns.map(({ name }) => name.toLowerCase())).size < columns.length) {
    return undefined;
  }
  const shape = JSON.stringify([Object.fromEntries(columns.map(({ name }) => [name, 'JSON']))]);
  const members = columns.map(({ name }) => cast(`struct_extract(record, ${quote(name)})`, 'VARCHAR'));
  const texts = columns.map(({ type }, index) => memberAs(type, at(members, index)).sql);
  // An element that is no object gives NULL for every member, so only then is a second look needed.
  const strays = `list_contains(list_transform(${elementsOf(json)}, lambda item: ${isObject('item')}), false)`;
  const blank = `lambda record: coalesce(${members.join(', ')}) IS NULL`;
  const parts = values.flatMap(partsOf);
  const row = bind(`row(${texts.join(', ')})`, 'texts', () => `row(${parts.join(', ')})`);
  const checked = (list: string): string =>
    raiseIf(
      `CASE WHEN list_contains(list_transform(${list}, ${blank}), true) THEN ${strays} END`,
      `list_transform(${list}, lambda record: ${row})`,
    );
  return {
    list: checked(site.share(`CASE WHEN ${isArray(json)} THEN json_transform(${json}, ${quote(shape)}) END`)),
    columns: (item) => values.map((value) => mapParts(value, (part) => `${item}[${parts.indexOf(part) + 1}]`)),
  };
}

export const jsonbRows: Family = {
  tables: {
    'jsonb_array_elements(jsonb)': elements,
    'jsonb_array_elements_text(jsonb)': elements,
    'jsonb_object_keys(jsonb)': keys,
    'jsonb_each(jsonb)': each,
    'jsonb_each_text(jsonb)': each,
    'jsonb_to_recordset(jsonb)': expanding(isArray, records),
    // It returns no set, so a NULL document still gives a row.
    'jsonb_to_record(jsonb)': expanding(isObject, (site, json) =>
      records(site, `('[' || coalesce(${json}, '{}') || ']')`),
    ),
  },
};
