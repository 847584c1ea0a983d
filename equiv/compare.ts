// Decides whether two answers to one query are the same.
import { type Answer, outline, type Question } from './answer.js';
import { isSameRow, type Tolerance, unmatched } from './rows.js';

type Rows = Extract<Answer, { kind: 'rows' }>;

/** float4, float8 and their arrays. */
const FLOAT_COLUMN = / (700|701|1021|1022)\(-1\)$/;

/** Says how `actual` differs from `expected`, if it does. */
export function difference(expected: Answer, actual: Answer, question: Question): string | undefined {
  const contrast = (want: unknown, got: unknown): string => `expected ${shorten(want)}, got ${shorten(got)}`;
  if (expected.kind === 'error' || actual.kind === 'error') {
    const same = expected.kind === 'error' && actual.kind === 'error' && expected.code === actual.code;
    return same ? undefined : contrast(outline(expected), outline(actual));
  }
  if (expected.columns.join() !== actual.columns.join()) return contrast(expected.columns, actual.columns);
  if (expected.rows.length !== actual.rows.length) return contrast(outline(expected), outline(actual));

  const tolerance = toleranceOf(expected, actual, question);
  if (question.ordered) {
    const at = misplacedRow(expected, actual, tolerance);
    return at < 0 ? undefined : contrast(expected.rows[at], actual.rows[at]);
  }
  const { missing, extra } = unmatched(expected.rows, actual.rows, tolerance);
  return missing.length === 0 ? undefined : contrast(missing[0], extra[0]);
}

/** The index of the first row that differs, or -1. */
export function misplacedRow(expected: Rows, actual: Rows, tolerance: Tolerance): number {
  return expected.rows.findIndex((row, at) => !isSameRow(row, actual.rows[at] ?? [], tolerance));
}

/** Which columns need only be close, as the question's `approx` allows. */
export function toleranceOf(expected: Rows, actual: Rows, { approx }: Question): Tolerance {
  if (!approx) return { columns: [], floor: 0 };
  if (approx === 'floats') return { columns: expected.columns.map((column) => FLOAT_COLUMN.test(column)), floor: 0 };
  const hasFraction = (at: number): boolean =>
    [expected, actual].some(({ rows }) => rows.some((row) => /\d[.e]/.test(row[at] ?? '')));
  return { columns: expected.columns.map((column, at) => FLOAT_COLUMN.test(column) || hasFraction(at)), floor: 1e-12 };
}

function shorten(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, 300);
}
