// Drives sync in the test's own process, which is quicker than a command each time.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseManifest } from '../../mirror/manifest.js';
import { resolveTable } from '../../sync/database/tables.js';
import { type AddMirrorOptions, addMirror } from '../../sync/mirrors.js';
import { type RefreshOptions, refreshMirror } from '../../sync/refresh/refresh.js';
import { listMirrors } from '../../sync/status/mirrors.js';
import type { Database } from '../../tools/sandbox/database.js';

type DataDirIdentity = Pick<Database, 'url' | 'dataDir'>;

export const BUILT = { built: 1, folded: 0, unchanged: 0 };
export const FOLDED = { built: 0, folded: 1, unchanged: 0 };
export const UNCHANGED = { built: 0, folded: 0, unchanged: 1 };

export function targetOf({ url, dataDir }: DataDirIdentity) {
  return { database: { connectionString: url }, dataDir };
}

export async function add(db: DataDirIdentity, name: string, options?: AddMirrorOptions) {
  return addMirror(targetOf(db), await resolveTable(targetOf(db), name), options);
}

export async function refresh(db: DataDirIdentity, name: string, options?: RefreshOptions) {
  return refreshMirror(targetOf(db), await resolveTable(targetOf(db), name), options);
}

export async function statusOf(db: DataDirIdentity, name: string) {
  return (await listMirrors(targetOf(db), await resolveTable(targetOf(db), name)))[0];
}

/** A table (id, n, label) with so many pages that it is never sent whole, which would hide a mirror's faults. */
export async function createLarge(db: Database, name: string, rows = 2000) {
  await db.query(`CREATE TABLE ${name} (id int PRIMARY KEY, n int, label text) WITH (fillfactor = 10, autovacuum_enabled = off);
    INSERT INTO ${name} SELECT id, id % 10, 'row ' || id FROM generate_series(1, ${rows}) AS id`);
}

export async function mirrorLarge(db: Database, name: string, options?: AddMirrorOptions) {
  await createLarge(db, name);
  await add(db, name, options);
}

export async function logOf(db: Database, name: string) {
  const [row] = await db.query<{ log: string }>('SELECT sift.log_name($1::regclass) AS log', [name]);
  return row?.log;
}

/** The size of the log's file. */
export async function logPages(db: Database, name: string) {
  const [row] = await db.query('SELECT pg_relation_size($1) / 8192 AS pages', [await logOf(db, name)]);
  return Number(row?.pages);
}

export async function manifestOf(db: Database, leaf: string) {
  const [row] = await db.query('SELECT manifest FROM sift.manifests WHERE leaf = $1::regclass', [leaf]);
  const manifest = parseManifest(row?.manifest);
  if (!manifest) throw new Error(`${leaf} has no manifest`);
  return manifest;
}

/** The generation files on disk, as manifests name them. */
export function filesOf({ dataDir }: DataDirIdentity) {
  const folder = join(dataDir, 'mirrors');
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
  return names.filter((name) => name.endsWith('.duckdb')).map((name) => `mirrors/${name}`);
}
