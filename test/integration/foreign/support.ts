import { ask } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import type { Database } from '../../../tools/sandbox/database.js';

/** Mirrors tables of `public` and imports them into `fast`. */
export async function importTables(db: Database, ...tables: string[]) {
  await db.sift('add', ...tables);
  await db.query('CREATE SCHEMA IF NOT EXISTS fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
}

/** Gives a table its foreign name without building a mirror, for tests that no mirror bears on. */
export async function nameTable(db: Database, table: string) {
  await db.query(`
    CREATE SCHEMA IF NOT EXISTS fast;
    CREATE FOREIGN TABLE fast.${table} () SERVER sift OPTIONS (schema_name 'public', table_name '${table}')`);
}

export async function columnsOf(db: Database, table: string) {
  const rows = await db.query(
    `SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), nullif(nullif(attcollation, 0), 100)::regcollation) AS text
     FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    [table],
  );
  return rows.map((row) => row.text);
}

/** How the answer through foreign names differs from that through heap names, where `sql` says `$schema`. */
export async function compareNames(client: Parameters<typeof ask>[0], sql: string) {
  const expected = await ask(client, { sql: sql.replaceAll('$schema', 'public') });
  if (expected.kind === 'error') return expected.message;
  return difference(expected, await ask(client, { sql: sql.replaceAll('$schema', 'fast') }), { sql });
}

/** A session that has not loaded the library at login. */
export async function connectUnloaded(db: Database, ...settings: string[]) {
  await db.query(`ALTER DATABASE ${db.name} RESET session_preload_libraries`);
  const client = await db.connect(...settings);
  await db.query(`ALTER DATABASE ${db.name} SET session_preload_libraries = sift_fdw`);
  return client;
}
