// Full-text search against PostgreSQL's own: a GIN index on a stored tsvector.
import type pg from 'pg';
import { explain } from '../equiv/execution.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, milliseconds, reportRatio, rounded } from './measure.js';

const VOCABULARY = 100_000;
const ROUNDS = 9;
const SPEEDUP = 10;
const MOST_MS_SLOWER = 5;

interface Case {
  readonly name: string;
  readonly common?: true;
  /** In sift's syntax. Words are named by their rank. Rare ones differ in each round, so that no cache helps. */
  query(round: number): string;
}

const CASES: readonly Case[] = [
  { name: 'commonest word', common: true, query: () => 'w1' },
  { name: 'common word', common: true, query: () => 'w10' },
  { name: 'two common words', query: () => 'w5 w10' },
  { name: 'either common word', query: () => 'w5 OR w10' },
  { name: 'phrase', query: () => '"w5 w10"' },
  { name: 'middling word', query: (round) => `w${1000 + round}` },
  { name: 'rare word', query: (round) => `w${90_000 + round}` },
  { name: 'rare and common word', query: (round) => `w${80_000 + round} w1` },
];

function tsquery(query: string): string {
  const text = query
    .replace(' OR ', '|')
    .replace(' ', query.startsWith('"') ? '<->' : '&')
    .replaceAll('"', '');
  return `'${text}'::tsquery`;
}

/** Each as sift's statement and PostgreSQL's. */
const SHAPES: Readonly<Record<string, (query: string) => readonly [string, string]>> = {
  'top 10': (query) => [
    `SELECT id, sift.score(body) FROM documents WHERE body @@> '${query}' ORDER BY 2 DESC LIMIT 10`,
    `SELECT id, ts_rank(words, ${tsquery(query)}) FROM indexed WHERE words @@ ${tsquery(query)} ORDER BY 2 DESC LIMIT 10`,
  ],
  facet: (query) => [
    `SELECT source, count(*) FROM documents WHERE body @@> '${query}' GROUP BY 1`,
    `SELECT source, count(*) FROM indexed WHERE words @@ ${tsquery(query)} GROUP BY 1`,
  ],
};

async function load(database: Database, rows: number): Promise<void> {
  // A rank whose logarithm is uniform follows Zipf's law. Documents have 10 to 50 words.
  await database.query(`SELECT setseed(0);
    CREATE TABLE documents AS SELECT id, 'source ' || abs(hashint4(id) % 20) AS source,
      (SELECT string_agg('w' || exp(random() * ${Math.log(VOCABULARY)})::int, ' ') FROM generate_series(1, 10 + id % 41)) AS body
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

async function check(session: pg.Client, shape: string, [ours, theirs]: readonly [string, string]): Promise<void> {
  const { nodes, why } = await explain(session, { sql: ours });
  if (!nodes.some((node) => node['Sift Sidecar'] === 'search')) throw new Error(`no sidecar answered ${ours}: ${why}`);
  // The two rank differently.
  const answer = async (sql: string): Promise<string> =>
    JSON.stringify(
      (await session.query(shape === 'facet' ? `${sql} ORDER BY 1` : `SELECT count(*) FROM (${sql}) best`)).rows,
    );
  if ((await answer(ours)) !== (await answer(theirs))) throw new Error(`a wrong answer to ${ours}`);
}

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await load(database, rows);
  await database.serve('--no-refresh');
  const session = await database.connect('sift.result_cache = off');

  const table: Record<string, { sift: number; GIN: number }> = {};
  const targeted: string[] = [];
  for (const [shape, statements] of Object.entries(SHAPES)) {
    for (const { name, common, query } of CASES.filter((each) => only.test(`${shape}, ${each.name}`))) {
      await check(session, shape, statements(query(0)));
      const contender = (side: 0 | 1): (() => Promise<number>) => {
        let round = 0;
        return () => milliseconds(() => session.query(statements(query(++round))[side]));
      };
      const { sift, gin } = await interleave(ROUNDS, { sift: contender(0), gin: contender(1) });
      table[`${shape}, ${name}`] = { sift: rounded(sift), GIN: rounded(gin) };
      if (common) targeted.push(`${shape}, ${name}`);
    }
  }
  console.table(table);
  for (const [label, { sift, GIN }] of Object.entries(table)) {
    if (targeted.includes(label)) reportRatio(`${label}, against GIN`, sift / GIN, 1 / SPEEDUP);
  }
  const worst = Math.max(...Object.values(table).map(({ sift, GIN }) => sift - GIN));
  reportRatio('the most milliseconds behind GIN', worst, MOST_MS_SLOWER);
  await database.close();
}

export const search: Benchmark = {
  name: 'search',
  summary: 'a ranked top 10 and a facet count on Zipf-distributed words, in ms, against GIN with ts_rank or GROUP BY',
  defaultRows: 1_000_000,
  run,
};
