// How long one very large query keeps the server from answering the other sessions, and whether it keeps up with many
// new ones.
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { ask, FORCED, NORMAL_PLAN, type Question } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import { explain } from '../../equiv/execution.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark } from './benchmark.js';

const ROUNDS = 3;
const NEW_SESSIONS = 64;
const COUNT = 'SELECT count(*), sum(price) FROM t';

function items<T>(count: number, item: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => item(index));
}

function nested(depth: number, around: (inner: string, level: number) => string): string {
  return items(depth, Number).reduce(around, 'price');
}

/** Each takes the round, and has other values in each, so that no cache can answer. */
const CASES: Readonly<Record<string, (round: number) => Question>> = {
  'any-ids': (round) => ({ sql: `${COUNT} WHERE id = ANY ($1)`, params: [items(10_000, (i) => 7 * i + round)] }),
  'any-texts': (round) => ({
    sql: `${COUNT} WHERE label = ANY ($1)`,
    params: [items(10_000, (i) => `row ${7 * i + round}`)],
  }),
  'in-list': (round) => ({ sql: `${COUNT} WHERE id IN (${items(10_000, (i) => 7 * i + round)})` }),
  'in-numerics': (round) => ({ sql: `${COUNT} WHERE price IN (${items(10_000, (i) => (7 * i + round) / 100)})` }),
  unnest: (round) => ({
    sql: `${COUNT} JOIN unnest($1::int[]) u (id) USING (id)`,
    params: [items(10_000, (i) => 7 * i + round)],
  }),
  values: (round) => ({
    sql: `${COUNT} JOIN (VALUES ${items(5000, (i) => `(${7 * i + round}, 'row ${7 * i}', ${i}.5)`)}) v (id, name, most)
      USING (id) WHERE label >= name COLLATE "C" AND price < most`,
  }),
  'deep-sum': (round) => ({
    sql: `SELECT sum(${nested(120, (x, i) => `(${x} + price * ${i + round})`)}) FROM t WHERE id < 100`,
  }),
  'deep-quotient': (round) => ({
    sql: `SELECT sum(${nested(8, (x, i) => `(${x} / (price + ${i + round + 1}) + price)`)}) FROM t WHERE id < 100`,
  }),
  'deep-rounding': (round) => ({
    sql: `SELECT sum(${nested(20, (x, i) => `round(${x} / 1.0${i + round + 1} + price, 2)`)}) FROM t WHERE id < 100`,
  }),
  'long-case': (round) => ({
    sql: `SELECT sum(CASE ${items(500, (i) => `WHEN id = ${i} THEN price / (id + ${i + round})`).join(' ')} END) FROM t WHERE id < 1000`,
  }),
  'long-or': (round) => ({
    sql: `${COUNT} WHERE id < 1000 AND (${items(3000, (i) => `id = ${7 * i + round}`).join(' OR ')})`,
  }),
};

/** Does the work, and gives the longest that another session waited for a ping meanwhile. */
async function withLongestWait<T>(bystander: pg.Client, work: Promise<T>): Promise<readonly [T, number]> {
  let [isDone, longest] = [false, 0];
  // The server's bookkeeping goes on after its reply.
  const settled = work.finally(() => sleep(50)).finally(() => (isDone = true));
  while (!isDone) {
    const started = performance.now();
    await bystander.query('SELECT sift.ping()');
    longest = Math.max(longest, performance.now() - started);
    await sleep(2);
  }
  return [await settled, longest];
}

/** Opens many sessions, and has each send its first query at the same moment. Gives the reasons of those that fell back. */
async function fallbacksOfNewSessions(db: Database): Promise<readonly string[]> {
  const sessions = await Promise.all(items(NEW_SESSIONS, () => db.connect(...FORCED, 'sift.on_decline = error')));
  const sum = nested(10, (x) => `round(${x} / 1.01 + price, 2)`);
  const answers = await Promise.all(
    sessions.map((session, index) => ask(session, { sql: `SELECT sum(${sum}) FROM t WHERE id < ${index}` })),
  );
  await Promise.all(sessions.map((session) => session.end()));
  return answers.flatMap((answer) => (answer.kind === 'error' ? [answer.message] : []));
}

function median(times: readonly number[]): number {
  return Math.round(times.toSorted((a, b) => a - b)[times.length >> 1] ?? 0);
}

export const stalls: Benchmark = {
  name: 'stalls',
  summary: 'how long other sessions wait beside a query with a long list or a deep expression',
  defaultRows: 200_000,
  async run({ cluster, rows, only }): Promise<void> {
    const db = await Database.create(cluster);
    try {
      await db.query(`CREATE TABLE t AS SELECT id, 'row ' || id AS label, (id % 100000 / 100.0)::numeric(12, 2) AS price
        FROM generate_series(1, ${rows}) id; ANALYZE t`);
      await db.accelerate();
      const [normal, sift] = [await db.connect(...NORMAL_PLAN), await db.connect(...FORCED)];
      const bystander = await db.connect();
      if (only.test('new-sessions')) {
        const reasons = await fallbacksOfNewSessions(db);
        console.log(`${reasons.length} of ${NEW_SESSIONS} new sessions fell back`, ...new Set(reasons));
      }
      await sift.query(COUNT);
      const table: Record<string, object> = {};
      for (const [name, questionOf] of Object.entries(CASES).filter(([each]) => only.test(each))) {
        const [waits, times]: [number[], number[]] = [[], []];
        for (let round = 0; round < ROUNDS; round++) {
          const question = questionOf(round);
          const [answer, wait] = await withLongestWait(bystander, ask(sift, question));
          if (answer.kind === 'error') throw new Error(`${name} failed: ${answer.message}`);
          if (round === 0 && difference(await ask(normal, question), answer, question))
            throw new Error(`${name} has a wrong answer`);
          waits.push(wait);
          times.push(answer.ms);
        }
        const { why } = await explain(sift, questionOf(0));
        const worst = Math.round(Math.max(...waits));
        table[name] = { 'wait, ms': median(waits), worst, 'query, ms': median(times), declined: why.slice(0, 40) };
      }
      console.table(table);
    } finally {
      await db.close();
    }
  },
};
