// Kernels for the operators, functions and casts of jsonb.
import { arrayElements } from '../array-text.js';
import { jsonbMember } from '../collect.js';
import { allNative, entriesFor, type Family, nativeKernel, type ScalarKernel, sharingKernel } from '../kernel.js';
import { evalOnce, hoistSubqueries } from '../lambdas.js';
import { cast, duck, raiseIf, type Sql } from '../sql.js';
import { nativeType, nullOf } from '../storage.js';
import { jsonbText, memberText } from '../types/jsonb.js';
import { mapParts, native, type Value } from '../value.js';
import { containsConstant } from './jsonb-contains.js';
import {
  elementAt,
  hasKeys,
  isArray,
  isScalar,
  memberAlong,
  memberAt,
  memberNamed,
  textAlong,
  typeOf,
} from './jsonb-members.js';
import { textToFloat4, textToFloat8, textToNumeric } from './number-casts.js';

/**
 * Makes a kernel refuse a document that is not held as JSON, and give NULL if another argument is the constant NULL.
 */
function onDocument(kernel: ScalarKernel): ScalarKernel {
  return (site, document, ...others) => {
    if (!allNative([document])) return undefined;
    return others.some(({ constant }) => constant === null) ? nullOf(site.type) : kernel(site, document, ...others);
  };
}

const field = onDocument((site, document, key) =>
  typeof key.constant === 'string'
    ? native(site.type, memberAt(document.sql, key.constant))
    : sharingKernel(memberNamed)(site, document, key),
);

const element = onDocument((site, document, { constant }) => {
  if (!constant) return undefined;
  const position = Number(constant);
  if (position !== 0 && position !== -1) return native(site.type, elementAt(document.sql, position));
  // PostgreSQL stores a lone scalar as an array of one element, so `-> 0` and `-> -1` return that scalar.
  const first = (json: Sql): Sql => duck`if(${isScalar(json)}, ${json}, ${elementAt(json, position)})`;
  return native(site.type, evalOnce(document.sql, 'parent', first));
});

function along(type: Value['type'], document: Value, steps: readonly (string | null | undefined)[]): Value | undefined {
  if (steps.includes(null)) return nullOf(type);
  const path = steps.filter((step) => typeof step === 'string');
  return path.length === steps.length ? native(type, memberAlong(document.sql, path)) : undefined;
}

const path = onDocument((site, document, { constant }) => {
  const steps = constant && arrayElements(constant);
  return steps ? along(site.type, document, steps) : undefined;
});

const subscript = onDocument((site, document, ...steps) =>
  along(
    site.type,
    document,
    steps.map(({ constant }) => constant),
  ),
);

/**
 * The variant of a kernel that returns text, as `->>` is of `->`. `pathOf` reads the steps from the second argument's
 * text.
 */
function asText(kernel: ScalarKernel, pathOf: (text: string) => readonly (string | null)[] | undefined): ScalarKernel {
  return onDocument((site, document, where) => {
    const shared = mapParts(document, site.share);
    const steps = where.constant ? pathOf(where.constant) : undefined;
    const quick = steps?.every((step) => step !== null) ? textAlong(shared.sql, steps) : undefined;
    if (quick) return native(site.type, quick);
    const member = kernel(site, shared, where);
    return member && native(site.type, memberText(member.sql));
  });
}

const contains = onDocument((site, document, { constant }) => {
  const sql = constant && containsConstant(document.sql, constant);
  return sql ? native(site.type, sql) : undefined;
});

/** A kernel whose SQL mentions the document several times. */
function inspecting(toSql: (json: Sql) => Sql): ScalarKernel {
  return nativeKernel((json) => evalOnce(json, 'inspected', toSql));
}

function exists(quantifier: 'any' | 'all', listOf: (keys: Sql) => Sql): ScalarKernel {
  return (site, document, keys) => {
    const test = (whole: Sql, wanted: Sql): Sql =>
      evalOnce(
        whole,
        'inspected',
        (json) => duck`CASE WHEN ${wanted} IS NOT NULL THEN ${hasKeys(json, listOf(wanted), quantifier)} END`,
      );
    return nativeKernel((json, wanted) => hoistSubqueries([json, site.share(wanted)], test))(site, document, keys);
  };
}

function withoutNulls(list: Sql): Sql {
  return duck`list_filter(${list}, lambda wanted: wanted IS NOT NULL)`;
}

/** The text of a JSON number. It raises for any other value, and for JSON's null too. */
function numberText(json: Sql): Sql {
  return evalOnce(json, 'inspected', (each) =>
    raiseIf(duck`${typeOf(each)} <> 'number'`, duck`trim(replace(${each}, '\\u0000', ''), '"')`),
  );
}

const toInteger: ScalarKernel = (site, document) => {
  const rounded = (text: Sql): Sql => {
    const carry = duck`if(split_part(${text}, '.', 2) >= '5', if(prefix(${text}, '-'), -1, 1), 0)`;
    return duck`add(${cast(duck`split_part(${text}, '.', 1)`, 'BIGINT')}, ${carry})`;
  };
  const duckType = nativeType(site.type);
  return nativeKernel((json) => cast(evalOnce(numberText(json), 'digits', rounded), duckType))(site, document);
};

function viaText(read: ScalarKernel): ScalarKernel {
  return onDocument((site, document) => read(site, native(document.type, numberText(document.sql))));
}

const toJsonb: ScalarKernel = (site, value) => {
  const member = jsonbMember(site, value);
  return member && native(site.type, member);
};

export const jsonb: Family = {
  scalars: {
    'jsonb_object_field(jsonb,text)': field,
    'jsonb_object_field_text(jsonb,text)': asText(field, (key) => [key]),
    'jsonb_array_element(jsonb,int4)': element,
    'jsonb_array_element_text(jsonb,int4)': asText(element, (position) => [position]),
    'jsonb_extract_path(jsonb,_text)': path,
    'jsonb_extract_path_text(jsonb,_text)': asText(path, arrayElements),
    'jsonb[]': subscript,
    'jsonb_typeof(jsonb)': inspecting(typeOf),
    'jsonb_array_length(jsonb)': inspecting((json) =>
      raiseIf(duck`NOT ${isArray(json)}`, cast(duck`json_array_length(${json})`, 'INTEGER')),
    ),
    'jsonb_exists(jsonb,text)': exists('any', (key) => duck`[${key}]`),
    'jsonb_exists_any(jsonb,_text)': exists('any', withoutNulls),
    'jsonb_exists_all(jsonb,_text)': exists('all', withoutNulls),
    'jsonb_contains(jsonb,jsonb)': contains,
    'jsonb_contained(jsonb,jsonb)': (site, a, b) => contains(site, b, a),
    'bool(jsonb)': inspecting((json) => raiseIf(duck`${json} NOT IN ('true', 'false')`, duck`(${json} = 'true')`)),
    ...entriesFor(['int2', 'int4', 'int8'], (type) => ({ [`${type}(jsonb)`]: toInteger })),
    'float4(jsonb)': viaText(textToFloat4),
    'float8(jsonb)': viaText(textToFloat8),
    'numeric(jsonb)': viaText(textToNumeric),
    'jsonb::text': nativeKernel(jsonbText),
    'to_jsonb(anyelement)': toJsonb,
  },
  comparisons: {
    'jsonb_eq(jsonb,jsonb)': { operator: '=' },
    'jsonb_ne(jsonb,jsonb)': { operator: '<>' },
  },
};
