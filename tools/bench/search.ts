// Full-text search against PostgreSQL's own: a GIN index on a stored tsvector.
import type pg from 'pg';
import { explain } from '../../equiv/execution.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, milliseconds, reportRatio, rounded } from './measure.js';

const VOCABULARY = 100_000;
const ROUNDS = 41;
/** Untimed rounds of each rare case, on other words, which give V8 time to compile the server's JavaScript. */
const WARM_UP = 300;
const SPEEDUP = 10;
const MOST_MS_SLOWER = 5;

interface Case {
  readonly name: string;
  readonly common?: true;
  /** In sift's syntax. Words are named by their rank. All but common ones differ in each round, so that no cache helps. */
  query(round: number): string;
}

const CASES: readonly Case[] = [
  { name: 'commonest word', common: true, query: () => 'w1' },
  { name: 'tenth commonest', common: true, query: () => 'w10' },
  { name: 'two common words', common: true, query: () => 'w5 w10' },
  { name: 'either common word', common: true, query: () => 'w5 OR w10' },
  { name: 'their phrase', query: () => '"w5 w10"' },
  { name: 'rank 100', query: (round) => `w${100 + round}` },
  { name: 'rank 1,000', query: (round) => `w${1000 + round}` },
  { name: 'ranks 1,000 and 2,000', query: (round) => `w${1000 + round} w${2000 + round}` },
  { name: 'rank 5,000', query: (round) => `w${5000 + round}` },
  { name: 'rare word', query: (round) => `w${90_000 + round}` },
  { name: 'rare and common word', query: (round) => `w${80_000 + round} w1` },
  { name: 'either rare word', query: (round) => `w${70_000 + round} OR w${30_000 + round}` },
  { name: 'phrase with a rare word', query: (round) => `"w${60_000 + round} w1"` },
  { name: 'rare word and a prefix', query: (round) => `w${50_000 + round} w${120 + round}*` },
  { name: 'prefix of rare words', query: (round) => `w${8000 + round}*` },
];

function tsquery(query: string): string {
  const text = query
    .replace(' OR ', '|')
    .replace(' ', query.startsWith('"') ? '<->' : '&')
    .replaceAll('"', '')
    .replace('*', ':*');
  return `'${text}'::tsquery`;
}

interface Shape {
  readonly name: string;
  /** sift's statement and PostgreSQL's. */
  statements(query: string): readonly [string, string];
  /** What the two must agree on. */
  compared(statement: string): string;
  /** EXPLAIN cannot show which engine ran the queries inside a function, but a fallback there still raises an error. */
  readonly isOpaque?: true;
}

const SHAPES: readonly Shape[] = [
  {
    name: 'top 10',
    statements: (query) => [
      `SELECT id, sift.score(body) FROM documents WHERE body @@> '${query}' ORDER BY 2 DESC LIMIT 10`,
      `SELECT id, ts_rank(words, ${tsquery(query)}) FROM indexed WHERE words @@ ${tsquery(query)} ORDER BY 2 DESC LIMIT 10`,
    ],
    // The two engines rank differently, so their rows cannot be compared one by one.
    compared: (statement) => `SELECT count(*) FROM (${statement}) best`,
  },
  {
    name: 'facet',
    statements: (query) => [
      `SELECT source, count(*) FROM documents WHERE body @@> '${query}' GROUP BY 1`,
      `SELECT source, count(*) FROM indexed WHERE words @@ ${tsquery(query)} GROUP BY 1`,
    ],
    compared: (statement) => `${statement} ORDER BY 1`,
  },
  {
    name: 'sift.facets',
    statements: (query) => [
      `SELECT value AS source, count FROM sift.facets('documents', 'body', 'source', '${query}')`,
      `SELECT source, count(*) FROM indexed WHERE words @@ ${tsquery(query)} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10`,
    ],
    compared: (statement) => statement,
    isOpaque: true,
  },
];

async function load(database: Database, rows: number): Promise<void> {
  // A rank whose logarithm is uniform follows Zipf's law. Documents have 10 to 50 words.
  await database.query(`SELECT setseed(0);
    CREATE TABLE documents AS SELECT id, 'source ' || abs(hashint4(id) % 20) AS source,
      (SELECT string_agg('w' || floor(exp(random() * ${Math.log(VOCABULARY)})), ' ') FROM generate_series(1, 10 + id % 41)) AS body
    FROM generate_series(1, ${rows}) id`);
  const gin = await milliseconds(() =>
    database.query(`CREATE TABLE indexed AS SELECT *, to_tsvector('simple', body) AS words FROM documents;
      CREATE INDEX ON indexed USING gin (words)`),
  );
  await database.query('VACUUM ANALYZE');
  await database.query('CHECKPOINT');
  const sift = await milliseconds(() => database.sift('add', 'documents', '--search', 'body'));
  console.log(
    `build: ${rounded(sift / 1000)} s for the mirror and its sidecar, ${rounded(gin / 1000)} s for tsvector and GIN`,
  );
}

/** Rewrites the same rows of both tables. */
async function rewrite(database: Database, condition: string): Promise<void> {
  for (const table of ['documents', 'indexed']) await database.query(`UPDATE ${table} SET id = id WHERE ${condition}`);
}

async function check(session: pg.Client, { statements, compared, isOpaque }: Shape, query: string): Promise<void> {
  const [ours, theirs] = statements(query);
  const { nodes, why } = await explain(session, { sql: ours });
  if (!isOpaque && !nodes.some((node) => node['Sift Sidecar'] === 'search'))
    throw new Error(`no sidecar answered ${ours}: ${why}`);
  const answer = async (sql: string): Promise<string> => JSON.stringify((await session.query(compared(sql))).rows);
  if ((await answer(ours)) !== (await answer(theirs))) throw new Error(`a wrong answer to ${ours}`);
}

async function run({ cluster, rows, only, churn }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await load(database, rows);
  if (churn) {
    await rewrite(database, 'id % 100 = 0');
    await database.sift('refresh');
    await rewrite(database, 'id % 2000 = 1');
  }
  await database.serve('--no-refresh');
  const session = await database.connect('sift.result_cache = off', 'sift.on_decline = error');
  const rare = CASES.filter(({ name }) => name.includes('rare'));
  for (let round = ROUNDS + 1; round <= ROUNDS + WARM_UP; round++) {
    for (const { query } of rare) for (const { statements } of SHAPES) await session.query(statements(query(round))[0]);
  }

  const results: { label: string; common: boolean; sift: number; gin: number }[] = [];
  let writes = 0;
  for (const shape of SHAPES) {
    for (const { name, common = false, query } of CASES.filter((each) => only.test(`${shape.name}, ${each.name}`))) {
      await check(session, shape, query(0));
      const contender = (side: 0 | 1): (() => Promise<number>) => {
        let round = 0;
        return async () => {
          // Each search then meets other removed rows and other live ones.
          if (churn && side === 0) await database.query(`UPDATE documents SET id = id WHERE ctid = '(${writes++},1)'`);
          return milliseconds(() => session.query(shape.statements(query(++round))[side]));
        };
      };
      const times = await interleave(ROUNDS, { sift: contender(0), gin: contender(1) });
      results.push({ label: `${shape.name}, ${name}`, common, ...times });
    }
  }
  console.table(
    Object.fromEntries(results.map(({ label, sift, gin }) => [label, { sift: rounded(sift), GIN: rounded(gin) }])),
  );
  for (const { label, sift, gin } of results.filter(({ common }) => common)) {
    reportRatio(`${label}, against GIN`, sift / gin, 1 / SPEEDUP);
  }
  for (const { name } of SHAPES) {
    const delays = results.filter(({ label }) => label.startsWith(`${name},`)).map(({ sift, gin }) => sift - gin);
    if (delays.length > 0)
      reportRatio(`${name}, the most milliseconds behind GIN`, Math.max(...delays), MOST_MS_SLOWER);
  }
  await database.close();
}

export const search: Benchmark = {
  name: 'search',
  summary: 'a ranked top 10 and a facet count on Zipf-distributed words, in ms, against GIN with ts_rank or GROUP BY',
  defaultRows: 1_000_000,
  run,
};
