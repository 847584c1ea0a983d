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
  /** For search: in a part of at least `fewestRows` rows, up to `most` common words each get a column of their own. */
  readonly commonWords: { readonly fewestRows: number; readonly most: number };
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
  commonWords: { fewestRows: 50_000, most: 64 },
  memoryLimit: '1GB',
  parallelism: Math.min(availableParallelism(), 4),
  quietMs: { least: 120_000, perPage: 2 },
};
