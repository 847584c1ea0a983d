// How the shim and the server agree on the engine for a statement. The shim measures, stores and applies; the server's
// cost model (server/cost/model.ts) decides. All times are in milliseconds.
import { z } from 'zod';

const amount = z.number().nonnegative();

/** The executions on one engine since the route was given. */
const samples = z.object({
  /** How many finished. */
  runs: z.int().nonnegative(),
  totalMs: amount,
  leastMs: amount,
  /** The longest that one ran before it was stopped, or 0. */
  exceededMs: amount,
});
export type Samples = z.infer<typeof samples>;

/** What the shim reports when a route's lease has run out. */
export const measurements = z.object({
  /** The `state` of the last route, or empty before the first. */
  state: z.string(),
  /** The `state` of the statement's last guess, which any of its routes may have brought. Empty before the first. */
  statementState: z.string(),
  /** The planner's cost for the normal plan. */
  cost: amount,
  /** The `msPerCost` of this database's last first guess. */
  msPerCost: amount,
  heap: samples,
  /** Each is a whole statement's time, with PostgreSQL's own steps, less its wait for a core that both engines share. */
  duckdb: samples,
  /** How often the statement was offered to the server in vain. */
  declines: z.int().nonnegative(),
  /** The time that those declines and the last question took. */
  wastedMs: amount,
});
export type Measurements = z.infer<typeof measurements>;

/** A decision, which every backend follows for the statements that are alike. */
export interface Route {
  /** `backoff` is the heap too, except for a session that asks why statements are declined. */
  readonly engine: 'heap' | 'duckdb' | 'backoff';
  /** The shim asks again once the statement's executions have taken this long. Quick ones do not count. */
  readonly leaseMs: number;
  /** If not 0, the next execution first tries the normal plan for this long, and stays with it if it finishes. */
  readonly trialMs: number;
  /** How long a run may wait for DuckDB before the normal plan takes over. */
  readonly limitMs: number;
  /** The expected times. DuckDB's is 0 while it is unknown. */
  readonly normalMs: number;
  readonly duckdbMs: number;
  /** Set if `normalMs` was measured, or is a measured lower bound, rather than estimated from the cost. */
  readonly measured?: true;
  /** What the model wants back with the next question. It has at most `LONGEST_STATE` ASCII characters. */
  readonly state: string;
}

export const LONGEST_STATE = 143;

/** How a statement of this database starts out, before anything is known about it. */
export interface FirstGuess {
  /** Below this cost it runs on the normal plan, and is timed. */
  readonly heapBelowCost: number;
  /** Below this one it goes to DuckDB only if the normal plan fails a trial of `trialMs`. */
  readonly trialBelowCost: number;
  readonly trialMs: number;
  /** A normal plan that takes less than this is never brought before the server. */
  readonly quickMs: number;
  /** How long this database takes for one unit of the planner's cost. */
  readonly msPerCost: number;
}

/** The server's answer to a route's measurements. */
export interface Choice {
  readonly route: Route;
  /** For the database's statements of which nothing is known. */
  readonly firstGuess: FirstGuess;
  /** For this statement's new routes. Its `state` has at most `LONGEST_STATE` ASCII characters. */
  readonly statementGuess: FirstGuess & { readonly state: string };
}
