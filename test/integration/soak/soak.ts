// Writers, migrations and kills at once, while readers compare both plans under one snapshot, all through PgBouncer.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import pg from 'pg';
import { ask, FORCED } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import { explain } from '../../../equiv/execution.js';
import type { Serving } from '../../../tools/sandbox/command.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { isAlive } from '../../../tools/sandbox/processes.js';
import { startBouncer } from './bouncer.js';
import { MB, measure, trend, type Usage } from './usage.js';
import { MIGRATIONS, QUERIES, SCHEMA, transactionsOf, WRITERS } from './workload.js';

const READERS = 32;
const POOL_SIZE = 12;
const MIGRATE_EVERY_MS = 6000;
const KILL_EVERY_MS = 25_000;
/** The server is spared after this share of the time, since a restart would hide a leak. Its refresher is not. */
const SERVER_KILLS_UNTIL = 0.35;
/** Caches and deleted files are kept for a minute, so a shorter run is still filling them. */
const WARM_AFTER_SECONDS = 240;

export interface SoakOptions {
  readonly seconds: number;
  readonly seed: number;
  /** The least share of reads that DuckDB must answer while the server is up. */
  readonly minPushed: number;
}

class Soak {
  readonly counts = {
    reads: 0,
    duringRestarts: 0,
    pushed: 0,
    writes: 0,
    migrations: 0,
    serverKills: 0,
    refresherKills: 0,
  };
  readonly reasons = new Map<string, number>();
  readonly failures: string[] = [];
  readonly samples: Usage[] = [];
  /** Moved on by each restart of the server, whose time does not count. */
  #start = performance.now();
  #restarting = false;
  readonly #stop = new AbortController();
  #actors = 0;

  constructor(
    private readonly db: Database,
    private readonly pooledUrl: string,
    private server: Serving,
    private readonly options: SoakOptions,
  ) {}

  async run() {
    setMaxListeners(0, this.#stop.signal);
    const deadline = setInterval(() => !this.#restarting && this.#progress() >= 1 && this.#stop.abort(), 100);
    const writers = Array.from({ length: WRITERS }, (_, writer) =>
      this.#client('a write', transactionsOf(writer), 50, async (client, sql) => {
        await client.query(sql);
        this.counts.writes++;
      }),
    );
    const readers = Array.from({ length: READERS }, () =>
      this.#client('a read', QUERIES, 200, (client, sql) => this.#read(client, sql)),
    );
    const migrator = this.#client('a migration', fc.constant(''), MIGRATE_EVERY_MS, (client) =>
      client.query(MIGRATIONS[this.counts.migrations++ % MIGRATIONS.length] as string),
    );
    const killEvery = Math.min(KILL_EVERY_MS, (this.options.seconds * 1000) / 4);
    const killer = this.#repeat('a restart', killEvery, () => this.#kill());
    const meter = this.#repeat('a measurement', 500, async () => {
      if (isAlive(this.server.pid)) this.samples.push(await measure(this.db, this.server.pid));
    });
    await Promise.all([...writers, ...readers, migrator, killer, meter]);
    clearInterval(deadline);
    this.#checkServer();
    await this.server.stop();
  }

  #progress() {
    return (performance.now() - this.#start) / (this.options.seconds * 1000);
  }

  /** The first failure ends the soak. */
  async #repeat(what: string, pauseMs: number, act: () => Promise<unknown>) {
    try {
      while (await sleep(pauseMs, true, { signal: this.#stop.signal }).catch(() => false)) await act();
    } catch (error) {
      this.failures.push(`${what} failed: ${error instanceof Error ? error.message : error}`);
      this.#stop.abort();
    }
  }

  async #client(
    what: string,
    choices: fc.Arbitrary<string>,
    pauseMs: number,
    act: (client: pg.Client, sql: string) => Promise<unknown>,
  ) {
    const script = fc.sample(choices, { seed: this.options.seed * 100 + this.#actors++, numRuns: 2000 });
    const client = new pg.Client(this.pooledUrl).on('error', () => {});
    await client.connect();
    let step = 0;
    await this.#repeat(what, pauseMs, () => act(client, script[step++ % script.length] as string));
    await client.end();
  }

  async #read(client: pg.Client, sql: string) {
    const beganInRestart = this.#restarting;
    await client.query(
      ['BEGIN ISOLATION LEVEL REPEATABLE READ', ...FORCED.map((each) => `SET LOCAL ${each}`)].join(';'),
    );
    const actual = await ask(client, { sql });
    if (actual.kind === 'error') throw new Error(`${sql}: ${actual.message}`);
    const { pushed, why } = await explain(client, { sql });
    await client.query('SET LOCAL sift.enabled = off');
    const wrong = difference(await ask(client, { sql }), actual, { sql });
    await client.query('COMMIT');
    if (wrong) throw new Error(`a wrong answer to ${sql}: ${wrong}`);
    this.counts.reads++;
    if (beganInRestart || this.#restarting) this.counts.duringRestarts++;
    else if (pushed) this.counts.pushed++;
    else this.reasons.set(why, (this.reasons.get(why) ?? 0) + 1);
  }

  #checkServer() {
    if (!isAlive(this.server.pid))
      this.failures.push(`the server died by itself:\n${this.server.output().slice(-2000)}`);
    const errors = this.server
      .output()
      .split('\n')
      .filter((line) => line.includes('"level":"error"'));
    if (errors.length > 0) this.failures.push(`the server logged ${errors.length} errors, such as ${errors[0]}`);
  }

  async #kill() {
    const { counts } = this;
    const early = this.#progress() < SERVER_KILLS_UNTIL;
    if (early && counts.serverKills <= counts.refresherKills) {
      this.#checkServer();
      const killedAt = performance.now();
      this.#restarting = true;
      await this.server.stop('SIGKILL');
      counts.serverKills++;
      this.server = await this.db.serve();
      this.#start += performance.now() - killedAt;
      this.#restarting = false;
      return;
    }
    for (const pid of this.server.jobPids()) {
      process.kill(pid, 'SIGKILL');
      counts.refresherKills++;
    }
  }
}

function judge({ counts, reasons, failures, samples }: Soak, { seconds, minPushed }: SoakOptions) {
  const share = counts.pushed / (counts.reads - counts.duringRestarts);
  const figures = [
    `${counts.reads} reads compared: ${counts.duringRestarts} while the server was down, ${(share * 100).toFixed(1)}% of the others in DuckDB`,
    `${counts.writes} writing transactions, ${counts.migrations} migrations`,
    `${counts.serverKills} kills of the server, ${counts.refresherKills} of the refresher`,
  ];
  if (!(share >= minPushed)) failures.push(`fewer than ${minPushed * 100}% of the reads ran in DuckDB`);
  const slack = seconds < WARM_AFTER_SECONDS ? { memory: 192 * MB, disk: 32 * MB } : { memory: 16 * MB, disk: 8 * MB };
  for (const name of ['memory', 'disk'] as const) {
    const { before, after, peak, level } = trend(
      samples.map((sample) => sample[name]),
      slack[name],
    );
    const [third, last, most] = [before, after, peak].map((bytes) => `${(bytes / MB).toFixed(0)} MB`);
    figures.push(`${name}: ${third} in the third quarter, ${last} in the last, ${most} at most`);
    if (!level) failures.push(`${name} did not level off`);
  }
  for (const [why, count] of [...reasons].sort((a, b) => b[1] - a[1])) figures.push(`${count} fell back: ${why}`);
  return { counts, figures, failures: [...new Set(failures)] };
}

export async function soak(db: Database, options: SoakOptions) {
  await db.query(SCHEMA);
  await db.sift('add', '--all', '--refresh-schedule', '2s');
  await db.query('CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
  const server = await db.serve();
  const bouncer = await startBouncer(db, POOL_SIZE);
  const run = new Soak(db, bouncer.url, server, options);
  await run.run().finally(bouncer.stop);
  return judge(run, options);
}
