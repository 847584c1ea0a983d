// Times the first build of mirrors, against the time that PostgreSQL takes merely to print the same tables. Then
// times a refresh after a small change, against that first build.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { runSift } from '../sandbox/command.js';
import { loadCorpus } from '../sandbox/corpus.js';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, milliseconds, reportRatio } from './measure.js';

const ROUNDS = 3;
const TARGET = 1.5;
const TARGET_GIGABYTES = 2;
const TARGET_REFRESH = 0.2;

/** Makes a Node process print the most memory that it held, in kilobytes. */
const REPORT_PEAK = `--import=data:text/javascript,${encodeURIComponent(
  'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))',
)}`;

/** Runs a `sift` command, and returns the most memory that it held. */
export async function peakGigabytes(database: Database, ...args: readonly string[]): Promise<number> {
  const { code, stderr } = await runSift(args, { ...database.env, NODE_OPTIONS: REPORT_PEAK });
  if (code !== 0) throw new Error(stderr);
  return Number(/^peak (\d+)/m.exec(stderr)?.[1]) / 1e6;
}

/** Rewrites a scattered hundredth of each table's rows, with the values that they had. */
async function rewriteOnePercent(database: Database, tables: readonly string[]): Promise<void> {
  for (const table of tables) {
    const [column] = await database.query<{ name: string }>(
      'SELECT quote_ident(attname) AS name FROM pg_attribute WHERE attrelid = $1::regclass AND attnum = 1',
      [table],
    );
    await database.query(`UPDATE ${table} SET ${column?.name} = ${column?.name} WHERE random() < 0.01`);
  }
}

async function run({ cluster, rows }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await loadCorpus(database, 'tpch', rows);
  await database.query('CHECKPOINT');
  const found = await database.query<{ name: string }>(
    "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'",
  );
  const tables = found.map(({ name }) => name);
  const copies = tables.map((table) => `--command=COPY ${table} TO STDOUT`);

  let peak = 0;
  const addAll = async (): Promise<void> => {
    peak = Math.max(peak, await peakGigabytes(database, 'add', '--all'));
  };
  const { add, copy } = await interleave(ROUNDS, {
    add: () => milliseconds(addAll).finally(() => database.sift('drop', ...tables)),
    copy: () =>
      milliseconds(() =>
        promisify(execFile)(join(cluster.bin, 'psql'), ['--no-psqlrc', '--output=/dev/null', ...copies, database.url]),
      ),
  });
  reportRatio(`sift add --all, ${add.toFixed(0)} ms against ${copy.toFixed(0)} ms for COPY`, add / copy, TARGET);
  reportRatio('peak resident memory, in GB', peak, TARGET_GIGABYTES);

  await database.sift('add', '--all');
  const { refresh } = await interleave(ROUNDS, {
    refresh: () => rewriteOnePercent(database, tables).then(() => milliseconds(() => database.sift('refresh'))),
  });
  reportRatio(
    `sift refresh after a 1% change, ${refresh.toFixed(0)} ms against the build`,
    refresh / add,
    TARGET_REFRESH,
  );
  await database.close();
}

export const build: Benchmark = {
  name: 'build',
  summary: 'mirroring the TPC-H tables, against COPY TO STDOUT of the same, and refreshing 1% of them',
  defaultRows: 1_500_000,
  run,
};
