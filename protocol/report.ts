// The report of one run, for EXPLAIN ANALYZE and the run history. It holds users' names for tables and columns, and
// never a literal or a value from a row. What was not measured is absent.
//
// Its counts cover rows that row security hides, so only the operator may see all of a report.
import { z } from 'zod';

const count = z.number().nonnegative();

/** The wall-clock milliseconds that the server spent in each phase of a run. The phases do not overlap. */
const time = z.object({
  /** Binding the fragment, choosing sidecars and writing SQL. */
  plan: count,
  /** Opening the generations, and loading the change log's rows. */
  liveRows: count,
  /** Waiting for PostgreSQL's answers. */
  lookups: count,
  duckdb: count,
  transfer: count,
});
export type PhaseTimes = z.infer<typeof time>;

/**
 * How many units (of 256 heap pages) were read, skipped, or answered by a sidecar. The three add up to all the units of
 * the files concerned. DuckDB skips row groups rather than units, so each counts as its share of a file's units.
 */
const units = z.object({ read: count, pruned: count, sidecar: count });
export type Units = z.infer<typeof units>;

/** The units of one base file. `size` is how many it has. */
const fileUnits = z.object({
  size: count,
  /** Known if the run was profiled, or a sidecar answered. DuckDB says how many units of a file it read, not which. */
  units: units.optional(),
});
export type FileUnits = z.infer<typeof fileUnits>;

/** The rows that come out of one scan and the filters that DuckDB moved into it. The estimate is DuckDB's. */
const scanRows = z.object({ estimated: count.optional(), actual: count });
export type ScanRows = z.infer<typeof scanRows>;

const tableReport = z.object({
  name: z.string(),
  columns: z.array(z.string()),
  /** One for each mirrored leaf. `writtenAt` is in milliseconds since 1970. */
  generations: z.array(z.object({ id: z.string(), writtenAt: count })),
  /** The number of rows in the generations. */
  rows: count,
  /** The number of rows sent along with the query. Lines are counted, so a value with line breaks adds to it. */
  liveRows: count,
  sidecars: z.array(z.object({ id: z.string(), kind: z.string(), columns: z.array(z.string()) })),
  /** An entry for each base file, in heap order, leaf after leaf. The web page draws them as a strip. */
  strip: z.array(fileUnits),
  /** The sum over all the base files, if the units of each are known. */
  units: units.optional(),
  /** Profiled runs only: the stored bytes of the columns and row groups read, and of all. Sidecars are not counted. */
  bytes: z.object({ read: count, total: count }).optional(),
  /** Profiled runs only: an entry for each time that DuckDB scanned the table or its sidecars. */
  scans: z.array(scanRows).optional(),
});
export type TableReport = z.infer<typeof tableReport>;

/** An operator of DuckDB's plan. Projections are left out, and their time goes to the operator below. */
export interface Operator {
  /** Such as `Hash Join`. */
  readonly name: string;
  /** For a scan: the table, perhaps followed by `(delta)`, `(live rows)` or a sidecar's kind. */
  readonly table?: string;
  /** Such as `Group by: date_trunc(?, placed_at)`. */
  readonly details: readonly string[];
  readonly rows: number;
  readonly estimatedRows?: number;
  /** The time in this operator without its children, summed over all threads. */
  readonly ms: number;
  readonly children: readonly Operator[];
}

const operator: z.ZodType<Operator> = z.object({
  name: z.string(),
  table: z.string().optional(),
  details: z.array(z.string()),
  rows: count,
  estimatedRows: count.optional(),
  ms: count,
  children: z.array(z.lazy(() => operator)),
});

export const report = z.object({
  time,
  /** The number of rows returned to PostgreSQL. */
  rows: count,
  /** Whether the rows came from the result cache, in which case nothing was read. */
  cached: z.boolean(),
  tables: z.array(tableReport),
  /** Profiled runs only: a tree for each statement. The last gives the rows, and any before it prepare lookups. */
  operators: z.array(operator).optional(),
});
export type Report = z.infer<typeof report>;

/** Returns the factor, 1 or more, by which the estimate was too high or too low. Undefined if there was none. */
export function misestimate({ estimated, actual }: ScanRows): number | undefined {
  if (estimated === undefined) return undefined;
  return Math.max(estimated, actual, 1) / Math.max(Math.min(estimated, actual), 1);
}
