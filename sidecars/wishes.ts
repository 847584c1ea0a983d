// The server asks for sidecars by leaving files in the mirror's folder, which the next refresh reads. So a query never
// writes to PostgreSQL, and a standby can ask too. A file's time is when a query last wanted or used its sidecar.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { randomName, WISHES } from '../mirror/layout.js';
import { recipe } from './recipe.js';

const UNUSED_MS: number = 14 * 24 * 3600_000;
const MOST_WISHES = 100;
/** A run counts half as much after this long. */
const HALF_LIFE_MS: number = 24 * 3600_000;

const demand = z.object({
  /** The runs that wanted or used the sidecar, each weighed by its age at the time `at`. */
  runs: z.number().nonnegative(),
  at: z.number(),
  /** The mean time of the recent runs that had to do without it. */
  msPerRun: z.number().nonnegative(),
});

const wish = z.object({
  recipe,
  /** The ids of better recipes for the same queries. If one of them is built, this one is not. */
  unless: z.array(z.string()),
  demand: demand.optional(),
});
export type Wish = z.infer<typeof wish>;

/** The runs since a wish was last written. */
export interface RecentRuns {
  /** Those that read the sidecar. */
  readonly served: number;
  /** Those that had to do without it, and the time that they took together. */
  readonly unserved: number;
  readonly ms: number;
}

/** What remains of an amount that was measured at the time `at`. */
export function faded(amount: number, at: number): number {
  return amount * 0.5 ** (Math.max(Date.now() - at, 0) / HALF_LIFE_MS);
}

/** The time that the sidecar saves, or would save, in about a day's runs. */
export function savedMs({ demand }: Wish): number {
  return demand ? faded(demand.runs, demand.at) * demand.msPerRun : 0;
}

/** A run that reads the sidecar counts for as much time as those took that did not. */
function demandAfter(before: Wish['demand'], { served, unserved, ms }: RecentRuns): Wish['demand'] {
  const runs = before ? faded(before.runs, before.at) : 0;
  const earlierMs = before?.msPerRun ?? 0;
  const msPerRun = unserved > 0 ? (runs * earlierMs + ms) / (runs + unserved) : earlierMs;
  return { runs: runs + served + unserved, at: Date.now(), msPerRun };
}

function pathOf(mirrorPath: string, name: string): string {
  return join(mirrorPath, WISHES, `${name}.json`);
}

/** Writes a file among the mirror's wishes. It has another name at first, so that a refresh never reads half of it. */
export function writeWishFile(mirrorPath: string, name: string, content: object): void {
  const aside = join(mirrorPath, WISHES, randomName());
  // Not recursive: the folder of a dropped mirror must not come back.
  if (!statSync(join(mirrorPath, WISHES), { throwIfNoEntry: false }))
    mkdirSync(join(mirrorPath, WISHES), { mode: 0o700 });
  writeFileSync(aside, JSON.stringify(content));
  renameSync(aside, pathOf(mirrorPath, name));
}

/** Undefined if the file is missing or holds something else. */
export function readWishFile<T>(schema: z.ZodType<T>, path: string): T | undefined {
  try {
    return schema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/**
 * Adds runs to a wish, which also keeps it from lapsing. If there is no such wish, `wanted` becomes one. A declared or
 * default sidecar has none.
 */
export function addRuns(mirrorPath: string, id: string, runs: RecentRuns, wanted: Wish | undefined): void {
  const before = readWishFile(wish, pathOf(mirrorPath, id));
  const current = wanted ?? before;
  if (current) writeWishFile(mirrorPath, id, { ...current, demand: demandAfter(before?.demand, runs) });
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
  return currentWishFiles(mirrorPath).flatMap((path) => readWishFile(wish, path) ?? []);
}
