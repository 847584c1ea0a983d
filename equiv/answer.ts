// Runs one query, and captures its answer in a form that can be compared: rows as PostgreSQL prints them, or an error.
import pg from 'pg';
import type { Row } from './rows.js';

/** The settings under which PostgreSQL's own plan runs, whose answer is the right one. */
export const NORMAL_PLAN: readonly string[] = ['sift.enabled = off'];
/** The settings under which all that can be pushed is pushed. */
export const FORCED: readonly string[] = ['sift.transparent = on', 'sift.min_cost = 0'];
/** Makes unqualified names mean the foreign tables of `Database.accelerate`. */
export const FOREIGN_NAMES = 'search_path = fast, public';

/** A query, with how to run it and how to compare its answers. */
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

/** The answer in a few words: its error, or its number of rows. */
export function outline(answer: Answer): string {
  return answer.kind === 'error' ? `error ${answer.code}: ${answer.message}` : `${answer.rows.length} rows`;
}
