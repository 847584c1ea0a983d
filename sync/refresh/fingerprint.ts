// A mirror's fingerprint is a digest of all that a refresh looks at, apart from the entries of the log. If a refresh
// has succeeded, the fingerprint is still what it was before that refresh, and the log has no new entry, then another
// refresh would do nothing. Taking it needs one statement for any number of mirrors, which waits for no lock.
//
// It follows the versions of catalog rows rather than their contents, so it also changes for harmless things, such as
// a GRANT. That costs one needless refresh.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { FILE_EXTENSION, mirrorFolder, namesIn, WISHES } from '../../mirror/layout.js';
import { VERSION } from '../../protocol/calls.js';
import { oid } from '../../protocol/type.js';
import { currentWishFiles } from '../../sidecars/wishes.js';
import type { Mirror } from '../database/mirrors.js';
import type { SyncSession } from '../database/session.js';

/**
 * A mirror's family is the table, its partitions, and its ancestors, which can cover it or exclude its columns. The
 * users' types and functions count only for a mirror that can depend on them, through a column or its --where.
 */
const CATALOG_SQL = `
  WITH RECURSIVE mirrors (mirror, log, is_partial) AS (SELECT * FROM unnest($1::oid[], $2::oid[], $3::boolean[])),
  below (mirror, member) AS (
    SELECT mirror, mirror FROM mirrors
    UNION ALL
    SELECT mirror, inhrelid FROM below JOIN pg_inherits ON inhparent = member),
  above (mirror, member) AS (
    SELECT mirror, inhparent FROM mirrors JOIN pg_inherits ON inhrelid = mirror
    UNION ALL
    SELECT mirror, inhparent FROM above JOIN pg_inherits ON inhrelid = member),
  families AS (
    SELECT mirror, bool_or(has_user_type) AS has_user_type,
      sum(hashtextextended(format('%s %s %s %s %s %s', member, columns,
        (SELECT (xmin, relfilenode) FROM pg_class WHERE oid = member),
        ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = member ORDER BY tgname),
        (SELECT xmin FROM sift.definitions WHERE relation = member),
        (SELECT xmin FROM sift.kept_exclusions WHERE key = member)), 0)) AS versions
    FROM (TABLE below UNION ALL TABLE above) AS members, LATERAL (
      SELECT sum(xmin::text::bigint) AS columns, bool_or(atttypid >= 16384) AS has_user_type
      FROM pg_attribute WHERE attrelid = member AND attnum > 0) AS attributes
    GROUP BY mirror)
  SELECT mirror, (sift.log_state(log)).usable AS "isLogUsable",
    concat_ws(' ', versions, log, (SELECT sum(hashtextextended(manifest, 0)) FROM sift.read_manifests(log, false)),
      CASE WHEN has_user_type OR is_partial THEN (
      SELECT sum(xmin::text::bigint) FROM (
        SELECT xmin FROM pg_enum
        UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0
        UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384
        UNION ALL SELECT xmin FROM pg_namespace WHERE NOT starts_with(nspname, 'pg_')) AS objects (xmin)) END) AS versions
  FROM mirrors JOIN families USING (mirror)`;

const catalogState = z.object({ mirror: oid, isLogUsable: z.boolean().nullable(), versions: z.string() });

/** Undefined if the folder cannot be read, or holds work for later: a draft, or the list of files that wait to go. */
function folderState(path: string): readonly string[] | undefined {
  try {
    const names = namesIn(path);
    const files = names.filter((name) => name !== WISHES).sort();
    if (!files.every((name) => name.endsWith(FILE_EXTENSION))) return undefined;
    const wishes = names.includes(WISHES) ? currentWishFiles(path).toSorted() : [];
    return [...files.map((name) => `${name} ${statSync(join(path, name)).size}`), ...wishes];
  } catch {
    return undefined;
  }
}

/** By the mirror's oid. A mirror has none while a refresh may find work that comes only from the passing of time. */
export async function fingerprintsOf(
  session: SyncSession,
  dataDir: string,
  database: string,
  mirrors: readonly Mirror[],
): Promise<ReadonlyMap<number, string>> {
  const fingerprints = new Map<number, string>();
  if (mirrors.length === 0) return fingerprints;
  const states = await session.rows(
    catalogState,
    CATALOG_SQL,
    mirrors.map((each) => each.oid),
    mirrors.map(({ log }) => log),
    mirrors.map(({ options }) => options.layout?.where !== undefined),
  );
  for (const { mirror, isLogUsable, versions } of states) {
    if (!isLogUsable) continue;
    const files = folderState(join(dataDir, mirrorFolder(database, mirror)));
    if (!files) continue;
    const state = JSON.stringify([VERSION, versions, files]);
    fingerprints.set(mirror, createHash('sha256').update(state).digest('base64url'));
  }
  return fingerprints;
}
