// Works out which of a mirror's old files an open snapshot may still need.
//
// A snapshot needs a file if it was taken after the file was published, and before the file was replaced. PostgreSQL
// shows only each session's xmin, which bounds that time from below. The bound from above comes from watching: a reader
// that one collection has seen cannot need a file that was written after that collection.
//
// A session can take a later snapshot without any sign of it, as inside a procedure. If it then finds a file gone, its
// query takes the normal plan.
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { SyncSession } from '../database/session.js';

/**
 * This file in a mirror's folder records, for each reader, the time of the newest file that was there when the reader
 * was first seen. Losing it only delays deletion.
 */
export const SIGHTINGS = 'readers.json';
const sightings = z.record(z.string(), z.number());

/**
 * When a file was first found unused: `at` in seconds since 1970, and an `xid` past every transaction that had
 * committed.
 */
export const unusedSince = z.object({ xid: z.string().regex(/^\d+$/), at: z.number() });
export type UnusedSince = z.infer<typeof unusedSince>;

/**
 * Each reader that is older than some of the unused files, with their names. A transaction is a reader, and so is its
 * running statement, which under READ COMMITTED has a later snapshot. The start counts besides the xmin, because one
 * long writer holds back the xmin of every later snapshot. A standby's feedback has no start.
 */
const READERS_SQL = `
  SELECT concat_ws(' ', pid, backend_xmin, extract(epoch FROM start)) AS key, array_agg(DISTINCT name) AS names
  FROM pg_stat_activity,
    LATERAL (SELECT xact_start UNION SELECT query_start WHERE state = 'active' AND query_start > xact_start) AS s (start),
    unnest($1::text[], $2::xid8[], $3::float8[]) AS unused (name, xid, at)
  WHERE coalesce(datname = current_database(), true) AND pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'
    AND age(backend_xmin) > age(xid::xid) AND coalesce(start <= to_timestamp(at), true)
  GROUP BY 1`;

const reader = z.object({ key: z.string(), names: z.array(z.string()) });

function readSightings(path: string): z.infer<typeof sightings> {
  try {
    return sightings.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return {};
  }
}

/**
 * Returns those of the `unused` files that a snapshot may need, and records the readers that it sees. `names` lists all
 * the generation files at `path`. The session must hold the mirror's lock, so that none is being written.
 */
export async function neededFiles(
  session: SyncSession,
  path: string,
  names: readonly string[],
  unused: ReadonlyMap<string, UnusedSince>,
): Promise<ReadonlySet<string>> {
  const since = [...unused.values()];
  const values = [[...unused.keys()], since.map(({ xid }) => xid), since.map(({ at }) => at)];
  const readers = unused.size > 0 ? await session.rows(reader, READERS_SQL, ...values) : [];
  const record = join(path, SIGHTINGS);
  if (readers.length === 0) {
    rmSync(record, { force: true });
    return new Set();
  }

  // Files are compared only with each other, since their clock may differ from this process's and from PostgreSQL's.
  const times = new Map(names.map((name) => [name, statSync(join(path, name), { throwIfNoEntry: false })?.mtimeMs]));
  const timeOf = (name: string): number => times.get(name) ?? 0;
  const newest = names.reduce((latest, name) => Math.max(latest, timeOf(name)), 0);
  const known = readSightings(record);
  const sightingOf = (key: string): number => known[key] ?? newest;
  try {
    writeFileSync(record, JSON.stringify(Object.fromEntries(readers.map(({ key }) => [key, sightingOf(key)]))));
  } catch {
    // The disk is full, which must not stop the collection that frees it.
  }
  return new Set(readers.flatMap((each) => each.names.filter((name) => timeOf(name) <= sightingOf(each.key))));
}
