// What capture costs writers. Commits do not wait for the disk here, which would hide part of that cost.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';
import { interleave, milliseconds, reportRatio } from './measure.js';
import { createTwins, microsecondsEach } from './pgbench.js';

const POINT = { rounds: 21, updates: 3000, target: 1.2 };
const BULK = { rounds: 5, target: 1.25 };

interface Workload {
  readonly id: string;
  readonly rounds: number;
  readonly target: number;
  readonly unit: string;
  time(table: string): Promise<number>;
}

function pointUpdate(database: Database, rows: number, protocol: string): Workload {
  const time = (table: string): Promise<number> => {
    const sql = `UPDATE ${table} SET total = total + 1 WHERE id = :id`;
    const setting = table === 'twin' ? 'session_preload_libraries=' : 'sift.enabled=on';
    return microsecondsEach(database, { sql, rows, times: POINT.updates, protocol, setting });
  };
  return { id: `${protocol} point update`, ...POINT, unit: 'µs', time };
}

function bulkUpdate(database: Database): Workload {
  const time = async (table: string): Promise<number> => {
    await database.query(`VACUUM ${table}`);
    await database.query('CHECKPOINT');
    return milliseconds(() => database.query(`UPDATE ${table} SET total = total + 1`));
  };
  return { id: 'bulk update', ...BULK, unit: 'ms', time };
}

function copy(database: Database, rows: number): Workload {
  const time = async (table: string): Promise<number> => {
    const lines = Array.from({ length: rows }, (_, id) => `${rows + id + 1}\tstatus ${id % 7}\t${id}.25\n`);
    const data = Buffer.from(lines.join(''));
    const client = await database.session();
    await client.query(`DELETE FROM ${table} WHERE id > ${rows}`);
    await client.query(`VACUUM ${table}`);
    await client.query('CHECKPOINT');
    return milliseconds(() => pipeline(Readable.from([data]), client.query(copyFrom(`COPY ${table} FROM STDIN`))));
  };
  return { id: 'COPY', ...BULK, unit: 'ms', time };
}

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await createTwins(database, rows);
  await database.query('ALTER TABLE mirrored SET (autovacuum_enabled = off)');
  await database.query('ALTER TABLE twin SET (autovacuum_enabled = off)');
  const workloads = [
    pointUpdate(database, rows, 'simple'),
    pointUpdate(database, rows, 'prepared'),
    copy(database, rows),
    bulkUpdate(database),
  ];
  for (const { id, rounds, target, unit, time } of workloads.filter((each) => only.test(each.id))) {
    const { mirrored, twin } = await interleave(rounds, { mirrored: () => time('mirrored'), twin: () => time('twin') });
    reportRatio(`${id}, ${mirrored.toFixed(1)} ${unit} against ${twin.toFixed(1)} ${unit}`, mirrored / twin, target);
    await database.sift('refresh');
  }
  await database.close();
}

export const writes: Benchmark = {
  name: 'writes',
  summary: 'a point update, a COPY and a bulk update, against an unmirrored twin',
  defaultRows: 1_000_000,
  run,
};
