// Shares the jobs among processes with BullMQ. A repeating BullMQ job, the "turn", reaches one process at a time, and
// that process then looks for due jobs. What is due is read from PostgreSQL and the data directory, so Redis holds
// nothing that must last. While no turns are handed out, as when Redis is down, each process uses its own timer.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Processor, Queue, type Job as Queued, Worker } from 'bullmq';
import type { Progress } from '../sync/refresh/refresh.js';
import { firstBackoffMs } from './due.js';
import { type JobContext, job, keyOf, type ScheduledJob } from './job.js';
import { RedisConnection, withTimeout } from './redis.js';
import { type JobRunner, MAX_JOBS } from './runner.js';
import type { Dispatcher } from './scheduler.js';
import { copyRange, QueuedBuildWorkers } from './shared-build.js';

const TURN = 'turn';
const ATTEMPTS = 3;
const KEPT_FAILURES = 100;
const KEPT_EVENTS = 1000;
/**
 * After this many poll intervals without a turn, Redis counts as not working. A dead worker's jobs go to another after
 * as long.
 */
const STANDSTILL_POLLS = 20;
const SHORTEST_LOCK_MS = 5000;

/** The three BullMQ queues of one database, each with this process as a worker. */
class Queues {
  readonly #workers: Worker[] = [];
  readonly #queues: Queue[] = [];
  readonly #turns: Queue;
  readonly #jobs: Queue;
  readonly #buildWorkers: QueuedBuildWorkers;
  readonly #checking: Promise<void>;
  readonly #closing: AbortController = new AbortController();
  #hasTurn = false;
  /**
   * Whether Redis is handing out turns. It is undefined until the first check, which gives Redis a moment to answer.
   */
  #isWorking: boolean | undefined;

  constructor(
    private readonly context: JobContext,
    private readonly connection: RedisConnection,
    private readonly runner: JobRunner,
    readonly database: string,
  ) {
    this.#turns = this.#open('turns', 1, async () => {
      this.#hasTurn = true;
    });
    this.#jobs = this.#open('jobs', MAX_JOBS, (queued) => this.#run(queued));
    const ranges = this.#open('ranges', 1, ({ data }) => copyRange(context, data));
    this.#buildWorkers = new QueuedBuildWorkers(ranges, connection, context.timing);
    this.#checking = this.#checkTurns();
  }

  takeTurn(): boolean {
    const hasTurn = this.#hasTurn || this.#isWorking === false;
    this.#hasTurn = false;
    return hasTurn;
  }

  submit(due: ScheduledJob): void {
    const runHere = (): void => void this.runner.run(due);
    if (this.#isWorking === false) return void runHere();
    const backoff = { type: 'exponential', delay: firstBackoffMs(this.context.timing) };
    const options = { deduplication: { id: keyOf(due) }, attempts: ATTEMPTS, backoff };
    withTimeout(this.#jobs.add(due.kind, due, options)).catch((error) => {
      this.connection.reportError(error);
      runHere();
    });
  }

  /**
   * The running jobs have been aborted already. Waiting for them is therefore quick, and frees their keys for other
   * workers.
   */
  async close(): Promise<void> {
    this.#closing.abort();
    const closing = this.#workers.map((worker) => worker.close(!this.connection.isUp));
    await Promise.allSettled([...closing, this.#checking].map(withTimeout));
    await Promise.allSettled(this.#queues.map((queue) => withTimeout(queue.close())));
  }

  #open(name: string, concurrency: number, process: Processor): Queue {
    const common = { connection: this.connection.redis, prefix: `sift:${this.database}` };
    const lockDuration = Math.max(STANDSTILL_POLLS * this.context.timing.pollMs, SHORTEST_LOCK_MS);
    const queue = new Queue(name, {
      ...common,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: KEPT_FAILURES },
      streams: { events: { maxLen: KEPT_EVENTS } },
    });
    const worker = new Worker(name, process, {
      ...common,
      concurrency,
      lockDuration,
      stalledInterval: lockDuration / 4,
      runRetryDelay: this.context.timing.pollMs,
    });
    this.#queues.push(queue.on('error', this.connection.reportError));
    this.#workers.push(worker.on('error', this.connection.reportError));
    return queue;
  }

  async #run(queued: Queued): Promise<void> {
    const onProgress = ({ done, total }: Progress): void => {
      const percent = Math.floor((100 * done) / Math.max(total, 1));
      if (percent !== queued.progress && this.connection.isUp) queued.updateProgress(percent).catch(() => {});
    };
    const buildWorkers = await this.#buildWorkers.available();
    // BullMQ stores a job's error in Redis. The real one can quote a row, so it goes only to the log.
    if (!(await this.runner.run(job.parse(queued.data), { onProgress, buildWorkers }))) {
      throw new Error("the worker's log has the cause");
    }
  }

  /**
   * Keeps `#isWorking` current until the queues close, and adds the repeating turn again whenever Redis has lost it.
   */
  async #checkTurns(): Promise<void> {
    const { timing, report } = this.context;
    const { signal } = this.#closing;
    const retryForMs = STANDSTILL_POLLS * timing.pollMs;
    let last: { readonly next?: number; readonly at: number } = { at: performance.now() };
    const isMoving = async (): Promise<boolean> => {
      if (this.#isWorking !== undefined && !this.connection.isUp) return false;
      const { next } = (await withTimeout(this.#turns.getJobScheduler(TURN))) ?? {};
      if (next !== undefined && next !== last.next) last = { next, at: performance.now() };
      const isStill = performance.now() - last.at > retryForMs;
      if (next === undefined || isStill) {
        const template = { opts: { removeOnComplete: true, removeOnFail: true } };
        await withTimeout(this.#turns.upsertJobScheduler(TURN, { every: timing.pollMs }, template));
      }
      return !isStill;
    };
    while (!signal.aborted) {
      const isWorking = await isMoving().catch((error) => {
        this.connection.reportError(error);
        return false;
      });
      if (isWorking !== this.#isWorking) {
        report({ kind: 'scheduling', by: isWorking ? 'redis' : 'timer' });
        if (isWorking) this.connection.forgetErrors();
      }
      this.#isWorking = isWorking;
      await sleep(2 * timing.pollMs, undefined, { signal }).catch(() => {});
    }
  }
}

/**
 * Dispatches through Redis. The queues are named after the database's identity, so they are opened only once the
 * database has answered as a primary. Until then, and while Redis is down, jobs run in this process.
 */
export class QueueDispatcher implements Dispatcher {
  readonly #connection: RedisConnection;
  #queues: Queues | undefined;

  constructor(
    private readonly context: JobContext,
    url: string,
    private readonly runner: JobRunner,
  ) {
    this.#connection = new RedisConnection(url, context.report);
  }

  takeTurn(database: string): boolean {
    // A failover gives the database a new identity. Workers that start later name their queues after it, so follow
    // them.
    if (this.#queues && this.#queues.database !== database) {
      void this.#queues.close();
      this.#queues = undefined;
    }
    if (!this.#queues && this.#connection.isUp)
      this.#queues = new Queues(this.context, this.#connection, this.runner, database);
    return this.#queues?.takeTurn() ?? true;
  }

  submit(due: ScheduledJob): void {
    if (this.#queues) this.#queues.submit(due);
    else void this.runner.run(due);
  }

  async close(): Promise<void> {
    await this.#queues?.close();
    this.#connection.redis.disconnect();
  }
}
