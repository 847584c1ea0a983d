// Kernels for the functions that turn a jsonb into rows.
import { INT4, STRING } from '../../protocol/builtins.js';
import type { PgType } from '../../protocol/type.js';
import { allNative, type Family, inLambda, type RowList, type TableKernel, type TableSite } from '../kernel.js';
import { cast, duck, joinSql, quote, raiseIf, type Sql, sqlName } from '../sql.js';
import { literal } from '../storage.js';
import { mayBeNested, memberText, scalarText } from '../types/jsonb.js';
import { TYPMOD_HEADER } from '../types/text.js';
import { at, mapParts, native, partsOf, type Value } from '../value.js';
import { elementsOf, isArray, isObject } from './jsonb-members.js';

/** Expands a document of the right shape, and raises for any other. */
function expanding(
  hasShape: (json: Sql) => Sql,
  expand: (site: TableSite, json: Sql) => RowList | undefined,
): TableKernel {
  return (site, document) => {
    if (!allNative([document])) return undefined;
    const json = site.share(document.sql);
    const rowList = expand(site, json);
    return rowList && { ...rowList, list: raiseIf(duck`NOT ${hasShape(json)}`, rowList.list) };
  };
}

/** A member as a column of type jsonb or text. */
function memberAs(type: PgType, json: Sql): Value {
  return native(type, type.name === 'jsonb' ? json : memberText(json));
}

const elements = expanding(isArray, ({ columns }, json) => ({
  list: elementsOf(json),
  columns: (item) => [memberAs(at(columns, 0).type, item)],
}));

const keys = expanding(isObject, ({ columns }, json) => ({
  list: duck`json_keys(${json})`,
  columns: (item) => [native(at(columns, 0).type, item)],
}));

const each = expanding(isObject, ({ columns }, json) => ({
  list: duck`list_zip(json_keys(${json}), ${cast(duck`json_extract(${json}, '$.*')`, 'VARCHAR[]')})`,
  columns: (item) => [native(at(columns, 0).type, duck`${item}[1]`), memberAs(at(columns, 1).type, duck`${item}[2]`)],
}));

/** What the type's input function makes of a member's text. Undefined if no kernel does that. */
function converted(site: TableSite, type: PgType, text: Sql): Value | undefined {
  const { name, typmod = -1 } = type;
  if (name === 'jsonb' || name === 'text' || (name === 'varchar' && typmod < 0)) return native(type, text);
  if (name === 'varchar') return native(type, raiseIf(duck`length(${text}) > ${typmod - TYPMOD_HEADER}`, text));
  // PostgreSQL builds these types from the member itself, and not from its text.
  if (name === 'json' || type.element || type.local) return undefined;
  const value = site.call('CAST VIA TEXT', inLambda(site, { ...type, typmod: undefined }), [native(STRING, text)]);
  if (!value || typmod < 0) return value;
  return site.call(`${name}(${name},int4)`, inLambda(site, type), [value, literal(INT4, String(typmod))]);
}

/** A list with a row for each element, of the members that the columns name: as text, unless the column is a jsonb. */
function memberRows({ columns, share }: TableSite, json: Sql): Sql {
  const read = (typeOf: (type: PgType) => string): Sql => {
    const shape = [Object.fromEntries(columns.map(({ name, type }) => [name, typeOf(type)]))];
    return duck`json_transform(${json}, ${quote(JSON.stringify(shape))})`;
  };
  const members = columns.map(({ name, type }) => ({
    type,
    isText: type.name !== 'jsonb',
    sql: cast(duck`struct_extract(record, ${quote(name)})`, 'VARCHAR'),
  }));
  const rowsOf = (list: Sql, items: readonly Sql[]): Sql => duck`list_transform(${list}, lambda record: row(${items}))`;

  const found = share(
    duck`CASE WHEN ${isArray(json)} THEN ${read(({ name }) => (name === 'jsonb' ? 'JSON' : 'VARCHAR'))} END`,
  );
  const fastRows = rowsOf(
    found,
    members.map(({ isText, sql }) => (isText ? scalarText(sql) : sql)),
  );
  // The fast way is wrong for a nested member, and does not raise for an element that is no object, which gives NULL
  // for every member. A document that may have either is read again in the exact way.
  const doubts = [
    duck`coalesce(${members.map(({ sql }) => sql)}) IS NULL`,
    ...members.flatMap(({ isText, sql }) => (isText ? [mayBeNested(sql)] : [])),
  ];
  const hasNonObject = duck`list_contains(list_transform(${elementsOf(json)}, lambda item: ${isObject(sqlName('item'))}), false)`;
  const exactRows = rowsOf(
    read(() => 'JSON'),
    members.map(({ type, sql }) => memberAs(type, sql).sql),
  );
  const doubtful = duck`list_contains(list_transform(${found}, lambda record: ${joinSql(doubts, ' OR ')}), true)`;
  return duck`CASE WHEN ${doubtful} THEN ${raiseIf(hasNonObject, exactRows)} ELSE ${fastRows} END`;
}

/** Converts every column while it makes the list, because PostgreSQL also raises for one that is never read. */
function records(site: TableSite, json: Sql): RowList | undefined {
  const { columns } = site;
  const values = columns.flatMap(({ type }, index) => converted(site, type, duck`texts[${index + 1}]`) ?? []);
  // DuckDB's field names ignore letter case.
  const names = new Set(columns.map(({ name }) => name.toLowerCase()));
  if (values.length < columns.length || names.size < columns.length) return undefined;
  const parts = values.flatMap(partsOf);
  return {
    list: duck`list_transform(${memberRows(site, json)}, lambda texts: row(${parts}))`,
    columns: (item) =>
      values.map((value) =>
        mapParts(value, (part) => duck`${item}[${parts.findIndex((each) => each.equals(part)) + 1}]`),
      ),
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
      records(site, duck`('[' || coalesce(${json}, '{}') || ']')`),
    ),
  },
};
