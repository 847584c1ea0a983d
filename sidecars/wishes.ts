// The server asks for sidecars by leaving files in the mirror's folder, which the next refresh reads. So a query never
// writes to PostgreSQL, and a standby can ask too. A file's time is when a query last wanted or used its sidecar.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { randomName, WISHES } from '../mirror/layout.js';
import { recipe } from './recipe.js';

const UNUSED_MS: number = 14 * 24 * 3600_000;
const MOST_WISHES = 100;

const wish = z.object({
  recipe,
  /** The ids of better recipes for the same queries. If one of them is built, this one is not. */
  unless: z.array(z.string()),
});
export type Wish = z.infer<typeof wish>;

function pathOf(mirrorPath: string, id: string): string {
  return join(mirrorPath, WISHES, `${id}.json`);
}

/** Writes the file under another name first, so that a refresh never reads half of it. */
export function writeWish(mirrorPath: string, wanted: Wish): void {
  const path = pathOf(mirrorPath, wanted.recipe.id);
  const aside = `${path}.${randomName()}`;
  // Not recursive: the folder of a dropped mirror must not come back.
  if (!statSync(join(mirrorPath, WISHES), { throwIfNoEntry: false }))
    mkdirSync(join(mirrorPath, WISHES), { mode: 0o700 });
  writeFileSync(aside, JSON.stringify(wanted));
  renameSync(aside, path);
}

/**
 * Records that a query has used the sidecar, which keeps its wish from lapsing. A declared or default sidecar has no
 * wish.
 */
export function renewWish(mirrorPath: string, id: string): void {
  const [path, now] = [pathOf(mirrorPath, id), new Date()];
  if (statSync(path, { throwIfNoEntry: false })) utimesSync(path, now, now);
}

function readWish(path: string): readonly Wish[] {
  try {
    return [wish.parse(JSON.parse(readFileSync(path, 'utf8')))];
  } catch {
    return [];
  }
}

/** The wishes' paths, the most recently wanted first. Deletes the wishes that have lapsed. */
export function currentWishFiles(mirrorPath: string): readonly string[] {
  const folder = join(mirrorPath, WISHES);
  const names = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder) : [];
  const files = names
    .map((name) => join(folder, name))
    .map((path) => ({ path, at: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.at - a.at);
  return files.flatMap(({ path, at }, position) => {
    if (position < MOST_WISHES && at > Date.now() - UNUSED_MS) return [path];
    rmSync(path, { force: true });
    return [];
  });
}

export function currentWishes(mirrorPath: string): readonly Wish[] {
  return currentWishFiles(mirrorPath).flatMap(readWish);
}
