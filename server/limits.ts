// What the server may use. Past any of these, queries fall back.
import { availableParallelism, totalmem } from 'node:os';

export interface Limits {
  /** DuckDB's, for all runs together. */
  readonly memoryBytes: number;
  /** The whole query process's. Past it that process ends, and is replaced. */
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

/** Node and DuckDB's plans take some 200 MB beside `memoryBytes`, so a ceiling much nearer to it ends a healthy server. */
export const LEAST_HEADROOM_BYTES: number = 512 * 2 ** 20;

/** With the default `memoryBytes`, three quarters of a machine that has 1 GB or more. */
export function defaultCeiling(memoryBytes: number, machineBytes: number = MACHINE_BYTES): number {
  return memoryBytes + Math.max(Math.floor(((machineBytes - memoryBytes) * 2) / 3), LEAST_HEADROOM_BYTES);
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
