// A database that is being written to, and how to compare the two plans on one. The benchmarks and the demo share this.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import type pg from 'pg';
import { type Answer, ask, type Question } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import type { Database } from './database.js';

export const WRITES_A_SECOND = 200;

/** The value of `sift.enabled`. */
export type Plan = 'on' | 'off';

/** Has pgbench run the script `WRITES_A_SECOND` times a second for as long as `work` takes. The script may read `:rows`. */
export async function whileWriting<T>(
  database: Database,
  script: string,
  rows: number,
  work: () => Promise<T>,
): Promise<T> {
  const what = [`--file=${script}`, `--define=rows=${rows}`, '--protocol=prepared'];
  const pace = [`--rate=${WRITES_A_SECOND}`, '--client=2', '--time=3600', '--no-vacuum'];
  const writers = spawn(join(database.cluster.bin, 'pgbench'), [...what, ...pace, database.url], { stdio: 'ignore' });
  try {
    const result = await work();
    if (writers.exitCode !== null) throw new Error('the writers have stopped');
    return result;
  } finally {
    writers.kill();
  }
}

/** Asks on each plan in turn, under one snapshot. */
export async function askOn(
  client: pg.Client,
  plans: readonly Plan[],
  { settings = [], ...question }: Question,
): Promise<Map<Plan, Answer>> {
  await client.query(
    ['BEGIN ISOLATION LEVEL REPEATABLE READ', ...settings.map((setting) => `SET LOCAL ${setting}`)].join(';'),
  );
  const answers = new Map<Plan, Answer>();
  for (const plan of plans) {
    await client.query(`SET LOCAL sift.enabled = ${plan}`);
    answers.set(plan, await ask(client, question));
  }
  await client.query('COMMIT');
  return answers;
}

/**
 * The milliseconds that each plan takes. Throws if their answers differ. The plan that goes first meets colder caches, so
 * they take turns from one round to the next.
 */
export async function timeBothPlans(
  client: pg.Client,
  question: Question,
  round: number,
): Promise<Record<Plan, number>> {
  const answers = await askOn(client, round % 2 ? ['on', 'off'] : ['off', 'on'], question);
  const [expected, actual] = [answers.get('off'), answers.get('on')];
  if (expected?.kind !== 'rows' || actual?.kind !== 'rows') throw new Error(`this query failed: ${question.sql}`);
  const wrong = difference(expected, actual, question);
  if (wrong !== undefined) throw new Error(`${wrong}, in: ${question.sql}`);
  return { off: expected.ms, on: actual.ms };
}
