// Loads the protocol's CSV into a DuckDB table, choosing each column's encoding from its data.
import type { DuckDBConnection } from '@duckdb/node-api';
import { cast, type DuckType, duck, EMPTY, quote, type Sql, sqlName } from '../kernels/sql.js';
import {
  chooseEncoding,
  decode,
  partTypes,
  profileSql,
  storeAs,
  storedValue,
  usualEncoding,
} from '../kernels/storage.js';
import { at, type Encoding, fromParts, type Value } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';

export interface CsvSource {
  /** The files, in the order in which they are read. Each starts with `csvHeader`. */
  readonly files: readonly string[];
  /** An upper bound on the length of a line, in bytes. */
  readonly longestLine: number;
  /** Whether these are heap rows: each starts with its `address`, and a `char(n)` has been trimmed. */
  readonly fromHeap: boolean;
  readonly types: readonly PgType[];
}

/**
 * A dummy header line. Without one, DuckDB would take a U+FEFF at the start of the first value for a byte order mark.
 */
export function csvHeader(fields: number): string {
  return `h${','.repeat(fields - 1)}\n`;
}

export type Line = readonly (string | null)[];

/** Parses a small CSV in JavaScript. An unquoted empty field is NULL. Use `loadCsv` for large inputs. */
export function parseCsv(csv: Uint8Array): readonly Line[] {
  const text = Buffer.from(csv).toString();
  const field = /"[^"]*(?:""[^"]*)*"|[^,\n]*/y;
  const lines: Line[] = [];
  let line: (string | null)[] = [];
  // Unlike exec, test makes no array for each field.
  for (let start = 0; start < text.length && field.test(text); start = ++field.lastIndex) {
    const written = text.slice(start, field.lastIndex);
    line.push(written[0] === '"' ? written.slice(1, -1).replaceAll('""', '"') : written || null);
    if (text[field.lastIndex] !== '\n') continue;
    lines.push(line);
    line = [];
  }
  return lines;
}

const ZERO: number = '0'.charCodeAt(0);

/** The numbers of a CSV that has only whole ones that are not negative, one line after the other. */
export function parseIntegers(csv: Uint8Array): number[] {
  const numbers: number[] = [];
  let number = 0;
  for (let position = 0; position < csv.length; position++) {
    // A comma and a newline both come before the digits.
    const digit = (csv[position] ?? 0) - ZERO;
    if (digit < 0) numbers.push(number);
    number = digit < 0 ? 0 : number * 10 + digit;
  }
  return numbers;
}

/** Reads a field of a heap row, in which a `char(n)` has been trimmed already. */
export function decodeHeapText(type: PgType, encoding: Encoding, text: Sql): Value {
  return encoding.kind === 'trimmed' ? fromParts(type, encoding, [text]) : decode(type, encoding, text);
}

/** The column at this position in a table that `loadCsv` made. */
export function storedColumn(type: PgType, encoding: Encoding, position: number): Value {
  return storedValue(type, encoding, `c${position}`);
}

/** Returns the select items that store these values as the columns `c0`, `c1` and so on. */
export function storeColumns(values: readonly Value[], prefix = 'c'): readonly Sql[] {
  return values.flatMap((value, position) => storeAs(value, `${prefix}${position}`));
}

/** Whether DuckDB raised because a value did not fit, rather than being interrupted or out of room. */
export function isConversionError(error: unknown): boolean {
  return error instanceof Error && /^(Conversion|Out of Range) Error/.test(error.message);
}

interface Field {
  /** What the CSV reader parses the text as. */
  readonly duckType: DuckType;
  readonly value: Value;
}

/**
 * Decides how one field is read. If decoding is only a cast to an exact number, the CSV reader parses that type
 * directly, which is a fifth quicker than casting text.
 */
function fieldOf(type: PgType, encoding: Encoding, name: Sql, fromHeap: boolean): Field {
  const asRead = fromParts(type, encoding, [name]);
  const value = (fromHeap ? decodeHeapText : decode)(type, encoding, name);
  const duckType = at(partTypes(type, encoding), 0);
  const isBareCast =
    value.rest.length === 0 &&
    value.sql.equals(cast(name, duckType)) &&
    /^(SMALLINT|INTEGER|BIGINT|DECIMAL)/.test(duckType);
  return isBareCast ? { duckType, value: asRead } : { duckType: 'VARCHAR', value };
}

/** Returns a `read_csv` call with the columns `t0`, `t1` and so on. Without `fields`, each is read as text. */
export function csvReader({ files, longestLine, fromHeap, types }: CsvSource, fields: readonly Field[] = []): Sql {
  const columns = types.map((_, index) => duck`t${index}: ${quote(fields[index]?.duckType ?? 'VARCHAR')}`);
  if (fromHeap) columns.unshift(duck`address: 'BIGINT'`);
  const lineLimit = longestLine + csvHeader(columns.length).length + 1024;
  // Threads take whole files: within one, a thread would have to guess whether a newline is inside quotes.
  return duck`read_csv([${files.map(quote)}], columns = {${columns}}, auto_detect = false,
    header = true, delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
    compression = 'none', hive_partitioning = false, parallel = false,
    max_line_size = ${lineLimit}, buffer_size = ${lineLimit * 2})`;
}

async function chooseEncodings(
  connection: DuckDBConnection,
  source: CsvSource,
  known: readonly (Encoding | undefined)[],
): Promise<readonly Encoding[]> {
  const profiles = source.types.map((type, index) =>
    known[index] ? duck`NULL` : profileSql(type, sqlName(`t${index}`)),
  );
  const found = source.types.every((_, index) => known[index])
    ? []
    : at((await connection.runAndReadAll(duck`SELECT ${profiles} FROM ${csvReader(source)}`.text)).getRows(), 0);
  return source.types.map((type, index) => known[index] ?? chooseEncoding(type, found[index]?.toString() ?? null));
}

/**
 * Creates a table from the CSV, and returns the encoding of each column. It tries each type's usual encoding first, and
 * inspects the data only if a value does not fit. `create` is the statement's start, such as `CREATE TEMP TABLE t`.
 * Rows keep their order, unless `order` is an ORDER BY clause.
 */
export async function loadCsv(
  connection: DuckDBConnection,
  create: Sql,
  source: CsvSource,
  order: Sql = EMPTY,
): Promise<readonly Encoding[]> {
  const load = async (known: readonly (Encoding | undefined)[]): Promise<readonly Encoding[]> => {
    const encodings = await chooseEncodings(connection, source, known);
    const fields = source.types.map((type, index) =>
      fieldOf(type, at(encodings, index), sqlName(`t${index}`), source.fromHeap),
    );
    const values = fields.map(({ value }) => value);
    const items = [...(source.fromHeap ? [duck`address`] : []), ...storeColumns(values)];
    await connection.run(duck`${create} AS SELECT ${items} FROM ${csvReader(source, fields)} ${order}`.text);
    return encodings;
  };
  try {
    return await load(source.types.map(usualEncoding));
  } catch (error) {
    if (!isConversionError(error)) throw error;
    return load([]);
  }
}
