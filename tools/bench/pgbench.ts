// Times short statements with pgbench, because Node's own time per query would hide a small difference.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Database } from '../sandbox/database.js';

export interface PointStatement {
  /** Takes `:id`, a random number from 1 to `rows`. */
  readonly sql: string;
  readonly rows: number;
  readonly times: number;
  readonly protocol: string;
  /** Such as `sift.transparent=on`. */
  readonly setting: string;
}

/** Runs the statement `times` times on one connection, and returns its mean time. */
export async function microsecondsEach(database: Database, statement: PointStatement): Promise<number> {
  const { sql, rows, times, protocol, setting } = statement;
  const { bin, folder } = database.cluster;
  const script = join(folder, 'pgbench.sql');
  writeFileSync(script, `\\set id random(1, ${rows})\n${sql};\n`);
  const args = ['--no-vacuum', `--file=${script}`, `--transactions=${times}`, `--protocol=${protocol}`, database.url];
  const { stdout } = await promisify(execFile)(join(bin, 'pgbench'), args, { env: { PGOPTIONS: `-c ${setting}` } });
  return 1e6 / Number(/^tps = ([\d.]+)/m.exec(stdout)?.[1]);
}

/** Creates two equal tables, `mirrored` and `twin`, and mirrors only the first. */
export async function createTwins(database: Database, rows: number): Promise<void> {
  for (const table of ['mirrored', 'twin']) {
    await database.query(`
      CREATE TABLE ${table} (id integer PRIMARY KEY, status text, total numeric(12,2));
      INSERT INTO ${table} SELECT id, 'status ' || id % 7, id * 0.01 FROM generate_series(1, ${rows}) AS id`);
  }
  await database.query('VACUUM ANALYZE');
  await database.sift('add', 'mirrored');
}
