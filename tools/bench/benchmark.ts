// The interface that each benchmark implements. main.ts lists them.
import type { ClusterAddress } from '../sandbox/cluster.js';

export interface BenchmarkContext {
  /** Shared by the benchmarks of one run; each creates its own `Database` in it. */
  readonly cluster: ClusterAddress;
  /** `--rows`, or else the benchmark's `defaultRows`. */
  readonly rows: number;
  /** Picks cases by id. */
  readonly only: RegExp;
  /** Whether a corpus is timed after writes. */
  readonly churn: boolean;
}

export interface Benchmark {
  readonly name: string;
  readonly summary: string;
  readonly defaultRows: number;
  /** Prints its figures. Rejects if an answer is wrong; a missed target is only reported. */
  run(context: BenchmarkContext): Promise<void>;
}
