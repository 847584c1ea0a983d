// Assertions that run a query on the normal plan and through sift. Each returns the answer, for further checks.
import { expect } from 'vitest';
import { ask, FORCED, NORMAL_PLAN, type Question } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import { explain } from '../../equiv/execution.js';
import type { Database } from '../../tools/sandbox/database.js';

/**
 * Default settings, except that every cost is larger. A small table's plans then go to DuckDB until they have been timed,
 * which EXPLAIN does not do, and the shim's other guesses about speed apply as to a large one.
 */
export function costsTimes(factor: number) {
  const costs = { seq_page: 1, random_page: 4, cpu_tuple: 0.01, cpu_index_tuple: 0.005, cpu_operator: 0.0025 };
  const scaled = Object.entries(costs).map(([name, cost]) => `${name}_cost = ${cost * factor}`);
  return ['sift.min_cost = DEFAULT', 'jit = off', 'max_parallel_workers_per_gather = 0', ...scaled];
}

export type Options = Omit<Question, 'sql'>;

async function compare(db: Database, question: Question) {
  const expected = await ask(await db.session(...NORMAL_PLAN), question);
  const actual = await ask(await db.session(...FORCED), question);
  expect(difference(expected, actual, question), question.sql).toBeUndefined();
  return actual;
}

/** The same columns and rows, whichever engine ran. An error fails, so that a mistyped query cannot pass. */
export async function expectSame(db: Database, sql: string, options: Options = {}) {
  const answer = await compare(db, { sql, ...options });
  if (answer.kind === 'error') expect.fail(`${sql}\nfails on both plans: ${answer.message}`);
  return answer.rows;
}

/** Both plans raise this SQLSTATE. */
export async function expectSameError(db: Database, sql: string, code: string, options: Options = {}) {
  expect(await compare(db, { sql, ...options }), sql).toMatchObject({ kind: 'error', code });
}

/** What runs when all that can be pushed is pushed. */
export async function executionOf(db: Database, sql: string, options: Options = {}) {
  return explain(await db.session(...FORCED), { sql, ...options });
}

/** The same answer, and DuckDB did every scan, join and grouping. */
export async function expectPushed(db: Database, sql: string, options: Options = {}) {
  const rows = await expectSame(db, sql, options);
  const { pushed, why } = await executionOf(db, sql, options);
  expect(pushed, `${sql}\nwas not pushed: ${why}`).toBe(true);
  return rows;
}

/** The same answer, with every expression computed in one fragment. Returns how many lookups that took. */
export async function expectWhole(db: Database, sql: string, options: Options = {}) {
  await expectSame(db, sql, options);
  const { nodes, why } = await executionOf(db, `SELECT * FROM (${sql}) AS whole`, options);
  expect(
    nodes.map((node) => node['Sift Reason'] ?? node['Sift Engine']),
    `${sql}\n${why}`,
  ).toEqual(['duckdb']);
  return nodes[0]?.['Sift Lookups'] ?? 0;
}

/** The same answer, and PostgreSQL did some of the work, for a reason that matches. */
export async function expectDeclined(db: Database, sql: string, reason: RegExp | string, options: Options = {}) {
  const rows = await expectSame(db, sql, options);
  const { pushed, why } = await executionOf(db, sql, options);
  expect(pushed, `${sql}\nwas pushed`).toBe(false);
  expect(why, sql).toMatch(reason);
  return rows;
}
