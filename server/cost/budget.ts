// What one run may cost before the normal plan is the better choice after all. model.ts decides between whole
// statements, by their measured times. These bounds keep a run that it has allowed from losing by much.
import type { RunRequest } from '../../protocol/calls.js';
import { limitMsFor } from './model.js';

/** A lookup's line takes about half as long as a unit of cost. Lookups may take a quarter of the normal plan's time. */
const LOOKUP_LINES_PER_COST = 0.5;
/** The rows of an aggregate need neither be told apart nor answered, so twice as many pay. */
const AGGREGATED_ROWS_PER_COST: number = 2 * LOOKUP_LINES_PER_COST;
/** Listing a lookup's inputs may take half of the normal plan's time, and is never stopped sooner than this. */
const COLLECTING = { msPerCost: 0.0025, leastMs: 250 } as const;
/** Fetching live rows may take half of what DuckDB is expected to gain, and as long as a decline would in any case. */
const LOADING = { share: 0.5, msPerCost: 0.005, leastMs: 3 } as const;
/** Before a run has been timed, it is expected to take a tenth of the normal plan's time. */
const EXPECTED_MS_PER_COST = 0.0005;
/** A forced run comes with no cost. All are expected to take this long, and so are served in order of arrival. */
const FORCED_EXPECTED_MS = 1000;

export interface RunBudget {
  /** For the whole run, including its wait for a turn. */
  readonly limitMs: number;
  /** By this, short runs go first. */
  readonly expectedMs: number;
  /** The distinct inputs of all its lookups together. */
  readonly lookupLines: number;
  /** The rows of each aggregate that PostgreSQL computes by lookup. */
  readonly aggregatedRows: number;
  /** For listing the inputs of one lookup. */
  readonly collectingMs: number;
  /** For fetching the live rows that the server lacks. */
  readonly loadMs: number;
  /** Past this many values in the result, moving them takes longer than the normal plan. */
  readonly resultValues: number;
  /** The statement has run at least this often before, on either engine. */
  readonly earlierRuns: number;
}

/** A forced run, which has no `childCost`, has no bounds. */
export function budgetOf({
  childCost,
  valueCost,
  route,
}: Pick<RunRequest, 'childCost' | 'valueCost' | 'route'>): RunBudget {
  const cost = childCost ?? Infinity;
  return {
    limitMs: route?.limitMs ?? limitMsFor(cost),
    expectedMs: route?.duckdbMs || (childCost === undefined ? FORCED_EXPECTED_MS : cost * EXPECTED_MS_PER_COST),
    lookupLines: cost * LOOKUP_LINES_PER_COST,
    aggregatedRows: cost * AGGREGATED_ROWS_PER_COST,
    collectingMs: Math.max(cost * COLLECTING.msPerCost, COLLECTING.leastMs),
    loadMs: Math.max(
      LOADING.share * (route ? route.normalMs - route.duckdbMs : cost * LOADING.msPerCost),
      LOADING.leastMs,
    ),
    resultValues: valueCost ? cost / valueCost : Infinity,
    earlierRuns: route ? Number(route.measured) + Number(route.duckdbMs > 0) : 0,
  };
}
