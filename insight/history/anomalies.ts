// Finds what is worth pointing out about a shape: it got slower, DuckDB misestimated a scan, or its last run was not
// answered.
import type { StoredReason } from '../../protocol/reasons.js';
import { misestimate } from '../../protocol/report.js';
import type { LatencyBaseline, ShapeRecord } from './record.js';

const BATCH = 5;
const SLOWER_BY = 2;
/** A smaller loss is within the noise of a busy machine. */
const SLOWER_BY_MS = 10;
const WEIGHT_OF_BATCH = 0.05;
/** After this long, the slower time is the usual one. */
const ACCEPT_AFTER_MS: number = 24 * 3600 * 1000;
const MISESTIMATED_BY = 10;
/** A misestimate is ignored if both counts are below this, since so few rows cannot mislead a plan. */
const MISESTIMATED_ROWS = 1000;

export type Anomaly =
  | { readonly kind: 'slower'; readonly usualMs: number; readonly ms: number; readonly since: number }
  | {
      readonly kind: 'misestimate';
      readonly table: string;
      readonly factor: number;
      readonly estimated: number;
      readonly actual: number;
    }
  | { readonly kind: 'declined' | 'fallback'; readonly reason: StoredReason };

export function median(numbers: readonly number[]): number | undefined {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
}

/**
 * Adds one run's time to the baseline. Runs are judged in batches by their median, so that one stall does not count as
 * a regression. A slow batch is flagged, and does not move the usual time until it has been slow for a day.
 */
export function updateBaseline(baseline: LatencyBaseline, runMs: number, now: number): LatencyBaseline {
  const batch = [...baseline.batch, runMs];
  if (batch.length < BATCH) return { ...baseline, batch };
  const ms = median(batch) ?? runMs;
  const { usualMs = ms } = baseline;
  if (ms < usualMs * SLOWER_BY || ms < usualMs + SLOWER_BY_MS) {
    return { batch: [], usualMs: usualMs + (ms - usualMs) * WEIGHT_OF_BATCH };
  }
  const since = baseline.slower?.since ?? now;
  return now - since > ACCEPT_AFTER_MS ? { batch: [], usualMs: ms } : { batch: [], usualMs, slower: { since, ms } };
}

function worstEstimate({ profiled }: ShapeRecord): readonly Anomaly[] {
  const misses = (profiled?.report.tables ?? []).flatMap(({ name, scans = [] }) =>
    scans.flatMap((scan) => {
      const { estimated = 0, actual } = scan;
      const factor = misestimate(scan) ?? 1;
      const matters = factor >= MISESTIMATED_BY && Math.max(estimated, actual) >= MISESTIMATED_ROWS;
      return matters ? { kind: 'misestimate' as const, table: name, factor, estimated, actual } : [];
    }),
  );
  return misses.toSorted((a, b) => b.factor - a.factor).slice(0, 1);
}

export function anomaliesOf(record: ShapeRecord): readonly Anomaly[] {
  const { usualMs = 0, slower } = record.pace;
  const last = record.runs.at(-1);
  return [
    ...(last && 'reason' in last ? [{ kind: last.outcome, reason: last.reason }] : []),
    ...(slower ? [{ kind: 'slower' as const, usualMs, ...slower }] : []),
    ...worstEstimate(record),
  ];
}
