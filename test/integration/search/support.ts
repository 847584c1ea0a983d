import { expect } from 'vitest';
import type { Database } from '../../../tools/sandbox/database.js';
import { executionOf, expectSame, type Options } from '../../support/compare.js';

export const WORDS = 'parcel damaged late box refund courier rain package pack parcels lost wet'.split(' ');

/** Rows (id, title, body, source, total, placed, tags), each a function of its id. Early words are more frequent. */
export function documents(first: number, last: number) {
  const text = (salt: number, count: string) => `(SELECT string_agg(('{${WORDS}}'::text[])[
      1 + floor(${WORDS.length} * ((hashint4(n * 64 + i + ${salt}) & 1023) / 1024.0) ^ 2)], ' ') FROM generate_series(1, ${count}) i)`;
  return `SELECT n, ${text(40, 'n % 4')}, CASE WHEN n % 50 > 0 THEN ${text(0, '1 + n % 9')} || ' u' || n END,
      (ARRAY['web', 'shop', 'phone', NULL])[n % 4 + 1], n % 97 * 1.25, DATE '2024-01-01' + n % 90, ARRAY['t' || n % 3, 't' || n % 2]
    FROM generate_series(${first}, ${last}) n`;
}

export const COLUMNS =
  'id int, title varchar(80), body text, source text, total numeric(8, 2), placed date, tags text[]';

export async function createDocuments(db: Database, name: string, rows = 900) {
  await db.query(`CREATE TABLE ${name} (${COLUMNS}) WITH (autovacuum_enabled = off, fillfactor = 10);
    INSERT INTO ${name} ${documents(1, rows)}; ANALYZE ${name}`);
}

export async function expectSidecar(db: Database, sql: string, options: Options = {}) {
  const { nodes, why } = await executionOf(db, sql, options);
  expect(
    nodes.map((node) => node['Sift Sidecar']),
    `${sql}\n${why}`,
  ).toContain('search');
}

/** The normal plan's answer, from the search sidecar. */
export async function expectSearched(db: Database, sql: string, options: Options = {}) {
  await expectSidecar(db, sql, options);
  return expectSame(db, sql, options);
}

export async function matches(db: Database, text: string | null, query: string) {
  return (await db.query('SELECT $1::text @@> $2 AS found', [text, query]))[0]?.found;
}

/** A column's texts as the oracle reads them. */
export async function fieldOf(db: Database, table: string, column: string, weight = 1) {
  const rows = await db.query(`SELECT id, ${column} AS text FROM ${table} WHERE ${column} IS NOT NULL`);
  return { weight, texts: rows.map(({ id, text }) => ({ id: id as number, words: text.split(' ') as string[] })) };
}
