// What transparent mode costs a query that it leaves alone. pgbench is the client, because Node's own time per
// query would hide a difference.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, reportRatio } from './measure.js';

const ROUNDS = 15;
const READS = 5000;
const TARGET = 1.1;

async function microsecondsPerRead(
  database: Database,
  table: string,
  rows: number,
  protocol: string,
  setting: string,
): Promise<number> {
  const { bin, folder } = database.cluster;
  const script = join(folder, 'point-read.sql');
  writeFileSync(script, `\\set id random(1, ${rows})\nSELECT * FROM ${table} WHERE id = :id;\n`);
  const args = ['--no-vacuum', `--file=${script}`, `--transactions=${READS}`, `--protocol=${protocol}`, database.url];
  const { stdout } = await promisify(execFile)(join(bin, 'pgbench'), args, { env: { PGOPTIONS: `-c ${setting}` } });
  return 1e6 / Number(/^tps = ([\d.]+)/m.exec(stdout)?.[1]);
}

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  for (const table of ['mirrored', 'twin']) {
    await database.query(`
      CREATE TABLE ${table} (id integer PRIMARY KEY, status text, total numeric(12,2));
      INSERT INTO ${table} SELECT id, 'status ' || id % 7, id * 0.01 FROM generate_series(1, ${rows}) AS id`);
  }
  await database.query('VACUUM ANALYZE');
  await database.sift('add', 'mirrored');
  await database.serve('--no-refresh');

  for (const protocol of ['simple', 'prepared'].filter((name) => only.test(name))) {
    const { mirrored, twin } = await interleave(ROUNDS, {
      mirrored: () => microsecondsPerRead(database, 'mirrored', rows, protocol, 'sift.transparent=on'),
      twin: () => microsecondsPerRead(database, 'twin', rows, protocol, 'session_preload_libraries='),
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
