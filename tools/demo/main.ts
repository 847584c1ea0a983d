// `npm run demo`: runs a shop's queries with and without sift in a throw-away cluster, and compares times and answers.
import { parseArgs } from 'node:util';
import type pg from 'pg';
import { ask, NORMAL_PLAN } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import { explain } from '../../equiv/execution.js';
import { type ClusterAddress, withCluster } from '../sandbox/cluster.js';
import { Database } from '../sandbox/database.js';
import { ORDERS, QUERIES, SETUP, WRITES } from './shop.js';

const { stay } = parseArgs({ options: { stay: { type: 'boolean' } } }).values;

function printRow(name: string, figures: readonly string[], verdict: string): void {
  console.log(`  ${name.padEnd(18)}${figures.map((figure) => figure.padStart(13)).join('')}   ${verdict}`);
}

/** Each query is timed once. A different answer makes the demo fail. */
async function compare(normal: pg.Client, sift: pg.Client): Promise<void> {
  printRow('', ['normal plan', 'sift', 'speed-up'], 'answer');
  for (const [name, sql] of Object.entries(QUERIES)) {
    const question = { sql, ordered: true };
    const [actual, expected] = [await ask(sift, question), await ask(normal, question)];
    if (expected.kind === 'error') throw new Error(expected.message);
    if (actual.kind === 'error') throw new Error(actual.message);
    const wrong = difference(expected, actual, question);
    if (wrong !== undefined) throw new Error(`${name}: ${wrong}`);

    const { pushed, why } = await explain(sift, question);
    const figures = [
      `${expected.ms.toFixed(0)} ms`,
      `${actual.ms.toFixed(0)} ms`,
      `${(expected.ms / actual.ms).toFixed(1)}x`,
    ];
    printRow(name, figures, pushed ? 'identical, from DuckDB' : `identical, from PostgreSQL: ${why}`);
  }
}

async function runAll(client: pg.Client): Promise<void> {
  for (const sql of Object.values(QUERIES)) await client.query(sql);
}

async function demonstrate(cluster: ClusterAddress): Promise<void> {
  const database = await Database.create(cluster);
  console.log(`Loading ${ORDERS.toLocaleString('en')} orders.`);
  await database.query(SETUP);
  await database.query('VACUUM ANALYZE');

  console.log('\n$ sift add --all');
  process.stdout.write(await database.sift('add', '--all'));
  console.log('$ sift serve --no-refresh');
  await database.serve('--no-refresh');
  const normal = await database.connect(...NORMAL_PLAN);
  const sift = await database.connect('sift.transparent = on', 'sift.result_cache = off');
  // In its first runs sift times both engines, and learns which sidecars a query could use.
  for (const client of [normal, sift, sift, sift]) await runAll(client);
  console.log('$ sift refresh');
  process.stdout.write(await database.sift('refresh'));
  await runAll(sift);

  console.log('\nThe same SQL, with warm buffers and no result cache, without sift and with sift.transparent = on:\n');
  await compare(normal, sift);

  console.log('\nAgain, straight after these writes and with no refresh of the mirror:\n');
  for (const sql of WRITES) {
    console.log(`  ${sql};`);
    await database.query(sql);
  }
  console.log();
  await compare(normal, sift);
  if (stay) {
    console.log(
      `\nThe page: ${await database.page()}\nYour own queries: PGOPTIONS='-c sift.transparent=on' psql ${database.url}`,
    );
    console.log('Ctrl-C stops and removes all of it.');
    await new Promise(() => {});
  }
  await database.close();
}

console.log('Building the extension and starting a throw-away PostgreSQL.');
await withCluster(
  { settings: { shared_buffers: '256MB', work_mem: '64MB', jit: 'off' }, assertions: false },
  demonstrate,
);
console.log('\nAll of it has been stopped and removed. README.md shows how to use sift on your own database.');
