// The tables that generated queries read. Values are few and small, so that they repeat and nothing overflows.
import type { Serving } from '../../../../tools/sandbox/command.js';
import type { Database } from '../../../../tools/sandbox/database.js';
import { sqlLiteral } from '../contest.js';
import { Random } from '../random.js';

export const VALUES = {
  int4: ['0', '1', '2', '3', '-1', '7'],
  int8: ['0', '1', '2', '-3', '10', '100'],
  numeric: ['0', '1', '2.5', '-0.125', '3.00', '10.10'],
  // Sums of these are exact, whatever their order.
  float8: ['0', '1', '-1.5', '0.25', '2.5', '100'],
  text: ['', 'a', 'A', 'ab', 'B', 'b ', 'é', 'İx', 'a,"b"\n', '12'],
  bool: ['t', 'f'],
  date: ['2024-01-31', '2024-02-29', '2024-03-10', '2023-12-31'],
  timestamp: ['2024-01-31 00:00', '2024-03-10 02:30', '2024-02-29 23:59:59.5', '1999-12-31 12:00'],
  timestamptz: ['2024-01-31 00:00Z', '2024-03-10 07:00Z', '2024-11-03 05:30Z', '2024-11-03 06:30Z'],
  interval: ['0', '1 day', '1 mon', '-90 min', '1 year 2 days'],
  jsonb: ['{"a": 1, "b": "x"}', '{"a": 2}', '{"a": null, "c": [1, 2]}', '[1, "a"]', '"a"', 'null'],
  _int4: ['{}', '{1}', '{1,2,2}', '{3,NULL}'],
  size: ['small', 'medium', 'large'],
} as const satisfies Record<string, readonly string[]>;
export type Type = keyof typeof VALUES;

/** These change the encoding of their column. */
const ODD: Partial<Record<Type, readonly string[]>> = {
  numeric: ['NaN'],
  float8: ['NaN', 'Infinity'],
  date: ['infinity', '0044-03-15 BC'],
  timestamp: ['-infinity'],
  timestamptz: ['infinity'],
};

/** A column's name, the type that it has in expressions, and its declared type if that is another. */
export const COLUMNS: readonly (readonly [string, Type, string?])[] = [
  ['k', 'int4'],
  ['n', 'int4'],
  ['tiny', 'int4', 'int2'],
  ['big', 'int8'],
  ['amount', 'numeric'],
  ['price', 'numeric', 'numeric(10,2)'],
  ['ratio', 'float8'],
  ['s', 'text'],
  ['v', 'text', 'varchar(10)'],
  ['code', 'text', 'char(8)'],
  ['flag', 'bool'],
  ['d', 'date'],
  ['ts', 'timestamp'],
  ['tz', 'timestamptz'],
  ['span', 'interval'],
  ['doc', 'jsonb'],
  ['list', '_int4'],
  ['size', 'size'],
];

/**
 * `fresh` is all in its base file, `worn` also has a delta and live rows, and `odd` has odd values among its live rows.
 * `vacant` never had a row, and `emptied` lost all of them after it was copied.
 */
export const TABLES = [
  'fresh',
  'fresh',
  'fresh',
  'worn',
  'worn',
  'worn',
  'odd',
  'odd',
  'few',
  'few',
  'vacant',
  'emptied',
];
const SIZES = { fresh: 24, worn: 20, odd: 12, few: 4, vacant: 0, emptied: 4 };

export async function createQueryTables(db: Database): Promise<Serving> {
  const random = new Random('tables');
  let id = 0;
  const row = (odd: boolean) => {
    const values = COLUMNS.map(([, type]) => {
      const pool = (odd && random.chance(0.5) && ODD[type]) || VALUES[type];
      return sqlLiteral(random.chance(0.2) ? null : random.pick(pool), type);
    });
    return `(${++id}, ${values})`;
  };
  const insert = (table: string, count: number, odd = false) =>
    db.query(`INSERT INTO ${table} VALUES ${Array.from({ length: count }, () => row(odd))}`);

  await db.query(
    "CREATE AGGREGATE largest(int4) (sfunc = int4larger, stype = int4); CREATE TYPE size AS ENUM ('small', 'medium', 'large')",
  );
  const columns = COLUMNS.map(([name, type, declared]) => `${name} ${declared ?? type}`);
  for (const [table, count] of Object.entries(SIZES)) {
    await db.query(
      `CREATE TABLE ${table} (id int PRIMARY KEY, ${columns}) WITH (fillfactor = 10, autovacuum_enabled = off)`,
    );
    if (count > 0) await insert(table, count);
  }
  const server = await db.accelerate();
  await db.query('DELETE FROM worn WHERE id % 7 = 0; UPDATE worn SET n = k WHERE id % 7 = 1');
  await insert('worn', 3);
  await db.sift('refresh');
  await db.query('DELETE FROM worn WHERE id % 9 = 0; UPDATE worn SET s = v WHERE id % 9 = 1');
  await insert('worn', 3);
  await insert('odd', 5, true);
  await db.query('DELETE FROM emptied; ANALYZE');
  return server;
}
