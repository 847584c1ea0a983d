// Aggregates that gather their rows into a string, an array or JSON.
import { arrayItem, arrayOf, jsonbOf, jsonText, memberOf } from '../collect.js';
import type { AggregateKernel, AggregateSite, Family } from '../kernel.js';
import { evalOnce } from '../lambdas.js';
import { duck, quote, raiseIf, type Sql } from '../sql.js';
import { fromParts, mapParts, native, TEXT, type Value } from '../value.js';

function joinedRows(site: AggregateSite, value: Value, separator: Value): Sql {
  if (separator.constant !== undefined) {
    const [list, between] = [site.distinctList(value), separator.constant ?? ''];
    return list ? joined(list, between) : site.orderedState('string_agg', value.sql, quote(between));
  }
  // Each value but the first comes after its own row's separator.
  const rows = site.orderedState('list', duck`row(coalesce(${separator.sql}, ''), ${value.sql})`);
  const present = duck`list_filter(${rows}, lambda pair: pair[2] IS NOT NULL)`;
  return joined(duck`list_transform(${present}, lambda pair, place: if(place = 1, '', pair[1]) || pair[2])`, '');
}

/** A bytea is held as its text: `\x`, and two digits for each byte. */
const byteaAgg: AggregateKernel = (site, value, separator) => {
  const digits = ({ constant, ...bytes }: Value): Value => ({
    ...bytes,
    sql: duck`substr(${bytes.sql}, 3)`,
    constant: constant?.slice(2) ?? constant,
  });
  return fromParts(site.type, TEXT, [duck`('\\x' || ${joinedRows(site, digits(value), digits(separator))})`]);
};

function joined(list: Sql, separator: string): Sql {
  return duck`list_aggr(${list}, 'string_agg', ${quote(separator)})`;
}

/** An object's key as a JSON string. A number or a boolean gains quotes. */
function nameOf(site: AggregateSite, key: Value): Sql | undefined {
  const text = key.type.name.startsWith('json') ? undefined : jsonText(mapParts(key, site.share), site.session);
  const shared = text && site.share(text);
  return shared && site.share(duck`if(prefix(${shared}, '"'), ${shared}, '"' || ${shared} || '"')`);
}

function asJson(site: AggregateSite, text: Sql): Value {
  return site.type.name === 'jsonb' ? jsonbOf(site.type, text) : fromParts(site.type, TEXT, [text]);
}

const jsonAgg: AggregateKernel = (site, value) => {
  const member = memberOf(site, value);
  if (!member) return undefined;
  // A jsonb is held without blanks.
  const isJsonb = site.type.name === 'jsonb';
  const sql = duck`('[' || ${site.orderedState('string_agg', member, quote(isJsonb ? ',' : ', '))} || ']')`;
  return isJsonb ? native(site.type, sql) : fromParts(site.type, TEXT, [sql]);
};

/** The members of an object as jsonb keeps them: shorter keys come first, and the last of equal keys wins. */
function jsonbMembers(site: AggregateSite, name: Sql, member: Sql): Sql {
  const rows = site.orderedState('list', duck`row(json_extract_string(${name}, '$'), ${member})`);
  const sorted = duck`list_sort(list_transform(${rows}, lambda pair, place: row(strlen(pair[1]), pair[1], place, pair[2])))`;
  return evalOnce(sorted, 'entries', (entries) => {
    const kept = duck`CASE WHEN entry[2] IS DISTINCT FROM ${entries}[place + 1][2] THEN entry[4] END`;
    return joined(duck`list_transform(${entries}, lambda entry, place: ${kept})`, ', ');
  });
}

const jsonObjectAgg: AggregateKernel = (site, key, value) => {
  // A jsonb would rewrite the numbers and keys of a json.
  if (site.type.name === 'jsonb' && value.type.name === 'json') return undefined;
  const [name, content] = [nameOf(site, key), memberOf(site, value, 'json')];
  if (!name || !content) return undefined;
  const member = duck`${name} || ' : ' || ${content}`;
  const members =
    site.type.name === 'jsonb'
      ? jsonbMembers(site, name, member)
      : site.orderedState('string_agg', member, quote(', '));
  const text = raiseIf(site.state('bool_or', duck`${name} IS NULL`), duck`('{ ' || ${members} || ' }')`);
  return (after) => asJson(site, after.share(text));
};

export const collecting: Family = {
  aggregates: {
    'string_agg(text,text)': (site, value, separator) => native(site.type, joinedRows(site, value, separator)),
    'string_agg(bytea,bytea)': byteaAgg,
    'array_agg(anynonarray)': (site, value) => arrayOf(site.type, site.orderedState('list', arrayItem(value))),
    'json_agg(anyelement)': jsonAgg,
    'jsonb_agg(anyelement)': jsonAgg,
    'json_object_agg(any,any)': jsonObjectAgg,
    'jsonb_object_agg(any,any)': jsonObjectAgg,
  },
};
