// The interface of a codec, which says how the values of one PostgreSQL type are held in DuckDB. codecs.ts lists them.
import type { Collation, PgType } from '../../protocol/type.js';
import { cast, type DuckType, quote, type Sql } from '../sql.js';
import { type Encoding, NATIVE, native, type Value } from '../value.js';

/** A type's encodings other than `text`, which storage.ts handles for all types alike. */
export interface Codec {
  /** The text of an ordinary value, which stands in for a parameter while the cut is chosen. */
  readonly sample: string;
  /** Set if DuckDB holds values equal that PostgreSQL's functions can tell apart, such as 0 and -0. */
  readonly conflates?: true;
  /** The encoding that nearly all values fit. Undefined if only the data can tell, as for a numeric without a scale. */
  usual(type: PgType): Encoding | undefined;
  /**
   * Chooses an encoding from the data. `sql` is an aggregate over the values' text, which is NULL if there are none,
   * and `choose` gives the encoding that its result allows.
   */
  readonly profile?: {
    sql(text: Sql): Sql;
    choose(profile: string | null, type: PgType): Encoding;
  };
  /** The DuckDB type of each part. */
  partTypes(encoding: Encoding): readonly DuckType[];
  /** The parts of a value from its canonical text. The SQL must raise for a value that it would otherwise change. */
  decode(text: Sql, encoding: Encoding): readonly Sql[];
  /** A constant from its canonical text. Undefined for a value that only fits the `text` encoding. */
  literal(text: string, type: PgType): Value | undefined;
  /** Text that the type's input function reads back as the same value. */
  print(value: Value): Sql;
  /**
   * Finds an encoding that holds the values of two others, and converts to it. Without this, both are converted to
   * text.
   */
  readonly widen?: {
    common(a: Encoding, b: Encoding): Encoding;
    convert(value: Value, to: Encoding): readonly Sql[];
  };
  /** What DuckDB must compare to get PostgreSQL's equality or order. Keys of different encodings are comparable. */
  key(value: Value, need: KeyNeed, collation: Collation | undefined): Sql | undefined;
  /** Like `key`, for a value in the `text` encoding. */
  textKey?(value: Value, need: KeyNeed, collation: Collation | undefined): Sql | undefined;
}

/** Whether a key is only tested for equality, as in GROUP BY, or also sorted. */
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
