import { availableParallelism } from 'node:os';

/** What bounds a refresh's memory, spool and share of the machine. */
export interface Sizes {
  /** Units in one base file. */
  readonly fileUnits: number;
  /** Units that one backend copies at a time. */
  readonly batchUnits: number;
  /** DuckDB reads up to 2048 rows at a time, however wide, but never from two spool files. */
  readonly spoolFileBytes: number;
  /** A delta that has gained and lost this many rows is set aside, rather than rewritten by the next refresh. */
  readonly deltaRows: number;
  /** A part with this many rows gives a column of its own to each of so many common words of a searched text. */
  readonly commonWords: { readonly fewestRows: number; readonly most: number };
  readonly memoryLimit: string;
  /** Backends that copy, and threads that load. */
  readonly parallelism: number;
  /** A leaf's refresh that shows no progress for this long is taken to hang. It is many times what DuckDB needs. */
  readonly quietMs: { readonly least: number; readonly perPage: number };
}

export const DEFAULT_SIZES: Sizes = {
  fileUnits: 2048,
  batchUnits: 32,
  spoolFileBytes: 64 << 20,
  deltaRows: 32_768,
  commonWords: { fewestRows: 50_000, most: 64 },
  memoryLimit: '1GB',
  parallelism: Math.min(availableParallelism(), 4),
  quietMs: { least: 120_000, perPage: 2 },
};
