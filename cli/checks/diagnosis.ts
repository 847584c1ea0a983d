// The result of one of `sift doctor`'s checks, and the thresholds that the checks use.

/**
 * A `problem` means that queries are slower than they should be, or soon will be, or that deleted rows stay too long.
 * It fails `sift status --check`. A `warning` is worth knowing, but may be intended.
 */
export type Diagnosis = { readonly check: string; readonly message: string } & (
  | { readonly level: 'ok' }
  | { readonly level: 'problem' | 'warning' | 'unchecked'; readonly fix: string }
);

export function ok(check: string, message: string): Diagnosis {
  return { check, level: 'ok', message };
}

export function problem(check: string, message: string, fix: string): Diagnosis {
  return { check, level: 'problem', message, fix };
}

export function warning(check: string, message: string, fix: string): Diagnosis {
  return { check, level: 'warning', message, fix };
}

export function unchecked(check: string, message: string, fix: string): Diagnosis {
  return { check, level: 'unchecked', message, fix };
}

export function needsAttention(findings: readonly Diagnosis[]): boolean {
  return findings.some(({ level }) => level === 'problem');
}

export function formatDiagnosis(finding: Diagnosis): string {
  const line = `${finding.level.padEnd(9)}  ${finding.check}: ${finding.message}`;
  return finding.level === 'ok' ? line : `${line}\n${' '.repeat(11)}${finding.fix}`;
}

export interface Thresholds {
  /** How long changes may wait for a refresh while no process runs the jobs. */
  readonly staleMs: number;
  /** How long a transaction may hold a snapshot. */
  readonly snapshotMs: number;
  /** Past this many entries, sending the live rows takes much of a query's time. */
  readonly logLength: number;
  /** How much of the disk must stay free while the largest mirror is rebuilt. */
  readonly freeBytes: number;
}

export const THRESHOLDS: Thresholds = {
  staleMs: 15 * 60_000,
  snapshotMs: 10 * 60_000,
  logLength: 100_000,
  freeBytes: 1e9,
};
