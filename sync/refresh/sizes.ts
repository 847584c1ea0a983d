// The limits on a refresh's memory, spool files and share of the machine. Tests pass smaller ones.
import { availableParallelism } from 'node:os';

export interface Sizes {
  /** How many units, of 256 heap pages each, go into one base file. */
  readonly fileUnits: number;
  /** Units that one backend copies at a time. */
  readonly batchUnits: number;
  /**
   * A new spool file is begun at this size. That bounds memory, because DuckDB reads up to 2048 rows at a time, however
   * wide they are, but never from two files.
   */
  readonly spoolFileBytes: number;
  /** A delta that has gained or lost this many rows is kept as it is, and the next refresh begins a second one. */
  readonly deltaRows: number;
  /** Replaces thresholds of the sidecar kinds, by the names that the kinds give them. */
  readonly sidecarThresholds: Readonly<Record<string, number>>;
  readonly memoryLimit: string;
  /** How many PostgreSQL backends copy pages at once, and how many of DuckDB's threads load them. */
  readonly parallelism: number;
  /**
   * A leaf's refresh that shows no progress for `least`, plus `perPage` for each heap page, is taken to hang. That is
   * many times what DuckDB needs.
   */
  readonly quietMs: { readonly least: number; readonly perPage: number };
}

export const DEFAULT_SIZES: Sizes = {
  fileUnits: 2048,
  batchUnits: 32,
  spoolFileBytes: 64 << 20,
  deltaRows: 32_768,
  sidecarThresholds: {},
  memoryLimit: '1GB',
  parallelism: Math.min(availableParallelism(), 4),
  quietMs: { least: 120_000, perPage: 2 },
};
