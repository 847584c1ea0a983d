// Measures how long one run spends in each phase, and collects DuckDB's profiles if the run is profiled.
import type { PhaseTimes } from '../../protocol/report.js';
import type { ProfileNode } from './profiler.js';

export class Meter {
  /** The root of each statement's profile. Undefined unless the run is profiled. */
  profiles: ProfileNode[] | undefined;
  private readonly spent: PhaseTimes = { plan: 0, liveRows: 0, lookups: 0, duckdb: 0, transfer: 0 };
  private phase: keyof PhaseTimes = 'plan';
  private since: number = performance.now();

  /** Turns profiling on for the rest of the run, which costs each statement about a millisecond. */
  profile(): void {
    this.profiles ??= [];
  }

  /** The milliseconds spent in each phase so far. */
  get time(): PhaseTimes {
    this.enter(this.phase);
    return { ...this.spent };
  }

  /** Counts the time of `work` under `phase`, and not under the phase around it. Time outside any call is `plan`. */
  async during<T>(phase: keyof PhaseTimes, work: () => Promise<T>): Promise<T> {
    const before = this.enter(phase);
    try {
      return await work();
    } finally {
      this.enter(before);
    }
  }

  /** Charges the time since the last switch to the current phase, switches to `phase`, and returns the former one. */
  private enter(phase: keyof PhaseTimes): keyof PhaseTimes {
    const [before, now] = [this.phase, performance.now()];
    this.spent[before] += now - this.since;
    this.phase = phase;
    this.since = now;
    return before;
  }
}
