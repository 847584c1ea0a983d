// Aggregates that gather their rows into a string, an array or JSON.
import { arrayItem, arrayOf, jsonbMember, jsonbOf, jsonText } from '../collect.js';
import type { AggregateKernel, AggregateSite, Family } from '../kernel.js';
import { evalOnce } from '../lambdas.js';
import { duck, quote, raiseIf, type Sql } from '../sql.js';
import { fromParts, mapParts, native, TEXT, type Value } from '../value.js';

function joinedRows(site: AggregateSite, value: Value, separator: Value): Sql {
  if (separator.constant !== undefined)
    return site.orderedState('string_agg', value.sql, quote(separator.constant ?? ''));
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

/**
 * The value as JSON text. Undefined for a json value that goes into a jsonb, which would rewrite its numbers and keys.
 */
function memberOf(site: AggregateSite, value: Value): Sql | undefined {
  if (site.type.name === 'jsonb' && value.type.name === 'json') return undefined;
  const text = jsonText(mapParts(value, site.share), site.session);
  return text && duck`coalesce(${text}, 'null')`;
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
  return member && asJson(site, duck`('[' || ${site.orderedState('string_agg', member, quote(', '))} || ']')`);
};

const jsonbAgg: AggregateKernel = (site, value) => {
  const member = jsonbMember(site, value);
  const members = member && site.orderedState('string_agg', duck`coalesce(${member}, 'null')`, quote(','));
  return members && native(site.type, duck`('[' || ${members} || ']')`);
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
  const [name, content] = [nameOf(site, key), memberOf(site, value)];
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
    'jsonb_agg(anyelement)': jsonbAgg,
    'json_object_agg(any,any)': jsonObjectAgg,
    'jsonb_object_agg(any,any)': jsonObjectAgg,
  },
};
