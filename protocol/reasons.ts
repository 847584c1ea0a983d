// Every reason why sift leaves work to PostgreSQL. After a change here, `npm run generate` updates the shim's enum,
// the view `sift.reason_codes` and the tables in docs/coverage.md.
import { z } from 'zod';

/**
 * The table of docs/coverage.md that lists a reason: the query's form, the lack of a gain, or the state of the session,
 * the mirror or the server. `none` is for the code that says that nothing was declined.
 */
export type ReasonGroup = 'query' | 'cost' | 'moment' | 'none';

export interface ReasonEntry {
  readonly group: ReasonGroup;
  /** What happened, in Markdown for docs/coverage.md. */
  readonly cause: string;
  /** What the user can do about it. `sift.explain_why()` and the web page show this. */
  readonly wayOut: string;
  /** It passes by itself, so the shim soon discards a cached plan that it kept from being accelerated. */
  readonly transient?: true;
  /** The server is out of order, so `sift equiv` fails instead of comparing the normal plan with itself. */
  readonly outage?: true;
  /** The operator must act on it, so the server logs it as an error. */
  readonly loggedAsError?: true;
  /** `sift.suggest()` advises a refresh. */
  readonly curedByRefresh?: true;
  /** `sift.suggest()` advises this statement. */
  readonly curedBySetting?: string;
}

/** Users' scripts and dashboards name these codes, so a code keeps its spelling once it is released. */
const ENTRIES = {
  accelerated: {
    group: 'none',
    cause: 'All of the query runs in DuckDB. Only `sift.explain_why()` gives this code.',
    wayOut: 'Nothing to do. EXPLAIN ANALYZE shows where the time goes.',
  },
  'not-mirrored': {
    group: 'query',
    cause: 'A table has no mirror, and is too large to send along. Run `sift add`.',
    wayOut: 'Mirror the table with `sift add`; sift.suggest() gives the command.',
  },
  'no-kernel': {
    group: 'query',
    cause: 'An aggregate or window function has no kernel for these values.',
    wayOut: 'Use a function that docs/coverage.md lists, or apply this one to a subquery that has grouped the rows.',
  },
  unsupported: {
    group: 'query',
    cause:
      'Volatile functions, row locks, writes, `TABLESAMPLE`, `XMLTABLE`, `xmin` and its like, `pg_column_size`, a whole row that an outer join may supply, `ORDER BY … USING` and other rare forms. The message names it.',
    wayOut: 'Move this to an outer query, over a subquery that filters, joins and groups.',
  },
  locks: {
    group: 'query',
    cause: 'The statement locks rows, or changes them in a `WITH`.',
    wayOut: 'Compute the analytical part in a statement of its own.',
  },
  type: {
    group: 'query',
    cause: 'A value such as a `record`, an `xml` or a `regtype` would have to leave PostgreSQL.',
    wayOut: 'Cast the value to text, or leave it out of this query level.',
  },
  correlated: {
    group: 'query',
    cause: 'A subquery reads from a query that stays in PostgreSQL.',
    wayOut: 'Write the subquery as a join, or remove what keeps it in PostgreSQL.',
  },
  'too-complex': {
    group: 'query',
    cause: 'The query is nested too deeply, or has too many expressions or partitions with live rows.',
    wayOut: 'Split the query, or simplify the expression.',
  },
  lookup: {
    group: 'query',
    cause: 'DuckDB lacks a function, so it asks PostgreSQL about each distinct input, or each group.',
    wayOut:
      'Nothing to do if the inputs are few. Otherwise use a function that docs/coverage.md lists, or COLLATE "C".',
  },
  search: {
    group: 'query',
    cause: 'A [match](search.md) on a column that has no search sidecar goes by lookup.',
    wayOut: 'Nothing to do if the column is searched already. Otherwise run `sift add TABLE --search COLUMN`.',
  },
  finish: {
    group: 'query',
    cause: 'DuckDB lacks a function, so PostgreSQL applies it to the rows that come back.',
    wayOut: 'Nothing to do if few rows come back. To sort text in DuckDB, add COLLATE "C".',
  },
  'no-gain': {
    group: 'cost',
    cause: 'No part of the query would gain from DuckDB.',
    wayOut:
      'Nothing to do if DuckDB has no work in this query. Otherwise filter, join or group the rows in the same query level. SET sift.min_cost = 0 pushes more.',
  },
  cheap: {
    group: 'cost',
    cause: 'The normal plan is probably too quick for DuckDB to be tried, or costs less than `sift.min_cost`.',
    wayOut: 'Nothing to do: a plan that proves slow is offered to DuckDB, unless sift.min_cost is above its cost.',
  },
  quicker: {
    group: 'cost',
    cause: 'Both engines have been [timed](choice.md), and the normal plan is the quicker.',
    wayOut: 'Nothing to do: DuckDB is tried again now and then. SET sift.min_cost = 0 pushes the query regardless.',
  },
  'many-rows': {
    group: 'cost',
    cause: 'Moving the result from DuckDB would cost more than it saves.',
    wayOut: 'Filter, group or limit the rows in the query. SET sift.min_cost = 0 pushes it regardless.',
  },
  'live-rows': {
    group: 'cost',
    cause: 'Fetching the documents or arrays of the live rows would cost more than it saves.',
    wayOut: 'Nothing to do: the next refresh ends this, and a query that runs often fetches them anyway.',
  },
  'costly-lookup': {
    group: 'cost',
    cause: 'A lookup has too many distinct inputs, or listing them took too long.',
    wayOut: 'Filter the rows before the function, or use a function that docs/coverage.md lists.',
  },
  index: {
    group: 'cost',
    cause: 'The normal plan probes an index by ranges or alternatives.',
    wayOut: 'Nothing to do: the index suits this query. SET sift.min_cost = 0 pushes it regardless.',
  },
  slower: {
    group: 'cost',
    cause: 'DuckDB ran out of [time](choice.md#time-limits).',
    wayOut: 'Nothing to do: the next run is judged by this one. SET sift.min_cost = 0 lifts the limit.',
  },
  'large-lookup': {
    group: 'cost',
    cause: "A lookup's answers are too large.",
    wayOut: 'Filter the rows before the function, or use a function that docs/coverage.md lists.',
  },
  disabled: {
    group: 'moment',
    cause: '`sift.enabled` is off.',
    wayOut: 'SET sift.enabled = on;',
    curedBySetting: 'SET sift.enabled = on;',
  },
  'not-transparent': {
    group: 'moment',
    cause: "The query names none of sift's foreign tables, and `sift.transparent` is off.",
    wayOut: 'Name the tables that IMPORT FOREIGN SCHEMA made, or SET sift.transparent = on;',
    curedBySetting: 'SET sift.transparent = on;',
  },
  raised: {
    group: 'moment',
    cause: 'DuckDB stopped, as on an overflow. The normal plan gives the answer or its own error.',
    wayOut: 'Run the query. If it has an answer, a value is beyond what DuckDB computes exactly.',
  },
  'postgres-error': {
    group: 'moment',
    cause: 'PostgreSQL raised while working for sift, as in a parameter that a `CASE` guards.',
    wayOut: 'Run the query. If it has an answer, an expression raises only for values that it never uses.',
  },
  mirror: {
    group: 'moment',
    cause: 'The mirror cannot serve this snapshot; see [freshness](freshness.md).',
    wayOut: 'Run `sift refresh`. If the message names this transaction, close its cursors or commit first.',
  },
  'mirror-stale': {
    group: 'moment',
    cause: 'The mirror predates a `TRUNCATE`, a rewrite or a change to its triggers. Refresh it.',
    wayOut: 'Run `sift refresh`.',
    curedByRefresh: true,
  },
  'mirror-column': {
    group: 'moment',
    cause: 'The mirror predates a change to a column. Refresh it.',
    wayOut: 'Run `sift refresh`.',
    curedByRefresh: true,
  },
  'mirror-format': {
    group: 'moment',
    cause: 'Another version of sift wrote the mirror. Refresh it.',
    wayOut: 'Run `sift refresh`.',
    curedByRefresh: true,
  },
  'mirror-file': {
    group: 'moment',
    cause: 'A file of the mirror is missing or damaged.',
    wayOut: 'Check that the server and the refresher share a data directory, and run `sift refresh`.',
    curedByRefresh: true,
  },
  serializable: {
    group: 'moment',
    cause: 'Under [`SERIALIZABLE`](freshness.md#serializable), the normal plan might lock less than whole tables.',
    wayOut: 'If the transaction only reads, declare it READ ONLY DEFERRABLE. Otherwise consider REPEATABLE READ.',
    transient: true,
  },
  parallel: {
    group: 'moment',
    cause: 'The query runs among parallel workers.',
    wayOut: 'Run the query by itself, rather than from a function in a parallel plan.',
    transient: true,
  },
  busy: {
    group: 'moment',
    cause:
      "The query runs inside another of sift's queries, or waited longer than `SIFT_MAX_QUEUE_WAIT` for the server.",
    wayOut:
      'If the server was busy, see docs/limits.md. Otherwise run the query by itself, not from a function in another.',
  },
  changed: {
    group: 'moment',
    cause: 'A function changed after the query was planned.',
    wayOut: 'Run the query again.',
  },
  settings: {
    group: 'moment',
    cause: 'The statement may change a setting that the rest of it reads.',
    wayOut: 'Change the setting in a statement of its own, before the query.',
  },
  timeout: {
    group: 'moment',
    cause: 'sift did not answer within [`statement_timeout`](limits.md#timeouts).',
    wayOut: 'If the server was busy, see docs/limits.md. Otherwise raise statement_timeout.',
    transient: true,
  },
  encoding: {
    group: 'moment',
    cause: "The database's encoding is not UTF8.",
    wayOut: 'sift needs a database whose encoding is UTF8.',
  },
  memory: {
    group: 'moment',
    cause: 'The run needs more than the [limits](limits.md) `SIFT_MEMORY` and `SIFT_MAX_SPILL` allow.',
    wayOut: 'Raise SIFT_MEMORY or SIFT_MAX_SPILL for `sift serve`, or filter the rows earlier.',
  },
  disk: {
    group: 'moment',
    cause: "The server's disk is full, or has less free space than `SIFT_MIN_FREE_DISK`.",
    wayOut: "Free some space on the server's disk; `sift doctor` says how much is left.",
  },
  'result-size': {
    group: 'moment',
    cause: 'The result is larger than `SIFT_MAX_RESULT`.',
    wayOut: 'Filter, group or limit the rows in the query, or raise SIFT_MAX_RESULT.',
  },
  'message-size': {
    group: 'moment',
    cause: 'The query and its live rows are larger than `SIFT_MAX_MESSAGE`.',
    wayOut: 'Run `sift refresh`, so that fewer rows go along with the query, or raise SIFT_MAX_MESSAGE.',
  },
  stalled: {
    group: 'moment',
    cause: 'A lookup took PostgreSQL longer than `SIFT_MAX_STALL`.',
    wayOut: 'Filter the rows before the slow function, or raise SIFT_MAX_STALL for `sift serve`.',
  },
  unavailable: {
    group: 'moment',
    cause: 'The server cannot be reached. Start `sift serve`.',
    wayOut: 'Start `sift serve`, and check it with `sift status`.',
    transient: true,
    outage: true,
  },
  crashed: {
    group: 'moment',
    cause: 'The server [crashed](limits.md#crashes) while it ran a query of this shape.',
    wayOut: 'Read the log of `sift serve`, and report the fault. Restarting it lets the query be tried again.',
    outage: true,
  },
  version: {
    group: 'moment',
    cause: 'The server does not understand the shim. Install both from one version.',
    wayOut: "Install the shim of the server's version with `sift install`, and reconnect.",
    outage: true,
    loggedAsError: true,
  },
  'bad-reply': {
    group: 'moment',
    cause: 'The shim does not understand the server. Install both from one version.',
    wayOut: "Install the shim of the server's version with `sift install`, and reconnect.",
  },
  internal: {
    group: 'moment',
    cause: 'The server met an error that it did not expect, and its log says which.',
    wayOut: 'Read the log of `sift serve`, and report the fault.',
    loggedAsError: true,
  },
  'server-error': {
    group: 'moment',
    cause: 'The server failed the call without giving a reason, and its log says why.',
    wayOut: 'Read the log of `sift serve`.',
    transient: true,
  },
} as const satisfies Record<string, ReasonEntry>;

export type ReasonCode = keyof typeof ENTRIES;

/** It can be asked about any text, since a stored reason or another release may have a code that this one lacks. */
export const REASONS: ReadonlyMap<string, ReasonEntry> = new Map(Object.entries(ENTRIES));

/** A code and a sentence. Users see the sentence, so it never holds a value from a row. */
export const reason = z.object({ code: z.enum(Object.keys(ENTRIES) as ReasonCode[]), message: z.string() });
export type Reason = Readonly<z.infer<typeof reason>>;

/** A reason that another release may have written, as in the run history. Its code need not exist any more. */
export const storedReason = reason.extend({ code: z.string() });
export type StoredReason = Readonly<z.infer<typeof storedReason>>;
