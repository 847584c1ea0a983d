// What transparent mode costs a query that it leaves alone.
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, reportRatio } from './measure.js';
import { createTwins, microsecondsEach } from './pgbench.js';

const ROUNDS = 15;
const READS = 5000;
const TARGET = 1.1;

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await createTwins(database, rows);
  await database.serve('--no-refresh');

  for (const protocol of ['simple', 'prepared'].filter((name) => only.test(name))) {
    const read = (table: string, setting: string): Promise<number> =>
      microsecondsEach(database, {
        sql: `SELECT * FROM ${table} WHERE id = :id`,
        rows,
        times: READS,
        protocol,
        setting,
      });
    const { mirrored, twin } = await interleave(ROUNDS, {
      mirrored: () => read('mirrored', 'sift.transparent=on'),
      twin: () => read('twin', 'session_preload_libraries='),
    });
    reportRatio(
      `${protocol} point read, ${mirrored.toFixed(1)} µs against ${twin.toFixed(1)} µs`,
      mirrored / twin,
      TARGET,
    );
  }
  await database.close();
}

export const pointRead: Benchmark = {
  name: 'point-read',
  summary: 'a read by primary key in transparent mode, against an unmirrored twin in a session without sift',
  defaultRows: 1_000_000,
  run,
};
