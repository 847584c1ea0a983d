import { cast, raiseIf } from '../sql.js';

/** PostgreSQL's text for a float8 that both engines print without an exponent. Raises for any other. */
export function plainDouble(sql: string): string {
  const plain = `abs(${sql}) >= 1e-4 AND abs(${sql}) < 1e15 OR ${sql} = 0 AND NOT signbit(${sql})`;
  return raiseIf(`${sql} IS NOT NULL AND NOT (${plain})`, `rtrim(rtrim(${cast(sql, 'VARCHAR')}, '0'), '.')`);
}
