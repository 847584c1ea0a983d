// Loads the protocol's CSV into a DuckDB table, choosing each column's encoding from its data.
import type { DuckDBConnection } from '@duckdb/node-api';
import { quote } from '../kernels/sql.js';
import { chooseEncoding, decode, profileSql, storeAs, storedValue, usualEncoding } from '../kernels/storage.js';
import { at, type Encoding, fromParts, type Value } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';

export interface CsvSource {
  /** Read in this order. Each starts with `csvHeader`. */
  readonly files: readonly string[];
  /** No line has more bytes. */
  readonly longestLine: number;
  /** Whether these are heap rows: each starts with its `address`, and a `char(n)` has been trimmed. */
  readonly fromHeap: boolean;
  readonly types: readonly PgType[];
}

/** Without a header, DuckDB would take a first value's U+FEFF for a byte order mark. */
export function csvHeader(fields: number): string {
  return `h${','.repeat(fields - 1)}\n`;
}

/** The column at this position in a table that `loadCsv` made. */
export function storedColumn(type: PgType, encoding: Encoding, position: number): Value {
  return storedValue(type, encoding, `c${position}`);
}

export function storeColumns(values: readonly Value[]): readonly string[] {
  return values.flatMap((value, position) => storeAs(value, `c${position}`));
}

/** Whether DuckDB raised because a value did not fit, rather than being interrupted or out of room. */
export function isMisfit(error: unknown): boolean {
  return error instanceof Error && /^(Conversion|Out of Range) Error/.test(error.message);
}

function reader({ files, longestLine, fromHeap, types }: CsvSource): string {
  const columns = [...(fromHeap ? ["address: 'BIGINT'"] : []), ...types.map((_, index) => `t${index}: 'VARCHAR'`)];
  const lineLimit = longestLine + csvHeader(columns.length).length + 1024;
  // Threads take whole files: within one, a thread would have to guess whether a newline is inside quotes.
  return `read_csv([${files.map(quote).join(', ')}], columns = {${columns.join(', ')}}, auto_detect = false,
    header = true, delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
    compression = 'none', hive_partitioning = false, parallel = false,
    max_line_size = ${lineLimit}, buffer_size = ${lineLimit * 2})`;
}

async function chooseEncodings(
  connection: DuckDBConnection,
  source: CsvSource,
  known: readonly (Encoding | undefined)[],
): Promise<readonly Encoding[]> {
  const profiles = source.types.map((type, index) => (known[index] ? 'NULL' : profileSql(type, `t${index}`)));
  const found = profiles.every((sql) => sql === 'NULL')
    ? []
    : at((await connection.runAndReadAll(`SELECT ${profiles.join(', ')} FROM ${reader(source)}`)).getRows(), 0);
  return source.types.map((type, index) => known[index] ?? chooseEncoding(type, found[index]?.toString() ?? null));
}

/** `create` is the statement's start, such as `CREATE TEMP TABLE t`. Rows keep their order. */
export async function loadCsv(
  connection: DuckDBConnection,
  create: string,
  source: CsvSource,
): Promise<readonly Encoding[]> {
  const load = async (known: readonly (Encoding | undefined)[]): Promise<readonly Encoding[]> => {
    const encodings = await chooseEncodings(connection, source, known);
    const values = source.types.map((type, index) => {
      const encoding = at(encodings, index);
      const isDecoded = source.fromHeap && encoding.kind === 'trimmed';
      return isDecoded ? fromParts(type, encoding, [`t${index}`]) : decode(type, encoding, `t${index}`);
    });
    const items = [...(source.fromHeap ? ['address'] : []), ...storeColumns(values)];
    await connection.run(`${create} AS SELECT ${items.join(', ')} FROM ${reader(source)}`);
    return encodings;
  };
  try {
    return await load(source.types.map(usualEncoding));
  } catch (error) {
    if (!isMisfit(error)) throw error;
    return load([]);
  }
}
