import { cast, raiseIf } from '../sql.js';

/** PostgreSQL's text for a float8. It raises from 1e15 up, where the engines choose different digits and exponents. */
export function doubleText(sql: string): string {
  return raiseIf(`abs(${sql}) >= 1e15`, `regexp_replace(${cast(sql, 'VARCHAR')}, '\\.0$', '')`);
}

/** The same, but it also raises for the text that jsonb would rewrite: -0, or one with an exponent. */
export function plainDouble(sql: string): string {
  return raiseIf(`abs(${sql}) < 1e-4 AND (${sql} <> 0 OR signbit(${sql}))`, doubleText(sql));
}
