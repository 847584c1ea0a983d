// Tells how long a run would have taken on an idle machine. The normal plan is judged by its CPU time. If DuckDB were
// judged by elapsed time, a busy machine would send its queries back to the costlier engine, and get busier still.

export interface ProcessUsage {
  readonly wallMs: number;
  readonly cpuMs: number;
  /** Those that the operating system's cache could not serve. */
  readonly diskReads: number;
}

function processUsage(): ProcessUsage {
  const { userCPUTime, systemCPUTime, fsRead } = process.resourceUsage();
  return { wallMs: performance.now(), cpuMs: (userCPUTime + systemCPUTime) / 1000, diskReads: fsRead };
}

/** DuckDB does not say which statement a thread works for, so the process's CPU time is divided evenly among its runs. */
export class CpuShares {
  #runs = 0;
  #processMs = 0;
  #shareMs = 0;

  constructor(private readonly readUsage: () => ProcessUsage = processUsage) {}

  /** The clocks of a run that had been under way all along. `change` counts a run that begins or ends now. */
  read(change: 1 | 0 | -1 = 0): ProcessUsage {
    const usage = this.readUsage();
    if (this.#runs > 0) this.#shareMs += (usage.cpuMs - this.#processMs) / this.#runs;
    this.#processMs = usage.cpuMs;
    this.#runs += change;
    return { ...usage, cpuMs: this.#shareMs };
  }
}

/** One run's time, less what it waited for a core. Its wait for a turn and for the disk both count. */
export class WorkClock {
  readonly #arrivedMs: number;
  #admitted: ProcessUsage | undefined;

  constructor(private readonly shares: CpuShares) {
    this.#arrivedMs = shares.read().wallMs;
  }

  /** Gives the run its share of the CPU time while `work` lasts. */
  async computing<T>(work: () => Promise<T>): Promise<T> {
    this.#admitted = this.shares.read(1);
    try {
      return await work();
    } finally {
      this.shares.read(-1);
    }
  }

  get ms(): number {
    const [admitted, now] = [this.#admitted, this.shares.read()];
    const elapsedMs = now.wallMs - this.#arrivedMs;
    if (!admitted || now.diskReads > admitted.diskReads) return elapsedMs;
    return Math.min(elapsedMs, admitted.wallMs - this.#arrivedMs + now.cpuMs - admitted.cpuMs);
  }
}
