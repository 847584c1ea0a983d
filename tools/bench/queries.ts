// Times a corpus of queries on the normal plan, through sift at its defaults, and on plain DuckDB.
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import type pg from 'pg';
import { type Answer, ask, NORMAL_PLAN } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import { explain } from '../../equiv/execution.js';
import {
  type CorpusCase,
  type CorpusName,
  loadCorpus,
  oneRowIn,
  readCases,
  writableTables,
} from '../sandbox/corpus.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { geometricMean, interleave, milliseconds, rounded } from './measure.js';
import { copyToDuckDB } from './plain-duckdb.js';

const ROUNDS = 5;
/** The number of runs after which the server asks for a sidecar to be built. */
const NOTICE_RUNS = 3;

interface Engines {
  readonly normal: pg.Client;
  readonly sift: pg.Client;
  readonly duckdb: DuckDBConnection;
}

type Times = Readonly<Record<keyof Engines, number>>;

async function timeCase(engines: Engines, each: CorpusCase): Promise<Times> {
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

function summarise(results: readonly (Times & Pick<CorpusCase, 'push' | 'preagg'>)[]): void {
  const wanted = results.filter(({ push }) => push);
  const parsed = wanted.filter(({ duckdb }) => !Number.isNaN(duckdb));
  const speedUp = geometricMean(wanted.map(({ normal, sift }) => normal / sift));
  const versusDuckDB = geometricMean(parsed.map(({ sift, duckdb }) => sift / duckdb));
  const worst = Math.max(...results.map(({ normal, sift }) => sift / normal));
  console.log(`normal plan / sift, geometric mean of ${wanted.length}: ${speedUp.toFixed(2)}`);
  const preagg = results.filter((each) => each.preagg).map(({ normal, sift }) => normal / sift);
  if (preagg.length > 0)
    console.log(`the same for the ${preagg.length} that a rollup should answer: ${geometricMean(preagg).toFixed(2)}`);
  console.log(`sift / plain DuckDB, geometric mean of ${parsed.length}: ${versusDuckDB.toFixed(2)}`);
  console.log(`sift / normal plan, worst of ${results.length}: ${worst.toFixed(2)}`);
}

/** A line for the report, or none if the query needs no lookup. */
async function describeLookups(client: pg.Client, each: CorpusCase): Promise<string[]> {
  const start = performance.now();
  const { nodes } = await explain(client, each, true);
  const ms = performance.now() - start;
  const sum = (key: 'Sift Lookups' | 'Sift Lookups Time'): number =>
    nodes.reduce((all, node) => all + (node[key] ?? 0), 0);
  const share = Math.round((100 * sum('Sift Lookups Time')) / ms);
  return sum('Sift Lookups') > 0 ? [`${each.id} (${sum('Sift Lookups')}, ${share}% of its time)`] : [];
}

async function rewriteOneRowIn(database: Database, count: number): Promise<void> {
  for (const { name, col } of await writableTables(database)) {
    await database.query(`UPDATE ONLY ${name} SET ${col} = ${col} WHERE ${oneRowIn(count, count)}`);
  }
}

async function runCorpus(corpus: CorpusName, { cluster, rows, only, churn }: BenchmarkContext): Promise<void> {
  const cases = readCases(corpus).filter(({ id }) => only.test(id));
  if (cases.length === 0) throw new Error(`no case of ${corpus} matches ${only}`);
  const database = await Database.create(cluster);
  await loadCorpus(database, corpus, rows);
  await database.accelerate();
  const plain = await copyToDuckDB(database);
  const engines = {
    normal: await database.connect(...NORMAL_PLAN),
    sift: await database.connect('sift.transparent = on', 'sift.result_cache = off'),
    duckdb: await plain.connect(),
  };

  for (const each of cases) for (let run = 0; run < NOTICE_RUNS; run++) await ask(engines.sift, each);
  await database.sift('refresh');
  if (churn) {
    await rewriteOneRowIn(database, 100);
    await database.sift('refresh');
    await rewriteOneRowIn(database, 2000);
  }

  const results = [];
  const lookups: string[] = [];
  const table: Record<string, object> = {};
  for (const each of cases) {
    const { pushed, why, nodes } = await explain(engines.sift, each);
    const times = await timeCase(engines, each);
    lookups.push(...(await describeLookups(engines.sift, each)));
    results.push({ ...times, push: each.push, preagg: each.preagg });
    table[each.id] = {
      'normal ms': rounded(times.normal),
      'sift ms': rounded(times.sift),
      'DuckDB ms': rounded(times.duckdb),
      'normal / sift': rounded(times.normal / times.sift),
      'sift / DuckDB': rounded(times.sift / times.duckdb),
      'ran on': nodes.some((node) => 'Sift Sidecar' in node) ? 'sidecar' : pushed ? 'DuckDB' : why.slice(0, 60),
    };
  }
  console.table(table);
  summarise(results);
  console.log(`queries with lookups: ${lookups.join(', ') || 'none'}`);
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
