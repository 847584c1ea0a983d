// Asking PostgreSQL a question, and what it means for two answers to be the same.
import pg from 'pg';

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
  /** Whether floats may differ by a relative 1e-9. */
  readonly approx?: boolean;
}

export type Row = readonly (string | null)[];

export type Answer =
  /** A column is its name, type and modifier; values are as PostgreSQL prints them. */
  | { readonly kind: 'rows'; readonly columns: readonly string[]; readonly rows: readonly Row[]; readonly ms: number }
  | { readonly kind: 'error'; readonly code: string; readonly message: string };

const AS_PRINTED: pg.CustomTypesConfig = { getTypeParser: () => (text: string) => text };

/** With settings, the question runs in a transaction of its own; without, in whichever the client is in. */
export async function ask(client: pg.ClientBase, { sql, params = [], settings = [] }: Question): Promise<Answer> {
  if (settings.length > 0) await client.query(['BEGIN', ...settings.map((each) => `SET LOCAL ${each}`)].join(';'));
  try {
    const start = performance.now();
    const { fields, rows } = await client.query({
      text: sql,
      values: [...params],
      rowMode: 'array',
      types: AS_PRINTED,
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

  const got = arrange(actual.rows, question);
  for (const [index, row] of arrange(expected.rows, question).entries()) {
    const other = got[index] ?? [];
    const same = row.every((value, at) => value === other[at] || (question.approx && isClose(value, other[at])));
    if (!same) return contrast(row, other);
  }
  return undefined;
}

function outline(answer: Answer): string {
  return answer.kind === 'error' ? `error ${answer.code}: ${answer.message}` : `${answer.rows.length} rows`;
}

function shorten(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, 300);
}

/** Where floats may differ they are sorted last, so that their last digits do not decide which rows are paired. */
function arrange(rows: readonly Row[], { ordered, approx }: Question): readonly Row[] {
  if (ordered) return rows;
  const exactPart = (row: Row): Row => (approx ? row.filter((value) => !/^-?\d+[.e]/.test(value ?? '')) : []);
  return rows
    .map((row) => ({ row, key: JSON.stringify([exactPart(row), row]) }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ row }) => row);
}

function isClose(a: string | null, b: string | null | undefined): boolean {
  if (!a || !b) return false;
  if (a.startsWith('{') && b.startsWith('{')) {
    const [left, right] = [a.slice(1, -1).split(','), b.slice(1, -1).split(',')];
    return left.length === right.length && left.every((item, at) => item === right[at] || isClose(item, right[at]));
  }
  return Math.abs(Number(a) - Number(b)) <= Math.max(1e-9 * Math.abs(Number(a)), 1e-12);
}
