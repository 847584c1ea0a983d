// Takes sift out of a database. It calls nothing in the shim's library, which may be missing or of another version.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { type RetryOptions, retryOnContention } from './contention.js';
import { lockMirror } from './locks.js';
import type { SyncSession } from './session.js';

/**
 * Describes the objects that dropping the extension would take along and that are not sift's own. As a rule these are
 * users' views of its foreign tables.
 */
export function listDependents(session: SyncSession): Promise<string[]> {
  return session.column(
    z.string(),
    `WITH RECURSIVE ours (classid, objid) AS (
       SELECT tableoid, oid FROM pg_extension WHERE extname = 'sift_fdw'
       UNION
       SELECT d.classid, d.objid FROM ours o JOIN pg_depend d ON (d.refclassid, d.refobjid) = (o.classid, o.objid)
       WHERE d.deptype <> 'n' OR o.classid IN ('pg_foreign_data_wrapper'::regclass, 'pg_foreign_server'::regclass)
     ), dropped (classid, objid, objsubid) AS (
       SELECT classid, objid, 0 FROM ours
       UNION
       SELECT next.* FROM dropped o, LATERAL (
         SELECT classid, objid, objsubid FROM pg_depend
         WHERE (refclassid, refobjid) = (o.classid, o.objid) AND o.objsubid IN (0, refobjsubid)
         UNION ALL
         SELECT refclassid, refobjid, refobjsubid FROM pg_depend
         WHERE (classid, objid) = (o.classid, o.objid) AND deptype = 'i') AS next)
     SELECT pg_describe_object(classid, objid, objsubid) FROM dropped o
     WHERE (classid, objid) NOT IN (TABLE ours)
       AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (o.classid, o.objid) AND deptype = 'i')
     ORDER BY 1`,
  );
}

/**
 * Takes every mirror's lock, which keeps refreshes away until the session ends. Then it drops the capture triggers one
 * table at a time, so that no table stays locked for long.
 */
export async function removeCapture(session: SyncSession, retry: RetryOptions): Promise<void> {
  for (const mirror of await session.column(oid, 'SELECT relation FROM sift.definitions')) {
    await lockMirror(session, mirror, retry.signal);
  }
  const leaves = await session.rows(
    z.object({ name: z.string(), drops: z.string() }),
    `SELECT leaf::regclass::text AS name,
       string_agg(format('DROP TRIGGER IF EXISTS %I ON %s', name, leaf::regclass), '; ') AS drops
     FROM sift.capture_triggers GROUP BY leaf`,
  );
  for (const { name, drops } of leaves) await retryOnContention(name, retry, () => session.run(drops));
}

/** Drops the extension, and with it the change logs, the foreign server and its foreign tables. */
export function dropExtension(session: SyncSession, retry: RetryOptions): Promise<void> {
  return retryOnContention('one of the foreign tables', retry, () => session.run('DROP EXTENSION sift_fdw CASCADE'));
}
