// What the server may use. Past any of these, queries fall back.
import { availableParallelism, totalmem } from 'node:os';

export interface Limits {
  /** DuckDB's, for all runs together. */
  readonly memoryBytes: number;
  /** The whole process's. Past it the server ends. */
  readonly ceilingBytes: number;
  readonly threads: number;
  readonly spillBytes: number;
  readonly runs: number;
  /** For a place among the runs. */
  readonly queueMs: number;
  /** For a backend to answer a lookup, or to read on. */
  readonly stallMs: number;
  readonly resultBytes: number;
  readonly messageBytes: number;
}

/** A running statement holds a thread of Node's pool, which must keep some for files and for cancelling. */
export const MOST_RUNS = 24;

const MACHINE_BYTES: number = Math.min(totalmem(), process.constrainedMemory() || Infinity);

/** Three quarters of the machine beside the default `memoryBytes`, and always with room for Node itself. */
export function defaultCeiling(memoryBytes: number): number {
  return memoryBytes + Math.max(Math.floor(((MACHINE_BYTES - memoryBytes) * 2) / 3), 2 ** 30);
}

export const DEFAULT_LIMITS: Omit<Limits, 'ceilingBytes'> = {
  // PostgreSQL usually has another quarter, and needs the rest as page cache.
  memoryBytes: Math.floor(MACHINE_BYTES / 4),
  threads: availableParallelism(),
  spillBytes: 10 * 2 ** 30,
  runs: 16,
  queueMs: 5000,
  stallMs: 30_000,
  resultBytes: 2 ** 30,
  messageBytes: 256 * 2 ** 20,
};
