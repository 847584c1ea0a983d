// What a generation's sidecar file says of its sidecars.
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Manifest } from '../mirror/manifest.js';
import type { Workspace } from '../mirror/workspace.js';
import { recipe } from './recipe.js';

/** The file's table of one row and one column, which holds this as JSON. Each rollup is a table named by its id. */
export const CONTENTS_TABLE = 'contents';

const built = z.object({
  recipe,
  rows: z.int(),
  /** For path columns: the file that belongs to each part's file. */
  files: z.record(z.string(), z.string()).optional(),
});
export type Built = z.infer<typeof built>;

/** One that `failed` is tried again by the next generation, the others only when the leaf is rebuilt. */
const refused = z.object({ id: z.string(), why: z.enum(['too large', 'raised', 'failed']) });
export type Refused = z.infer<typeof refused>;

const contents = z.object({ built: z.array(built), refused: z.array(refused) });
export type Contents = z.infer<typeof contents>;

const NO_CONTENTS: Contents = { built: [], refused: [] };

/** Files never change. */
const known: LRUCache<string, Contents> = new LRUCache({ max: 4096 });

/** A sidecar is only ever a short cut, so a file that cannot be read counts as holding none. */
export async function contentsOf(workspace: Workspace, { sidecars }: Manifest): Promise<Contents> {
  if (!sidecars) return NO_CONTENTS;
  const cached = known.get(sidecars.file);
  if (cached) return cached;
  try {
    const reader = await workspace.connection.runAndReadAll(
      `FROM ${await workspace.attach(sidecars.file)}.${CONTENTS_TABLE}`,
    );
    const read = contents.parse(JSON.parse(String(reader.getRows()[0]?.[0])));
    known.set(sidecars.file, read);
    return read;
  } catch {
    return NO_CONTENTS;
  }
}
