// Measures what sift costs when there is much of something: idle mirrors, small partitions, or refreshes while one
// snapshot stays open.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type pg from 'pg';
import { FILE_EXTENSION } from '../../mirror/layout.js';
import { Database } from '../sandbox/database.js';
import { cpuMilliseconds, parentOf } from '../sandbox/processes.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, milliseconds, reportRatio, rounded } from './measure.js';

const LEAF_ROWS = 2000;
const DAYS_READ = 30;
const WARM_UP_ROUNDS = 30;
const ROUNDS = 101;
/** Long enough for the jobs to have visited each new mirror once. */
const SETTLE_MS = 35_000;
/** Two rounds of the default schedule, each of which may start a poll late. */
const IDLE_MS = 65_000;
const COMMIT_EVERY_MS = 500;
const REFRESHES = 20;

const COLUMNS = 'id bigint, day date, customer int, amount numeric(10,2), status text';

/** The rows numbered from `first` to `last`, with LEAF_ROWS of them to a day. */
function rowsSql(first: number, last: number): string {
  return `SELECT n, date '2020-01-01' + n / ${LEAF_ROWS}, abs(hashint4(n) % 50000), abs(hashint4(-n) % 100000) / 100.0,
    (ARRAY['new', 'paid', 'sent'])[1 + n % 3] FROM generate_series(${first}, ${last}) AS n`;
}

async function numberOf(database: Database, sql: string): Promise<number> {
  return Number(Object.values((await database.query(sql))[0] ?? {})[0]);
}

function megabytesOfFiles({ dataDir }: Database): number {
  const names = readdirSync(dataDir, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => name.endsWith(FILE_EXTENSION));
  return files.reduce((sum, name) => sum + statSync(join(dataDir, name)).size, 0) / 1e6;
}

async function idleMirrors(database: Database, rows: number): Promise<void> {
  const count = Math.ceil(rows / LEAF_ROWS / 2);
  for (let n = 0; n < count; n++) {
    await database.query(`CREATE TABLE t${n} (${COLUMNS}); INSERT INTO t${n} ${rowsSql(1, 100)}`);
  }
  await database.sift('add', '--all');
  await database.query('CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
  // A log that has never been written has no pages, and would be unfairly quick to read.
  for (let n = 0; n < count; n++) await database.query(`BEGIN; DELETE FROM t${n} WHERE id = 1; ROLLBACK`);
  await database.query('VACUUM ANALYZE');
  const server = await database.serve();
  const postmaster = parentOf(await numberOf(database, 'SELECT pg_backend_pid()'));
  await sleep(SETTLE_MS);

  const usage = async (): Promise<{ sift: number; postgres: number; sessions: number; at: number }> => ({
    sessions: await numberOf(database, 'SELECT sessions FROM pg_stat_database WHERE datname = current_database()'),
    sift: cpuMilliseconds(server.pid),
    postgres: cpuMilliseconds(postmaster),
    at: performance.now(),
  });
  const before = await usage();
  while (performance.now() - before.at < IDLE_MS) {
    // The mirrors are idle, but the database is not: other transactions keep committing.
    await database.query('SELECT pg_current_xact_id()');
    await sleep(COMMIT_EVERY_MS);
  }
  const after = await usage();
  const percent = (of: 'sift' | 'postgres'): number => (100 * (after[of] - before[of])) / (after.at - before.at);
  const shares = `sift ${rounded(percent('sift'))}, PostgreSQL ${rounded(percent('postgres'))}`;
  reportRatio(`${count} idle mirrors, in percent of a core (${shares})`, percent('sift') + percent('postgres'), 2);
  console.log(
    `connections a minute: ${Math.round((60_000 * (after.sessions - before.sessions)) / (after.at - before.at))}`,
  );
}

async function smallPartitions(database: Database, rows: number): Promise<void> {
  const count = Math.max(Math.ceil(rows / LEAF_ROWS), DAYS_READ);
  await database.query(`CREATE TABLE events (${COLUMNS}) PARTITION BY RANGE (day)`);
  for (let n = 0; n < count; n++) {
    await database.query(`CREATE TABLE events_${n} PARTITION OF events
        FOR VALUES FROM (date '2020-01-01' + ${n}) TO (date '2020-01-01' + ${n + 1});
      INSERT INTO events_${n} ${rowsSql(n * LEAF_ROWS, (n + 1) * LEAF_ROWS - 1)}`);
  }
  await database.query('VACUUM ANALYZE');
  await database.accelerate();
  const heap = await numberOf(database, "SELECT sum(pg_relation_size(relid)) / 1e6 FROM pg_partition_tree('events')");
  const files = megabytesOfFiles(database);
  reportRatio(
    `${count} partitions, ${rounded(files)} MB of files against ${rounded(heap)} MB of heap`,
    files / heap,
    1,
  );

  const normal = await database.session('sift.enabled = off');
  const query = (round: number): string => {
    const first = `date '2020-01-01' + ${(round * 37) % (count - DAYS_READ + 1)}`;
    return `SELECT status, count(*), sum(amount) FROM events
      WHERE day >= ${first} AND day < ${first} + ${DAYS_READ} AND customer > ${round} GROUP BY 1 ORDER BY 1`;
  };
  const timer = (client: pg.Client): (() => Promise<number>) => {
    let round = 0;
    return () => milliseconds(() => client.query(query(round++)));
  };
  const engines = {
    'at default settings': await database.session('sift.transparent = on'),
    'forced into DuckDB': await database.session('sift.transparent = on', 'sift.min_cost = 0'),
  };
  for (const [label, client] of Object.entries(engines)) {
    const contenders = { sift: timer(client), plain: timer(normal) };
    await interleave(WARM_UP_ROUNDS, contenders);
    const { sift, plain } = await interleave(ROUNDS, contenders);
    if (!isDeepStrictEqual((await client.query(query(0))).rows, (await normal.query(query(0))).rows)) {
      throw new Error(`the answers differ ${label}`);
    }
    reportRatio(`${DAYS_READ} of them ${label}, ${rounded(sift)} ms against ${rounded(plain)} ms`, sift / plain, 1);
  }
}

async function openSnapshot(database: Database, rows: number): Promise<void> {
  await database.query(`CREATE TABLE orders (${COLUMNS}); INSERT INTO orders ${rowsSql(1, Math.ceil(rows / 4))}`);
  await database.sift('add', 'orders');
  const first = megabytesOfFiles(database);
  const reader = await database.connect();
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  for (let round = 0; round < REFRESHES; round++) {
    await database.query(`UPDATE orders SET amount = amount + 1 WHERE id % 200 = ${round}`);
    await database.sift('refresh');
  }
  const held = megabytesOfFiles(database);
  await reader.query('COMMIT');
  await database.sift('refresh');
  console.log(
    `${REFRESHES} refreshes under one open snapshot: ${rounded(first)} MB of files before, ${rounded(held)} MB after, ` +
      `and ${rounded(megabytesOfFiles(database))} MB once it has ended`,
  );
}

const CASES = { idle: idleMirrors, partitions: smallPartitions, snapshot: openSnapshot } as const;

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  for (const [id, measure] of Object.entries(CASES)) {
    if (!only.test(id)) continue;
    const database = await Database.create(cluster);
    await measure(database, rows);
    await database.close();
  }
}

export const many: Benchmark = {
  name: 'many',
  summary: '500 idle mirrors, 1,000 small partitions, and the files that one open snapshot keeps',
  defaultRows: 2_000_000,
  run,
};
