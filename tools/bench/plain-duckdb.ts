// Copies the tables into one DuckDB file, so that benchmarks can compare sift with querying DuckDB directly.
import { createWriteStream, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { DuckDBInstance } from '@duckdb/node-api';
import { to as copyTo } from 'pg-copy-streams';
import type { Database } from '../sandbox/database.js';

const TABLES = `
  SELECT attrelid::regclass::text AS name,
         string_agg(format('%I::text', attname), ', ' ORDER BY attnum) AS texts,
         string_agg(format('%I %s', attname, CASE atttypid WHEN 'bpchar'::regtype THEN 'text' WHEN 'jsonb'::regtype THEN 'json'
                                             ELSE format_type(atttypid, atttypmod) END), ', ' ORDER BY attnum) AS columns
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
  WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
  GROUP BY attrelid`;

export async function copyToDuckDB(database: Database): Promise<DuckDBInstance> {
  const stem = join(database.cluster.folder, database.name);
  const instance = await DuckDBInstance.create(`${stem}.duckdb`, { autoinstall_known_extensions: 'false' });
  const duckdb = await instance.connect();
  const client = await database.session();
  for (const { name, texts, columns } of await database.query<Record<'name' | 'texts' | 'columns', string>>(TABLES)) {
    const csv = `${stem}.csv`;
    await pipeline(client.query(copyTo(`COPY (SELECT ${texts} FROM ${name}) TO STDOUT CSV`)), createWriteStream(csv));
    await duckdb.run(`CREATE TABLE ${name} (${columns})`);
    await duckdb.run(`COPY ${name} FROM $1 (FORMAT csv, HEADER false, AUTO_DETECT false, ALLOW_QUOTED_NULLS false)`, [
      csv,
    ]);
    rmSync(csv);
  }
  await duckdb.run('CHECKPOINT');
  duckdb.closeSync();
  return instance;
}
