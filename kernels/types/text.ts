// The codecs of text, varchar and char(n).
import type { Collation } from '../../protocol/type.js';
import { duck, quote, type Sql } from '../sql.js';
import { type Encoding, NATIVE, native, TEXT, type Value } from '../value.js';
import type { Codec, KeyNeed } from './codec.js';

/** The size of a varlena header, which PostgreSQL adds to a length or precision to make a type modifier. */
export const TYPMOD_HEADER = 4;

/** Whether comparing bytes, as DuckDB does, gives the collation's equality or order. */
export function bytewise(need: KeyNeed, collation: Collation | undefined): boolean {
  return need === 'order' ? collation?.order === 'bytes' : collation?.deterministic === true;
}

export const textCodec: Codec = {
  sample: 'day',
  usual: () => NATIVE,
  partTypes: () => ['VARCHAR'],
  decode: (text) => [text],
  literal: (text, type) => native(type, duck`${quote(text)}::VARCHAR`),
  print: (value) => value.sql,
  key: (value, need, collation) => (bytewise(need, collation) ? value.sql : undefined),
};

/** A char(n) without the trailing blanks, which do not count in comparisons and casts. */
export function trimmed(value: Value): Sql {
  return value.encoding.kind === 'trimmed' ? value.sql : duck`rtrim(${value.sql}, ' ')`;
}

/** A char(n) with its trailing blanks, as PostgreSQL prints it. Any other text comes back as it is. */
export function padded(value: Value): Sql {
  return value.encoding.kind === 'trimmed' ? duck`rpad(${value.sql}, ${value.encoding.width}, ' ')` : value.sql;
}

function trimmedKey(value: Value, need: KeyNeed, collation: Collation | undefined): Sql | undefined {
  return bytewise(need, collation) ? trimmed(value) : undefined;
}

export const charCodec: Codec = {
  sample: 'a',
  usual: ({ typmod = -1 }) => (typmod < 0 ? TEXT : { kind: 'trimmed', width: typmod - TYPMOD_HEADER }),
  partTypes: () => ['VARCHAR'],
  decode: (text) => [duck`rtrim(${text}, ' ')`],
  literal(text, type): Value {
    let end = text.length;
    while (text[end - 1] === ' ') end--;
    const encoding: Encoding = { kind: 'trimmed', width: [...text].length };
    return { type, encoding, sql: duck`${quote(text.slice(0, end))}::VARCHAR`, rest: [] };
  },
  print: padded,
  key: trimmedKey,
  textKey: trimmedKey,
};

/** True where the text has as many bytes as characters. */
export function isAscii(sql: Sql): Sql {
  return duck`(strlen(${sql}) = length(${sql}))`;
}
