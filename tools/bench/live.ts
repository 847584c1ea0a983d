// Times a dashboard as it is used: with other parameters in each request, writes all the time, and sift at its defaults.
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { ask } from '../../equiv/answer.js';
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import { askOn, type Plan, timeBothPlans, whileWriting } from '../sandbox/busy.js';
import { type CorpusCase, corpusPath, loadCorpus, readCases } from '../sandbox/corpus.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { geometricMean, rounded } from './measure.js';

/** The pages before the first refresh, by which sift learns of the queries, and those that are timed. */
const PAGES = { first: 8, timed: 20 } as const;
/** By then the change log has its usual length. */
const SETTLING_MS = 5000;
const CROWD = { clients: 8, ms: 15_000 } as const;

async function withDrawnParameters(client: pg.Client, each: CorpusCase): Promise<CorpusCase> {
  if (!each.vary) return each;
  const drawn = await ask(client, { sql: each.vary });
  if (drawn.kind === 'error') throw new Error(`${each.id}: ${drawn.message}`);
  return { ...each, params: drawn.rows[0] };
}

/** Each case's mean time on both plans. A mean shows a request that falls back now and then, as a median would not. */
async function timePages(client: pg.Client, cases: readonly CorpusCase[]): Promise<Record<Plan, number>[]> {
  const means = cases.map(() => ({ on: 0, off: 0 }));
  for (let page = 0; page < PAGES.timed; page++) {
    for (const [position, each] of cases.entries()) {
      const { off, on } = await timeBothPlans(client, await withDrawnParameters(client, each), page);
      const mean = at(means, position);
      mean.off += off / PAGES.timed;
      mean.on += on / PAGES.timed;
    }
  }
  return means;
}

async function pagesASecond(database: Database, cases: readonly CorpusCase[], plan: Plan): Promise<number> {
  const started = performance.now();
  const visit = async (): Promise<number> => {
    const client = await database.connect('sift.transparent = on');
    let pages = 0;
    for (; performance.now() - started < CROWD.ms; pages++) {
      for (const each of cases) await askOn(client, [plan], await withDrawnParameters(client, each));
    }
    return pages;
  };
  const pages = await Promise.all(Array.from({ length: CROWD.clients }, visit));
  return (1000 * total(pages)) / (performance.now() - started);
}

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const cases = readCases('live').filter(({ id }) => only.test(id));
  const database = await Database.create(cluster);
  await loadCorpus(database, 'live', rows);
  await database.sift('add', '--all');
  await database.serve();
  const client = await database.connect('sift.transparent = on');
  await client.query('SELECT setseed(0.5)');
  for (let page = 0; page < PAGES.first; page++) {
    for (const each of cases) await askOn(client, ['on'], await withDrawnParameters(client, each));
  }
  await database.sift('refresh');

  await whileWriting(database, corpusPath('live', 'writes.sql'), rows, async () => {
    await sleep(SETTLING_MS);
    const means = await timePages(client, cases);
    const [without, through] = [await pagesASecond(database, cases, 'off'), await pagesASecond(database, cases, 'on')];

    const results = means.map(({ off, on }, position) => ({ ...cases[position], off, on, gain: off / on }));
    const rowOf = ({ id, off, on, gain }: (typeof results)[number]): [unknown, object] => [
      id,
      { 'normal ms': rounded(off), 'sift ms': rounded(on), 'normal / sift': rounded(gain) },
    ];
    console.table(Object.fromEntries(results.map(rowOf)));
    for (const [flag, which] of [
      ['push', 'DuckDB'],
      ['preagg', 'a rollup'],
    ] as const) {
      const gains = results.filter((each) => each[flag]).map(({ gain }) => gain);
      console.log(
        `normal plan / sift, for the ${gains.length} that ${which} should answer: ${rounded(geometricMean(gains))}`,
      );
    }
    console.log(`sift / normal plan, worst: ${rounded(1 / Math.min(...results.map(({ gain }) => gain)))}`);
    console.log(`pages a second for ${CROWD.clients} clients: ${rounded(through)} against ${rounded(without)}`);
  });
  await database.close();
}

export const live: Benchmark = {
  name: 'live',
  summary: 'a dashboard with changing parameters, under 200 writes a second',
  defaultRows: 1_000_000,
  run,
};
