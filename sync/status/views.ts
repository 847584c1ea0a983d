// What `sift duck` shows: each mirror's current generations, with the names and types that PostgreSQL has for them.
import { z } from 'zod';
import type { NamedColumn } from '../../mirror/leaf.js';
import type { Manifest } from '../../mirror/manifest.js';
import type { ViewSource } from '../../mirror/views.js';
import { countPendingChanges } from '../database/capture.js';
import { isContention } from '../database/contention.js';
import { leavesOf, type Mirror, readMirrors } from '../database/mirrors.js';
import { type SyncSession, type SyncTarget, withExtension } from '../database/session.js';
import { describeLeaf } from '../refresh/leaf.js';
import { checkLeaf } from '../refresh/validity.js';

export interface ViewSources {
  readonly sources: readonly ViewSource[];
  readonly notes: readonly string[];
}

/**
 * What the mirror's view is made from, or the reason why it can have none. One invalid leaf is such a reason, because a
 * view of part of a table would be taken for all of it.
 */
async function sourceOf(session: SyncSession, dataDir: string, mirror: Mirror): Promise<ViewSource | string> {
  const manifests: Manifest[] = [];
  let described: readonly NamedColumn[] = [];
  for (const leaf of await leavesOf(session, mirror)) {
    if (leaf.obstacle !== null) return `${leaf.name} ${leaf.obstacle}`;
    const description = await describeLeaf(session, leaf);
    const validity = await checkLeaf(session, dataDir, leaf, description);
    if (validity.kind === 'invalid') return `${leaf.name} ${validity.problem}; run \`sift refresh\``;
    const held = validity.manifest.columns;
    if (!description.columns.every(({ name, facts }) => held.find((each) => each.name === name)?.facts === facts)) {
      return `${leaf.name} has a column that was renamed; run \`sift refresh\``;
    }
    manifests.push(validity.manifest);
    described = description.columns;
  }
  if (described.length === 0) return 'it has no partition or column to show';
  const { schema, table, order } = await session.value(
    z.object({ schema: z.string(), table: z.string(), order: z.array(z.string()) }),
    `SELECT json_build_object('schema', nspname, 'table', relname,
       'order', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum))
     FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1`,
    mirror.oid,
  );
  return { schema, table, manifests, columns: order.flatMap((name) => described.filter((each) => each.name === name)) };
}

/** A source for each mirror that can be shown, and notes for the user on what is left out. */
export function readViewSources(target: SyncTarget): Promise<ViewSources> {
  return withExtension(target, async (session) => {
    const sources: ViewSource[] = [];
    const notes: string[] = [];
    for (const mirror of await readMirrors(session)) {
      try {
        const source = await sourceOf(session, target.dataDir, mirror);
        if (typeof source === 'string') {
          notes.push(`${mirror.name} is left out: ${source}`);
          continue;
        }
        sources.push(source);
        const where = mirror.options.layout?.where;
        if (where) notes.push(`${mirror.name} has only the rows where ${where.text}`);
        if (source.manifests.some(({ predicate }) => predicate))
          notes.push(`${mirror.name} has only the rows of its --where`);
        if ((await countPendingChanges(session, mirror)).size > 0)
          notes.push(`${mirror.name} lacks the changes since its last refresh`);
      } catch (error) {
        if (!isContention(error)) throw error;
        notes.push(`${mirror.name} is locked by another transaction`);
      }
    }
    return { sources, notes };
  });
}
