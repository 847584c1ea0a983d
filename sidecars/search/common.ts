// A part's table of common words. It has the part's rows in their order, with a column for each word's frequency and
// copies of the narrow columns. A query on such words is then one scan, where their postings would take joins.
import { z } from 'zod';
import { duck, joinSql, quote, type Sql, sqlName, tableIn } from '../../kernels/sql.js';
import type { Built } from '../contents.js';
import { isAmong } from './tables.js';

/** What the table holds for one searched column. A part's searched columns share the file. */
const commonWords = z.object({
  file: z.string(),
  /** The searched column's number, which tells its columns in the table from those of the other searched columns. */
  field: z.int(),
  words: z.array(z.string()),
  /** The columns of the part's file that are copied, under the same names. */
  copies: z.array(z.string()),
});
export type CommonWords = z.infer<typeof commonWords>;

const commonWordsByPart = z.record(z.string(), commonWords).catch({});

/** The common words of a search sidecar, by the file of each part that has some. */
export function commonWordsOf({ common = {} }: Built): Readonly<Record<string, CommonWords>> {
  return commonWordsByPart.parse(common);
}

/** A word is common if one row in so many has it. With fewer, its postings are quicker to read. */
export const COMMON_SHARE = 16;
/** How many bytes the copied columns may add to each row. */
const COPIED_BYTES = 32;
/** The table is written in slices of one of DuckDB's row groups, which bounds the memory of a build. */
const SLICE_ROWS = 122_880;

export function commonTable(catalog: string): Sql {
  return tableIn(catalog, 'common');
}

/**
 * The column that says how often a row has the word at `position`. It and the length are 0 in a row that has none of
 * the words.
 */
export function frequencyColumn(field: number, position: number): Sql {
  return sqlName(`f${field}_${position}`);
}

export function lengthColumn(field: number): Sql {
  return sqlName(`l${field}`);
}

/** The columns to copy. The narrowest are taken first, since those are what people filter and group by. */
export function copiesAmong(bytesPerRow: ReadonlyMap<string, number>): string[] {
  let spent = 0;
  return [...bytesPerRow]
    .sort(([, a], [, b]) => a - b)
    .filter(([, bytes]) => {
      spent += bytes;
      return spent <= COPIED_BYTES;
    })
    .map(([name]) => name);
}

export interface CommonSource {
  /** The part's table, and how many rows it has. */
  readonly table: Sql;
  readonly rows: number;
  readonly copies: readonly string[];
  readonly fields: readonly { readonly postings: Sql; readonly words: readonly string[] }[];
}

function sliceOf({ table, copies, fields }: CommonSource, first: number): Sql {
  const within = duck`BETWEEN ${first} AND ${first + SLICE_ROWS - 1}`;
  const items = ['address', ...copies].map(sqlName);
  const joins = fields.flatMap(({ postings, words }, field) => {
    if (words.length === 0) return [];
    const columns = [
      { name: lengthColumn(field), sql: duck`max(length)` },
      ...words.map((word, position) => ({
        name: frequencyColumn(field, position),
        sql: duck`max(frequency) FILTER (word = ${quote(word)})`,
      })),
    ];
    items.push(...columns.map(({ name }) => duck`coalesce(${name}, 0) AS ${name}`));
    const pivot = duck`SELECT place, ${columns.map(({ name, sql }) => duck`${sql} AS ${name}`)}
      FROM ${postings} WHERE ${isAmong(words)} AND place ${within} GROUP BY place`;
    return duck`LEFT JOIN (${pivot}) p${field} ON p${field}.place = t.rowid`;
  });
  return duck`SELECT ${items} FROM ${table} t ${joinSql(joins, ' ')} WHERE t.rowid ${within} ORDER BY t.rowid`;
}

/** The statements that write the table. The last one raises unless its rows are in the order of the part's. */
export function commonStatements(catalog: string, source: CommonSource): readonly Sql[] {
  const table = commonTable(catalog);
  const slices = Array.from({ length: Math.ceil(source.rows / SLICE_ROWS) }, (_, index) => {
    const start = index === 0 ? duck`CREATE TABLE ${table} AS` : duck`INSERT INTO ${table}`;
    return duck`${start} ${sliceOf(source, index * SLICE_ROWS)}`;
  });
  // Postings find a row by its rowid, in this table as in the part's.
  const check = duck`SELECT error('rows are out of place') FROM ${table} a POSITIONAL JOIN ${source.table} b
    WHERE a.address IS DISTINCT FROM b.address`;
  return [...slices, check];
}
