import { expect } from 'vitest';
import { ask, FORCED, type Question } from '../../../equiv/answer.js';
import { listSidecars } from '../../../sync/status/sidecars.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { executionOf, expectSame, type Options } from '../../support/compare.js';
import { targetOf } from '../../support/mirrors.js';

const COLUMNS = `id int, tenant int, status text, placed date, created timestamptz, total numeric(10,2), free numeric,
  weight float8, paid bool, deleted timestamptz, tags text[], attributes jsonb, items jsonb, metrics jsonb`;

/** Rows for `COLUMNS`, each a function of its id. */
export function orders(first: number, last: number) {
  return `SELECT n, n % 7, (ARRAY['new', 'paid', 'sent', NULL])[n % 4 + 1], DATE '2024-01-01' + n % 120,
      TIMESTAMPTZ '2024-02-20 00:00+00' + (n * 37 % 9000) * interval '11 minutes', nullif(n * 7919 % 100003, 5) / 100.0,
      round(n * 31 % 9973 / 7.0, n % 3), n * 13 % 10007 / 7.0::float8, nullif(n % 11, 0) > 1,
      CASE WHEN n % 9 = 0 THEN TIMESTAMPTZ '2024-01-01 00:00+00' + n * interval '1 minute' END, ARRAY['t' || n % 3, 'u' || n % 2],
      jsonb_build_object('channel', 'c' || n % 3, 'serial', n),
      jsonb_build_array(jsonb_build_object('sku', 's' || n % 5, 'qty', n % 4), jsonb_build_object('sku', 'x', 'qty', 1)),
      jsonb_build_object('m' || n % 4, n / 8.0::float8, 'rating', n % 50 / 10.0::float8)
    FROM generate_series(${first}, ${last}) n`;
}

/** By default just large enough to get sidecars unasked. */
export async function createOrders(db: Database, name: string, rows = 10_500) {
  await db.query(`CREATE TABLE ${name} (${COLUMNS}) WITH (autovacuum_enabled = off);
    INSERT INTO ${name} ${orders(1, rows)}; ANALYZE ${name}`);
}

/** Asks each question often enough for the server to wish for its sidecars. */
export async function askRepeatedly(db: Database, ...questions: readonly Question[]) {
  const client = await db.session(...FORCED);
  // The server records a wish after it has answered, so the last run is only there to wait for that.
  for (const question of questions) for (let run = 0; run < 4; run++) await ask(client, question);
}

/** The same answer as the normal plan's, and who gave it. */
export async function answerer(db: Database, sql: string, options: Options = {}) {
  await expectSame(db, sql, options);
  const { nodes, fragments, why } = await executionOf(db, sql, options);
  return nodes.find((node) => node['Sift Sidecar'])?.['Sift Sidecar'] ?? (fragments > 0 ? 'scan' : `heap: ${why}`);
}

export async function expectAnswerer(db: Database, expected: string, sql: string, options: Options = {}) {
  expect(await answerer(db, sql, options), sql).toBe(expected);
}

export async function sidecarsOf(db: Database, table: string) {
  return (await listSidecars(targetOf(db))).filter(({ mirror }) => mirror === `public.${table}`);
}
