// Shares the jobs among processes with BullMQ. Redis holds nothing that must last: a job scheduler gives one process
// at a time the turn to look for due jobs, and what is due is read from PostgreSQL and the data directory. While the
// turns stop coming, each process falls back on its own timer.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Processor, Queue, type Job as Queued, Worker } from 'bullmq';
import type { Progress } from '../sync/refresh/refresh.js';
import { firstBackoffMs } from './due.js';
import { type Context, type Job, job, keyOf } from './job.js';
import { Link, promptly } from './redis.js';
import { PLACES, type Runner } from './runner.js';
import type { Dispatcher } from './schedule.js';
import { copyRange, QueuedBuildWorkers } from './shared-build.js';

const TURN = 'turn';
const ATTEMPTS = 3;
const KEPT_FAILURES = 100;
const KEPT_EVENTS = 1000;
/** In polls: how long the turns may stand still, and how long a dead worker keeps its jobs. */
const STANDSTILL_POLLS = 20;
const SHORTEST_LOCK_MS = 5000;

class Queues {
  readonly #workers: Worker[] = [];
  readonly #queues: Queue[] = [];
  readonly #turns: Queue;
  readonly #jobs: Queue;
  readonly #crew: QueuedBuildWorkers;
  readonly #checking: Promise<void>;
  readonly #closing: AbortController = new AbortController();
  #hasTurn = false;
  /** Undefined at first, when Redis is given a moment to answer. */
  #isWorking: boolean | undefined;

  constructor(
    private readonly context: Context,
    private readonly link: Link,
    private readonly runner: Runner,
    readonly database: string,
  ) {
    this.#turns = this.#open('turns', 1, async () => {
      this.#hasTurn = true;
    });
    this.#jobs = this.#open('jobs', PLACES, (queued) => this.#run(queued));
    const ranges = this.#open('ranges', 1, ({ data }) => copyRange(context, data));
    this.#crew = new QueuedBuildWorkers(ranges, link, context.schedule);
    this.#checking = this.#checkTurns();
  }

  takeTurn(): boolean {
    const hasTurn = this.#hasTurn || this.#isWorking === false;
    this.#hasTurn = false;
    return hasTurn;
  }

  submit(due: Job): void {
    const runHere = (): void => void this.runner.run(due);
    if (this.#isWorking === false) return void runHere();
    const backoff = { type: 'exponential', delay: firstBackoffMs(this.context.schedule) };
    const options = { deduplication: { id: keyOf(due) }, attempts: ATTEMPTS, backoff };
    promptly(this.#jobs.add(due.kind, due, options)).catch((error) => {
      this.link.complain(error);
      runHere();
    });
  }

  /** The jobs under way have been told to stop, so a worker that waits for them frees their keys at once. */
  async close(): Promise<void> {
    this.#closing.abort();
    const closing = this.#workers.map((worker) => worker.close(!this.link.isUp));
    await Promise.allSettled([...closing, this.#checking].map(promptly));
    await Promise.allSettled(this.#queues.map((queue) => promptly(queue.close())));
  }

  #open(name: string, concurrency: number, process: Processor): Queue {
    const common = { connection: this.link.redis, prefix: `sift:${this.database}` };
    const lockDuration = Math.max(STANDSTILL_POLLS * this.context.schedule.pollMs, SHORTEST_LOCK_MS);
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
      runRetryDelay: this.context.schedule.pollMs,
    });
    this.#queues.push(queue.on('error', this.link.complain));
    this.#workers.push(worker.on('error', this.link.complain));
    return queue;
  }

  async #run(queued: Queued): Promise<void> {
    const onProgress = ({ done, total }: Progress): void => {
      const percent = Math.floor((100 * done) / Math.max(total, 1));
      if (percent !== queued.progress && this.link.isUp) queued.updateProgress(percent).catch(() => {});
    };
    const buildWorkers = await this.#crew.muster();
    // The cause can quote a row, so it stays out of Redis.
    if (!(await this.runner.run(job.parse(queued.data), { onProgress, buildWorkers }))) {
      throw new Error("the worker's log has the cause");
    }
  }

  /** Puts the job scheduler back whenever Redis has lost it, and notices when it stands still. */
  async #checkTurns(): Promise<void> {
    const { schedule, report } = this.context;
    const { signal } = this.#closing;
    const retryForMs = STANDSTILL_POLLS * schedule.pollMs;
    let last: { readonly next?: number; readonly at: number } = { at: performance.now() };
    const isMoving = async (): Promise<boolean> => {
      if (this.#isWorking !== undefined && !this.link.isUp) return false;
      const { next } = (await promptly(this.#turns.getJobScheduler(TURN))) ?? {};
      if (next !== undefined && next !== last.next) last = { next, at: performance.now() };
      const isStill = performance.now() - last.at > retryForMs;
      if (next === undefined || isStill) {
        const template = { opts: { removeOnComplete: true, removeOnFail: true } };
        await promptly(this.#turns.upsertJobScheduler(TURN, { every: schedule.pollMs }, template));
      }
      return !isStill;
    };
    while (!signal.aborted) {
      const isWorking = await isMoving().catch((error) => {
        this.link.complain(error);
        return false;
      });
      if (isWorking !== this.#isWorking) {
        report({ kind: 'scheduling', by: isWorking ? 'redis' : 'timer' });
        if (isWorking) this.link.recovered();
      }
      this.#isWorking = isWorking;
      await sleep(2 * schedule.pollMs, undefined, { signal }).catch(() => {});
    }
  }
}

/** The queues are named after the database, and so are opened only once it has answered, as a primary. */
export class QueueDispatcher implements Dispatcher {
  readonly #link: Link;
  #queues: Queues | undefined;

  constructor(
    private readonly context: Context,
    url: string,
    private readonly runner: Runner,
  ) {
    this.#link = new Link(url, context.report);
  }

  takeTurn(database: string): boolean {
    // A failover gives the database a new identity, which workers that start later would use.
    if (this.#queues && this.#queues.database !== database) {
      void this.#queues.close();
      this.#queues = undefined;
    }
    if (!this.#queues && this.#link.isUp) this.#queues = new Queues(this.context, this.#link, this.runner, database);
    return this.#queues?.takeTurn() ?? true;
  }

  submit(due: Job): void {
    if (this.#queues) this.#queues.submit(due);
    else void this.runner.run(due);
  }

  async close(): Promise<void> {
    await this.#queues?.close();
    this.#link.redis.disconnect();
  }
}
