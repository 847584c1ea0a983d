// What the history notices about a shape.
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
/** No plan goes wrong over fewer. */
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

/** Medians of batches are compared, so that one stall is no regression. A slow batch does not move the usual time. */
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
