// Counts the runs that a sidecar would have served, and wishes for it after a few. It also renews the wishes of the
// sidecars that runs use.
import { dirname, join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { partsIn } from '../mirror/manifest.js';
import { type OpenRelation, rowsIn } from '../mirror/relation.js';
import type { CandidateScan } from './candidate.js';
import { recipesFor } from './proposals.js';
import { idsServedBy, type Recipe } from './recipe.js';
import type { RewrittenFragment } from './use.js';
import { renewWish, writeWish } from './wishes.js';

/** A smaller table is scanned in about the time that any query takes. */
export const FEWEST_ROWS = 2500;
const RUNS_BEFORE_WISH = 3;
const WRITE_EVERY_MS = 60_000;
const REMEMBERED = 10_000;

export class Workload {
  private readonly runs: LRUCache<string, number> = new LRUCache({ max: REMEMBERED });
  private readonly written: LRUCache<string, true> = new LRUCache({ max: REMEMBERED, ttl: WRITE_EVERY_MS });
  private readonly recipes: WeakMap<CandidateScan, readonly Recipe[]> = new WeakMap();

  constructor(readonly dataDir: string) {}

  /** The statement is known to have run at least `leastRuns` times, of which some may have been on the normal plan. */
  notice({ used, scanned }: Pick<RewrittenFragment, 'used' | 'scanned'>, leastRuns: number): void {
    for (const { recipe, relation } of used) {
      for (const path of this.pathsOf(relation)) {
        if (this.isDue(path + recipe.id)) for (const id of idsServedBy(recipe)) renewWish(path, id);
      }
    }
    for (const candidate of scanned) this.count(candidate, leastRuns);
  }

  private count(candidate: CandidateScan, leastRuns: number): void {
    if (rowsIn(candidate.relation) < FEWEST_ROWS) return;
    const recipes = this.recipes.get(candidate) ?? recipesFor(candidate);
    this.recipes.set(candidate, recipes);
    for (const path of this.pathsOf(candidate.relation)) {
      // Runs that the server did not see count only once. They may have had other values, and a recipe that serves just
      // this run's must not be wished for with each new one.
      const credit = (this.runs.get(path + recipes[0]?.id) ?? 0) < RUNS_BEFORE_WISH ? leastRuns : 1;
      for (const [position, recipe] of recipes.entries()) {
        const key = path + recipe.id;
        const runs = Math.max((this.runs.get(key) ?? 0) + 1, credit);
        this.runs.set(key, runs);
        if (runs < RUNS_BEFORE_WISH || !this.isDue(key)) continue;
        writeWish(path, { recipe, unless: recipes.slice(0, position).map(({ id }) => id) });
      }
    }
  }

  /** Whether the wish's file may be written again. Saying yes starts a new waiting time. */
  private isDue(key: string): boolean {
    if (this.written.has(key)) return false;
    this.written.set(key, true);
    return true;
  }

  /**
   * The folders of the relation's mirrors. There can be several, since each inheritance child is a mirror of its own.
   */
  private pathsOf({ leaves }: OpenRelation): ReadonlySet<string> {
    const parts = leaves.flatMap(({ manifest }) => partsIn(manifest).slice(0, 1));
    return new Set(parts.map(({ file }) => join(this.dataDir, dirname(file))));
  }
}
