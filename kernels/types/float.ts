// The codec of float4 and float8, and their text as PostgreSQL prints it.
import { cast, duck, raiseIf, type Sql } from '../sql.js';
import { type Codec, directCodec } from './codec.js';

export function floatCodec(duckType: 'FLOAT' | 'DOUBLE'): Codec {
  const direct = directCodec(duckType);
  return {
    ...direct,
    conflates: true,
    // DuckDB merges expressions whose constants are equal, and to it -0 equals 0. So the constant -0 is held as text.
    literal: (text, type) => (text === '-0' ? undefined : direct.literal(text, type)),
  };
}

/** PostgreSQL's text for a float8. It raises from 1e15 up, where the engines choose different digits and exponents. */
export function doubleText(sql: Sql): Sql {
  return raiseIf(duck`abs(${sql}) >= 1e15`, duck`regexp_replace(${cast(sql, 'VARCHAR')}, '\\.0$', '')`);
}

/** Like `doubleText`, but it also raises for the text that jsonb would rewrite: -0, or one with an exponent. */
export function plainDouble(sql: Sql): Sql {
  return raiseIf(duck`abs(${sql}) < 1e-4 AND (${sql} <> 0 OR signbit(${sql}))`, doubleText(sql));
}
