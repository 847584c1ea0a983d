import { cast, duck, raiseIf, type Sql } from '../sql.js';
import { type Codec, directCodec } from './codec.js';

export function floatCodec(duckType: 'FLOAT' | 'DOUBLE'): Codec {
  const direct = directCodec(duckType);
  return {
    ...direct,
    conflates: true,
    // DuckDB computes only one of two expressions whose constants are equal, and to it -0 equals 0.
    literal: (text, type) => (text === '-0' ? undefined : direct.literal(text, type)),
  };
}

/** PostgreSQL's text for a float8. It raises from 1e15 up, where the engines choose different digits and exponents. */
export function doubleText(sql: Sql): Sql {
  return raiseIf(duck`abs(${sql}) >= 1e15`, duck`regexp_replace(${cast(sql, 'VARCHAR')}, '\\.0$', '')`);
}

/** The same, but it also raises for the text that jsonb would rewrite: -0, or one with an exponent. */
export function plainDouble(sql: Sql): Sql {
  return raiseIf(duck`abs(${sql}) < 1e-4 AND (${sql} <> 0 OR signbit(${sql}))`, doubleText(sql));
}
