// What the routes of one statement teach each other. A dashboard's statement has a route for each size of tenant and of
// range, and each would otherwise pay for its own first tries of both engines. Like the rest of the model this is pure.
import { z } from 'zod';
import type { Measurements } from '../../protocol/choice.js';

export interface StatementState {
  /** The normal plan's time for one unit of cost, or 0 until one has run to its end. */
  readonly msPerCost: number;
  /** Whether DuckDB has run it with these sidecars. The first run meets cold caches, and is not counted. */
  readonly isWarm: boolean;
  /** DuckDB's quickest time, or 0, and the lowest cost at which it was timed. */
  readonly duckdbMs: number;
  readonly duckdbCost: number;
  readonly sidecars: number;
}

const stored = z.tuple([z.number(), z.int(), z.number(), z.number(), z.int()]);

export function encodeStatement({ msPerCost, isWarm, duckdbMs, duckdbCost, sidecars }: StatementState): string {
  const short = (value: number): number => Number(value.toExponential(3));
  return [short(msPerCost), Number(isWarm), short(duckdbMs), short(duckdbCost), sidecars].join();
}

/** The statement's state after one route's measurements. `isFirstTiming` says that its normal plan had none before. */
export function learnStatement(
  { statementState, cost, heap, duckdb }: Measurements,
  sidecars: number,
  isFirstTiming: boolean,
): StatementState {
  const [rate, ...ofDuckdb] = stored.safeParse(statementState.split(',').map(Number)).data ?? [0, 0, 0, 0, sidecars];
  const [warm, ms, lowestCost] = ofDuckdb[3] === sidecars ? ofDuckdb : [0, 0, 0];
  const measured = heap.leastMs / Math.max(cost, 1);
  const msPerCost = isFirstTiming && heap.runs > 0 ? Math.sqrt((rate || measured) * measured) : rate;
  const counts = duckdb.runs > (warm ? 0 : 1);
  return {
    msPerCost,
    isWarm: warm === 1 || duckdb.runs > 0,
    duckdbMs: counts ? Math.min(ms || Infinity, duckdb.leastMs) : ms,
    duckdbCost: counts ? Math.min(lowestCost || Infinity, Math.max(cost, 1)) : lowestCost,
    sidecars,
  };
}

/**
 * The least that DuckDB is likely to take where the normal plan has this cost, or 0 if that is unknown. Much of its time
 * is spent whatever the values, so it shrinks more slowly than the cost.
 */
export function leastDuckdbMs({ duckdbMs, duckdbCost }: StatementState, cost: number): number {
  return duckdbMs && duckdbMs * Math.sqrt(Math.min(cost / duckdbCost, 1));
}
