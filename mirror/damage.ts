// Detects corrupt generation files. A file can go bad and keep its size. DuckDB's checksums notice that, but its error
// does not name the file, so a suspect has to be read in full.
import type { DuckDBConnection } from '@duckdb/node-api';
import { duck, identifier, sqlName } from '../kernels/sql.js';

const DAMAGE = /^(Data Corruption Error|IO Error: .*(not a valid DuckDB database|Could not read (enough|all) bytes))/;

export function isDamage(error: unknown): boolean {
  return error instanceof Error && DAMAGE.test(error.message);
}

/** Reads every value in an attached file, and so throws if a query could. */
export async function readAll(connection: DuckDBConnection, catalog: string): Promise<void> {
  const tables = await connection.runAndReadAll('SELECT table_name FROM duckdb_tables() WHERE database_name = $1', [
    catalog,
  ]);
  for (const [table] of tables.getRows()) {
    await connection.run(duck`SELECT max(hash(COLUMNS(*))) FROM ${sqlName(catalog)}.${identifier(String(table))}`.text);
  }
}
