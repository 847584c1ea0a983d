import type { Collation, PgType } from '../../protocol/type.js';
import { cast, type DuckType, quote, type Sql } from '../sql.js';
import { type Encoding, NATIVE, native, type Value } from '../value.js';

/** A type's encodings other than `text`, which storage.ts handles for all types alike. */
export interface Codec {
  /** The text of an everyday value, which stands in for a parameter while planning. */
  readonly sample: string;
  /** Set if DuckDB holds values equal that PostgreSQL's functions can tell apart, such as 0 and -0. */
  readonly conflates?: true;
  /** The encoding that nearly all values fit, unless only the data can tell. */
  usual(type: PgType): Encoding | undefined;
  /** An aggregate over values' text, and the encoding that its result allows. Its result is NULL for no values. */
  readonly profile?: {
    sql(text: Sql): Sql;
    choose(profile: string | null, type: PgType): Encoding;
  };
  /** The DuckDB type of each part. */
  partTypes(encoding: Encoding): readonly DuckType[];
  /** Raises rather than change a value. */
  decode(text: Sql, encoding: Encoding): readonly Sql[];
  /** Undefined for a value that only fits the `text` encoding. */
  literal(text: string, type: PgType): Value | undefined;
  /** Text that the type's input function reads back as the same value. */
  print(value: Value): Sql;
  /** An encoding that holds the values of both, and the way into it. Without this, unlike encodings meet as text. */
  readonly widen?: {
    common(a: Encoding, b: Encoding): Encoding;
    convert(value: Value, to: Encoding): readonly Sql[];
  };
  /** What DuckDB must compare to get PostgreSQL's equality or order. Keys of different encodings are comparable. */
  key(value: Value, need: KeyNeed, collation: Collation | undefined): Sql | undefined;
  /** The same for the `text` encoding. */
  textKey?(value: Value, need: KeyNeed, collation: Collation | undefined): Sql | undefined;
}

export type KeyNeed = 'equality' | 'order';

/** For a type whose values, text and order all carry over to one DuckDB type. */
export function directCodec(duckType: DuckType, sample = '1'): Codec {
  return {
    sample,
    usual: () => NATIVE,
    partTypes: () => [duckType],
    decode: (text) => [cast(text, duckType)],
    literal: (text, type) => native(type, cast(quote(text), duckType)),
    print: (value) => cast(value.sql, 'VARCHAR'),
    key: (value) => value.sql,
  };
}
