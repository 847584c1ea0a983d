// A corpus on the normal plan, through sift at its defaults, and on plain DuckDB.
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import type pg from 'pg';
import { type Answer, ask, difference, NORMAL_PLAN } from '../equiv/answer.js';
import { explain } from '../equiv/execution.js';
import { type Case, type CorpusName, loadCorpus, readCases } from '../sandbox/corpus.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { geometricMean, interleave, milliseconds, rounded } from './measure.js';
import { copyToDuckDB } from './plain-duckdb.js';

const ROUNDS = 5;

interface Engines {
  readonly normal: pg.Client;
  readonly sift: pg.Client;
  readonly duckdb: DuckDBConnection;
}

type Times = Readonly<Record<keyof Engines, number>>;

async function timeCase(engines: Engines, each: Case): Promise<Times> {
  const expected = await ask(engines.normal, each);
  const timeOf = (answer: Answer): number => {
    const wrong = difference(expected, answer, each);
    if (wrong !== undefined) throw new Error(`${each.id}: ${wrong}`);
    if (answer.kind === 'error') throw new Error(`${each.id}: ${answer.message}`);
    return answer.ms;
  };
  const params = each.params?.length ? (each.params as DuckDBValue[]) : undefined;
  return interleave(ROUNDS, {
    normal: async () => timeOf(await ask(engines.normal, each)),
    sift: async () => timeOf(await ask(engines.sift, each)),
    // DuckDB does not accept all of PostgreSQL's SQL, and its answer is not compared.
    duckdb: () => milliseconds(() => engines.duckdb.run(each.sql, params)).catch(() => Number.NaN),
  });
}

function summarise(results: readonly (Times & { readonly push: boolean })[]): void {
  const wanted = results.filter(({ push }) => push);
  const parsed = wanted.filter(({ duckdb }) => !Number.isNaN(duckdb));
  const speedUp = geometricMean(wanted.map(({ normal, sift }) => normal / sift));
  const versusDuckDB = geometricMean(parsed.map(({ sift, duckdb }) => sift / duckdb));
  const worst = Math.max(...results.map(({ normal, sift }) => sift / normal));
  console.log(`normal plan / sift, geometric mean of ${wanted.length}: ${speedUp.toFixed(2)}`);
  console.log(`sift / plain DuckDB, geometric mean of ${parsed.length}: ${versusDuckDB.toFixed(2)}`);
  console.log(`sift / normal plan, worst of ${results.length}: ${worst.toFixed(2)}`);
}

async function runCorpus(corpus: CorpusName, { cluster, rows, only }: BenchmarkContext): Promise<void> {
  const cases = readCases(corpus).filter(({ id }) => only.test(id));
  if (cases.length === 0) throw new Error(`no case of ${corpus} matches ${only}`);
  const database = await Database.create(cluster);
  await loadCorpus(database, corpus, rows);
  await database.accelerate();
  const plain = await copyToDuckDB(database);
  const engines = {
    normal: await database.connect(...NORMAL_PLAN),
    sift: await database.connect('sift.transparent = on'),
    duckdb: await plain.connect(),
  };

  const results = [];
  const table: Record<string, object> = {};
  for (const each of cases) {
    const { pushed, why } = await explain(engines.sift, each);
    const times = await timeCase(engines, each);
    results.push({ ...times, push: each.push });
    table[each.id] = {
      'normal ms': rounded(times.normal),
      'sift ms': rounded(times.sift),
      'DuckDB ms': rounded(times.duckdb),
      'normal / sift': rounded(times.normal / times.sift),
      'sift / DuckDB': rounded(times.sift / times.duckdb),
      'ran on': pushed ? 'DuckDB' : why.slice(0, 60),
    };
  }
  console.table(table);
  summarise(results);
  engines.duckdb.closeSync();
  plain.closeSync();
  await database.close();
}

export const tpch: Benchmark = {
  name: 'tpch',
  summary: 'the 22 TPC-H questions; rows are orders, and 1500000 is scale 1',
  defaultRows: 1_500_000,
  run: (context: BenchmarkContext): Promise<void> => runCorpus('tpch', context),
};

export const dashboard: Benchmark = {
  name: 'dashboard',
  summary: 'the queries of a SaaS dashboard',
  defaultRows: 1_000_000,
  run: (context: BenchmarkContext): Promise<void> => runCorpus('dashboard', context),
};
