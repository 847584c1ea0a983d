// Kernels that build an object or an array of JSON from their arguments.
import { jsonText, memberOf } from '../collect.js';
import type { CallSite, Family, ScalarKernel } from '../kernel.js';
import { duck, joinSql, quote, type Sql } from '../sql.js';
import { jsonbString } from '../types/jsonb.js';
import { at, fromParts, mapParts, native, TEXT, type Value } from '../value.js';

/** A json has blanks after its commas, and a jsonb is held without any. */
function enclosed(
  site: CallSite,
  [opening, closing]: '{}' | '[]',
  items: readonly (Sql | undefined)[],
): Value | undefined {
  if (!items.every((item) => item !== undefined)) return undefined;
  const isJsonb = site.type.name === 'jsonb';
  const inside = joinSql(items, duck`, ${quote(isJsonb ? ',' : ', ')}, `);
  const sql = duck`concat(${quote(opening ?? '')}, ${inside}, ${quote(closing ?? '')})`;
  return isJsonb ? native(site.type, sql) : fromParts(site.type, TEXT, [sql]);
}

/** The keys and values of an object's arguments. Undefined unless each key is a constant text. */
function pairsOf(args: readonly Value[]): readonly (readonly [key: Value, name: string, value: Value])[] | undefined {
  const keys = args.filter((_, position) => position % 2 === 0);
  const isText = ({ type, constant }: Value): boolean =>
    /^(text|varchar|unknown)$/.test(type.name) && typeof constant === 'string';
  if (args.length % 2 === 1 || !keys.every(isText)) return undefined;
  return keys.map((key, index) => [key, key.constant ?? '', at(args, 2 * index + 1)]);
}

const jsonObject: ScalarKernel = (site, ...args) => {
  const members = pairsOf(args)?.map(([key, , value]) => {
    const [name, member] = [memberOf(site, key), memberOf(site, value)];
    return name && member && duck`${name}, ' : ', ${member}`;
  });
  return members && enclosed(site, '{}', members);
};

/** A jsonb has its shorter keys first. Equal keys are refused, since the value that gives way may raise. */
const jsonbObject: ScalarKernel = (site, ...args) => {
  const pairs = pairsOf(args);
  if (!pairs || new Set(pairs.map(([, name]) => name)).size < pairs.length) return undefined;
  const members = pairs
    .map(([, name, value]) => ({ name, bytes: Buffer.from(name), member: memberOf(site, value) }))
    .sort((a, b) => a.bytes.length - b.bytes.length || a.bytes.compare(b.bytes))
    .map(({ name, member }) => member && duck`${jsonbString(quote(name))}, ':', ${member}`);
  return enclosed(site, '{}', members);
};

const array: ScalarKernel = (site, ...args) =>
  enclosed(
    site,
    '[]',
    args.map((arg) => memberOf(site, arg)),
  );

export const jsonBuild: Family = {
  scalars: {
    'json_build_object(any)': jsonObject,
    'jsonb_build_object(any)': jsonbObject,
    'json_build_array(any)': array,
    'jsonb_build_array(any)': array,
    'to_json(anyelement)': (site, value) => {
      const text = jsonText(mapParts(value, site.share), site.session);
      return text && fromParts(site.type, TEXT, [text]);
    },
  },
};
