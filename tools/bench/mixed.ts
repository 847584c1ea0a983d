// What transparent mode costs an application's indexed queries, while reports keep the machine busy.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Database } from '../sandbox/database.js';
import type { Benchmark, BenchmarkContext } from './benchmark.js';

const CLIENTS = { light: 8, heavy: 16 } as const;
const SECONDS = 10;
const ROUNDS = 3;

/** Under the default random_page_cost, the planner gives these costs from 500 to 20,000. The last is declined. */
const LIGHT = [
  'SELECT count(*), sum(total) FROM orders WHERE customer = :customer',
  'SELECT status, count(*), max(total) FROM orders WHERE customer BETWEEN :customer AND :customer + 4 GROUP BY 1',
  'SELECT id, total FROM orders WHERE customer BETWEEN :customer AND :customer + 9 ORDER BY total DESC, id LIMIT 20',
  'SELECT c, (SELECT max(total) FROM orders WHERE customer = c) FROM generate_series(:customer::int, :customer::int + 11) c',
  'SELECT max(ctid), count(*) FROM orders WHERE customer BETWEEN :customer AND :customer + 4',
];
const HEAVY = [
  'SELECT status, count(DISTINCT customer), avg(total) FROM orders WHERE id % 997 <> :customer GROUP BY 1',
];

interface Load {
  readonly clients: number;
  readonly statements: readonly string[];
  readonly protocol: string;
  readonly settings: readonly string[];
}

/** Returns the time of each query, in milliseconds. */
async function runLoad(database: Database, rows: number, load: Load): Promise<number[]> {
  const folder = mkdtempSync(join(database.cluster.folder, 'mixed-'));
  const scripts = load.statements.map((sql, index) => {
    writeFileSync(join(folder, `${index}.sql`), `\\set customer random(1, ${Math.floor(rows / 200)})\n${sql};\n`);
    return `--file=${index}.sql`;
  });
  const options = [
    `--client=${load.clients}`,
    `--time=${SECONDS}`,
    `--protocol=${load.protocol}`,
    '--no-vacuum',
    '--log',
  ];
  const env = { PGOPTIONS: ['random_page_cost=4', ...load.settings].map((setting) => `-c ${setting}`).join(' ') };
  await promisify(execFile)(join(database.cluster.bin, 'pgbench'), [...options, ...scripts, database.url], {
    cwd: folder,
    env,
  });
  const logs = readdirSync(folder).filter((name) => name.startsWith('pgbench_log'));
  const lines = logs.flatMap((name) => readFileSync(join(folder, name), 'utf8').trim().split('\n'));
  return lines.map((line) => Number(line.split(' ')[2]) / 1000);
}

function summarise(times: readonly number[]): { readonly perSecond: number; readonly p99: number } {
  const sorted = times.toSorted((a, b) => a - b);
  return { perSecond: times.length / SECONDS / ROUNDS, p99: sorted[Math.floor(times.length * 0.99)] ?? Number.NaN };
}

async function run({ cluster, rows, only }: BenchmarkContext): Promise<void> {
  const database = await Database.create(cluster);
  await database.query(`CREATE TABLE orders AS
      SELECT id, (hashint4(id) & 2147483647) % ${Math.floor(rows / 200)} AS customer, 'status ' || id % 7 AS status,
        (id % 9973 * 0.01)::numeric(12, 2) AS total FROM generate_series(1, ${rows}) AS id;
    CREATE INDEX ON orders (customer); GRANT SELECT ON orders TO PUBLIC`);
  await database.query('VACUUM ANALYZE');
  await database.sift('add', 'orders');
  await database.serve('--no-refresh');

  const [off, on] = ['sift.enabled=off', 'sift.transparent=on'];
  const modes = { 'without sift': [off, off], 'only the reports': [off, on], everything: [on, on] } as const;
  for (const protocol of ['simple', 'prepared'].filter((name) => only.test(name))) {
    const times = new Map(Object.keys(modes).map((mode) => [mode, [] as number[]]));
    for (let round = 0; round < ROUNDS; round++) {
      for (const [mode, [light, heavy]] of Object.entries(modes)) {
        // Times are learnt for each role, so with a new one the figures count from the first query.
        const role = `app_${randomBytes(4).toString('hex')}`;
        await database.query(`CREATE ROLE ${role}`);
        const load = (clients: number, statements: readonly string[], setting: string): Promise<number[]> =>
          runLoad(database, rows, { clients, statements, protocol, settings: [`role=${role}`, setting] });
        const [measured] = await Promise.all([load(CLIENTS.light, LIGHT, light), load(CLIENTS.heavy, HEAVY, heavy)]);
        times.set(mode, [...(times.get(mode) ?? []), ...measured]);
      }
    }
    const everything = summarise(times.get('everything') ?? []);
    for (const [mode, each] of times) {
      const { perSecond, p99 } = summarise(each);
      const ratios = `everything ÷ this: ${(everything.perSecond / perSecond).toFixed(2)} and ${(everything.p99 / p99).toFixed(2)}`;
      console.log(
        `${protocol}, ${mode}: ${perSecond.toFixed(0)} light queries a second, p99 ${p99.toFixed(1)} ms; ${ratios}`,
      );
    }
  }
  await database.close();
}

export const mixed: Benchmark = {
  name: 'mixed',
  summary: '8 clients of indexed queries beside 16 of reports, with and without transparent mode',
  defaultRows: 1_000_000,
  run,
};
