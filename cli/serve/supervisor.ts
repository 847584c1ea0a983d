// Keeps a query process running. DuckDB is native code, and one query can crash it or drive it past its memory.
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Quarantine } from '../../server/crashes/quarantine.js';
import { messageOf } from '../errors.js';
import { launch, type QueryProcess, type QueryProcessExit } from './launch.js';
import type { QueryProcessConfig, ToQueryProcess } from './messages.js';

const STOP_MS = 8000;
/** A process that has lived this long resets the count of deaths in a row. */
const HEALTHY_MS = 10_000;
/**
 * Quarantining the guilty query ends most series of deaths. A longer series has another cause, and restarts then slow
 * down so as not to keep a core busy.
 */
const DEATHS_WITHOUT_PAUSE = 5;
const LONGEST_PAUSE_MS = 30_000;
/** A spare is forked this long after a start, so that it takes no time from the queries that have waited for that. */
const SPARE_AFTER_MS = 2000;

/** The signals that come from a fault in the process itself, and not from somebody who killed it. */
const FAULTS: ReadonlySet<string> = new Set(['SIGSEGV', 'SIGBUS', 'SIGILL', 'SIGFPE', 'SIGABRT', 'SIGTRAP']);

/** How long to wait before the next start, after so many processes in a row have died young. */
export function pauseAfter(deaths: number): number {
  return deaths <= DEATHS_WITHOUT_PAUSE ? 0 : Math.min(500 * 2 ** (deaths - DEATHS_WITHOUT_PAUSE), LONGEST_PAUSE_MS);
}

export class Supervisor {
  readonly #quarantine: Quarantine = new Quarantine();
  readonly #stop: AbortController = new AbortController();
  #current: QueryProcess | undefined;
  /**
   * A process that has loaded its code and waits to replace the current one. Loading is most of a start, and takes
   * seconds on a busy machine.
   */
  #spare: QueryProcess | undefined;
  #spareTimer: NodeJS.Timeout | undefined;
  #watching: Promise<void> | undefined;
  #restarts = 0;

  constructor(
    private readonly config: QueryProcessConfig,
    private readonly log: Logger,
  ) {}

  /**
   * Resolves to the pid of the first process, once that listens. If it cannot start, this rejects. Later ones are tried
   * again for ever.
   */
  async start(): Promise<number | undefined> {
    const first = await this.#launch();
    this.#watching = this.#watch(first);
    return first.child.pid;
  }

  /** Hands a browser over to the query process, or to the one that is starting. */
  async passPageConnection(socket: Socket): Promise<void> {
    if (!(await this.#send({ kind: 'visit' }, socket))) socket.destroy();
  }

  passJobEvent(event: string): void {
    void this.#send({ kind: 'job', event });
  }

  /** Returns once the query process has ended. */
  async stop(): Promise<void> {
    this.#stop.abort();
    clearTimeout(this.#spareTimer);
    this.#spare?.child.kill('SIGKILL');
    const child = this.#current?.child;
    const deadline = setTimeout(() => child?.kill('SIGKILL'), STOP_MS);
    child?.kill('SIGTERM');
    await Promise.all([this.#current?.ended, this.#spare?.ended, this.#watching]);
    clearTimeout(deadline);
  }

  async #send(message: ToQueryProcess, socket?: Socket): Promise<boolean> {
    const current = this.#current;
    try {
      await current?.listening;
    } catch {
      return false;
    }
    return new Promise((resolve) => {
      if (current) current.child.send(message, socket, (error) => resolve(!error));
      else resolve(false);
    });
  }

  async #launch(): Promise<QueryProcess> {
    const launched = this.#spare ?? launch(this.config.target.dataDir);
    this.#spare = undefined;
    this.#current = launched;
    launched.start({ ...this.config, holds: this.#quarantine.holds, restarts: this.#restarts });
    await launched.listening;
    this.#prepareSpare(SPARE_AFTER_MS);
    return launched;
  }

  #prepareSpare(afterMs: number): void {
    const prepare = (): void => {
      if (this.#spare || this.#stop.signal.aborted) return;
      try {
        const spare = launch(this.config.target.dataDir);
        this.#spare = spare;
        void spare.ended.then(() => {
          if (this.#spare !== spare) return;
          this.#spare = undefined;
          this.#prepareSpare(LONGEST_PAUSE_MS);
        });
      } catch {
        // The fork can fail, as on a full disk. Without a spare a restart only takes longer, so try again later.
        this.#prepareSpare(LONGEST_PAUSE_MS);
      }
    };
    clearTimeout(this.#spareTimer);
    this.#spareTimer = setTimeout(prepare, afterMs).unref();
  }

  async #watch(first: QueryProcess): Promise<void> {
    const { signal } = this.#stop;
    let running: QueryProcess | undefined = first;
    for (let deaths = 1; ; deaths++) {
      if (running) {
        const since = performance.now();
        const exit = await running.ended;
        if (signal.aborted) return;
        if (performance.now() - since >= HEALTHY_MS) deaths = 1;
        this.#quarantineSuspects(exit);
      }
      const pauseMs = pauseAfter(deaths);
      if (pauseMs > 0) {
        this.log.error({ deaths, pauseMs }, 'the query process keeps dying, so its next start waits');
        await sleep(pauseMs, undefined, { signal }).catch(() => {});
      }
      if (signal.aborted) return;
      running = await this.#restart();
    }
  }

  async #restart(): Promise<QueryProcess | undefined> {
    const began = performance.now();
    this.#restarts++;
    try {
      const launched = await this.#launch();
      // This line is logged whatever SIFT_LOG_LEVEL says, so that each "died" in the log is followed by its
      // "restarted".
      const details = { queryPid: launched.child.pid, ms: Math.round(performance.now() - began) };
      this.log.child({}, { level: 'info' }).info(details, 'restarted');
      return launched;
    } catch (error) {
      if (!this.#stop.signal.aborted)
        this.log.error({ message: messageOf(error) }, 'the query process could not start');
      return undefined;
    }
  }

  #quarantineSuspects({ how, shapes, ceilingBytes }: QueryProcessExit): void {
    const outgrew = ceilingBytes !== undefined;
    this.log.error({ cause: outgrew ? 'SIFT_MEMORY_CEILING' : how, bytes: ceilingBytes }, 'the query process died');
    const ids = shapes.map(({ id }) => id);
    const holds = this.#quarantine.blame(ids, outgrew || FAULTS.has(how), Date.now());
    for (const { id, statement } of shapes) {
      const end = holds.get(id);
      if (end === undefined) continue;
      const until = end === Infinity ? 'sift serve is restarted' : new Date(end).toISOString();
      this.log.error({ shape: id, statement, until }, 'quarantined');
    }
  }
}
