// How costs grow from a table to one ten times as large.
import { NORMAL_PLAN } from '../../equiv/answer.js';
import { explain } from '../../equiv/execution.js';
import { resolveTable } from '../../sync/database/tables.js';
import { type RefreshResult, refreshMirror } from '../../sync/refresh/refresh.js';
import type { ClusterAddress } from '../sandbox/cluster.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { peakGigabytes } from './build.js';
import { median, milliseconds, reportRatio, rounded } from './measure.js';

const GROWTH = 10;
const CHANGED_ROWS = 1000;
const REFRESHES = 5;
const QUERIES = 101;
const QUERY = "SELECT status, date_trunc('month', placed_at), count(*), sum(total) FROM orders GROUP BY 1, 2";

/** Times are in milliseconds. */
type Figures = Record<'build' | 'gigabytes' | 'query' | 'small refresh' | '1% refresh' | 'rebuild', number>;

async function repeated(times: number, measure: (round: number) => Promise<number>): Promise<number> {
  const figures: number[] = [];
  for (let round = 0; round < times; round++) figures.push(await measure(round));
  return median(figures);
}

async function rollupQuery(database: Database, refresh: () => Promise<unknown>): Promise<number> {
  const session = await database.connect('sift.transparent = on', 'sift.result_cache = off');
  for (let asked = 0; asked < 3; asked++) await session.query(QUERY);
  await refresh();
  const { nodes } = await explain(session, { sql: QUERY });
  if (!nodes.some((node) => 'Sift Sidecar' in node)) throw new Error('no rollup answered; is the table too small?');
  return repeated(QUERIES, () => milliseconds(() => session.query(QUERY)));
}

async function checkAnswer(database: Database): Promise<void> {
  const answer = async (...settings: readonly string[]): Promise<string> =>
    JSON.stringify((await (await database.session(...settings)).query(`${QUERY} ORDER BY 1, 2`)).rows);
  if ((await answer('sift.transparent = on')) !== (await answer(...NORMAL_PLAN))) throw new Error('a wrong answer');
}

async function figuresAt(cluster: ClusterAddress, rows: number): Promise<Figures> {
  const database = await Database.create(cluster);
  await database.query(`CREATE TABLE orders WITH (autovacuum_enabled = off) AS
    SELECT id, hashint4(id) & 65535 AS customer_id, (ARRAY['new', 'paid', 'sent', 'returned'])[id % 4 + 1] AS status,
      timestamp '2023-01-01' + id * (interval '730 days' / ${rows}) AS placed_at,
      ((hashint4(-id) & 65535) * 0.01)::numeric(10, 2) AS total
    FROM (SELECT generate_series(1, ${rows})) AS series (id);
    CREATE INDEX ON orders (id)`);
  await database.query('VACUUM ANALYZE orders');
  await database.query('CHECKPOINT');

  let gigabytes = 0;
  const build = await milliseconds(async () => {
    gigabytes = await peakGigabytes(database, 'add', 'orders');
  });
  await database.serve('--no-refresh');

  // Refresh inside this process, as `sift serve` does, because a command's start-up time would hide the growth.
  const target = { database: { connectionString: database.url }, dataDir: database.dataDir };
  const table = await resolveTable(target, 'orders');
  const refresh = (expected: keyof RefreshResult): Promise<number> =>
    milliseconds(async () => {
      const result = await refreshMirror(target, table, { compact: expected === 'built' });
      if (result[expected] !== 1) throw new Error(`the refresh was to be ${expected}: ${JSON.stringify(result)}`);
    });
  const afterChanging = async (count: number, offset: number): Promise<number> => {
    await database.query(`UPDATE orders SET total = total + 1
      WHERE id = ANY (ARRAY(SELECT generate_series(${offset}, ${rows}, ${Math.ceil(rows / count)})))`);
    return refresh('folded');
  };

  const query = await rollupQuery(database, () => refreshMirror(target, table));
  const small = await repeated(REFRESHES, (round) => afterChanging(CHANGED_ROWS, round + 2));
  const percent = await afterChanging(rows / 100, REFRESHES + 2);
  await checkAnswer(database);
  const rebuild = await refresh('built');
  await database.close();
  return { build, gigabytes, query, 'small refresh': small, '1% refresh': percent, rebuild };
}

async function run({ cluster, rows }: BenchmarkContext): Promise<void> {
  const [few, many] = [await figuresAt(cluster, rows), await figuresAt(cluster, rows * GROWTH)];
  const shown = (figures: Figures): object =>
    Object.fromEntries(Object.entries(figures).map(([name, figure]) => [name, rounded(figure)]));
  console.table({ [`${rows} rows`]: shown(few), [`${rows * GROWTH} rows`]: shown(many) });
  reportRatio('growth of a rollup query', many.query / few.query, 2);
  reportRatio(`growth of a refresh of ${CHANGED_ROWS} rows`, many['small refresh'] / few['small refresh'], 2);
  reportRatio('growth of a build', many.build / few.build, 12);
  reportRatio("growth of a build's peak memory", many.gigabytes / few.gigabytes, 2);
  reportRatio('a refresh after a 1% change against a rebuild, smaller table', few['1% refresh'] / few.rebuild, 0.2);
  reportRatio('the same for the larger table', many['1% refresh'] / many.rebuild, 0.2);
}

export const scale: Benchmark = {
  name: 'scale',
  summary: 'a rollup query, refreshes and a build, at --rows and at ten times as many',
  defaultRows: 1_000_000,
  run,
};
