// Asking PostgreSQL a question, and what it means for two answers to be the same.
import pg from 'pg';
import { isSameRow, type Row, type Tolerance, unmatched } from './rows.js';

/** The settings of the oracle. */
export const NORMAL_PLAN: readonly string[] = ['sift.enabled = off'];
/** The settings under which all that can be pushed is pushed. */
export const FORCED: readonly string[] = ['sift.transparent = on', 'sift.min_cost = 0'];
/** Makes unqualified names mean the foreign tables of `Database.accelerate`. */
export const FOREIGN_NAMES = 'search_path = fast, public';

export interface Question {
  readonly sql: string;
  readonly params?: readonly unknown[];
  /** In force for this question alone, such as `TimeZone = 'Asia/Kolkata'`. */
  readonly settings?: readonly string[];
  /** Whether the order of rows counts. */
  readonly ordered?: boolean;
  /** Whether fractions may differ by a relative 1e-9: those of any type, or only those in columns of a float type. */
  readonly approx?: boolean | 'floats';
  /** Makes PostgreSQL refuse text that holds more than one statement. */
  readonly single?: boolean;
}

export type Answer =
  /** A column is its name, type and modifier; values are as PostgreSQL prints them. */
  | { readonly kind: 'rows'; readonly columns: readonly string[]; readonly rows: readonly Row[]; readonly ms: number }
  | { readonly kind: 'error'; readonly code: string; readonly message: string };

type Rows = Extract<Answer, { kind: 'rows' }>;

/** float4, float8 and their arrays. */
const FLOAT_COLUMN = / (700|701|1021|1022)\(-1\)$/;

const AS_PRINTED: pg.CustomTypesConfig = { getTypeParser: () => (text: string) => text };

/** With settings, the question runs in a transaction of its own; without, in whichever the client is in. */
export async function ask(
  client: pg.ClientBase,
  { sql, params = [], settings = [], single }: Question,
): Promise<Answer> {
  if (settings.length > 0) await client.query(['BEGIN', ...settings.map((each) => `SET LOCAL ${each}`)].join(';'));
  try {
    const start = performance.now();
    const { fields, rows } = await client.query({
      text: sql,
      values: [...params],
      rowMode: 'array',
      types: AS_PRINTED,
      ...(single && { queryMode: 'extended' }),
    });
    const ms = performance.now() - start;
    const columns = fields.map((field) => `${field.name} ${field.dataTypeID}(${field.dataTypeModifier})`);
    return { kind: 'rows', columns, rows, ms };
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    return { kind: 'error', code: error.code ?? '', message: error.message };
  } finally {
    if (settings.length > 0) await client.query('ROLLBACK');
  }
}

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

export function toleranceOf(expected: Rows, actual: Rows, { approx }: Question): Tolerance {
  if (!approx) return { columns: [], floor: 0 };
  if (approx === 'floats') return { columns: expected.columns.map((column) => FLOAT_COLUMN.test(column)), floor: 0 };
  const hasFraction = (at: number): boolean =>
    [expected, actual].some(({ rows }) => rows.some((row) => /\d[.e]/.test(row[at] ?? '')));
  return { columns: expected.columns.map((column, at) => FLOAT_COLUMN.test(column) || hasFraction(at)), floor: 1e-12 };
}

export function outline(answer: Answer): string {
  return answer.kind === 'error' ? `error ${answer.code}: ${answer.message}` : `${answer.rows.length} rows`;
}

function shorten(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, 300);
}
