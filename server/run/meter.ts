// Where one run's time goes, and what DuckDB's profiler said if it was asked.
import type { PhaseTimes } from '../../protocol/report.js';
import type { ProfileNode } from './profiler.js';

export class Meter {
  /** The root of each statement's profile. Undefined unless the run is profiled. */
  profiles: ProfileNode[] | undefined;
  private readonly spent: PhaseTimes = { plan: 0, liveRows: 0, lookups: 0, duckdb: 0, transfer: 0 };
  private phase: keyof PhaseTimes = 'plan';
  private since: number = performance.now();

  /** Costs each later statement about a millisecond. */
  profile(): void {
    this.profiles ??= [];
  }

  /** So far. */
  get time(): PhaseTimes {
    this.enter(this.phase);
    return { ...this.spent };
  }

  async during<T>(phase: keyof PhaseTimes, work: () => Promise<T>): Promise<T> {
    const before = this.enter(phase);
    try {
      return await work();
    } finally {
      this.enter(before);
    }
  }

  private enter(phase: keyof PhaseTimes): keyof PhaseTimes {
    const [before, now] = [this.phase, performance.now()];
    this.spent[before] += now - this.since;
    this.phase = phase;
    this.since = now;
    return before;
  }
}
