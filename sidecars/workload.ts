// Tallies what runs would have gained from: the sidecars that they used or lacked, and the filters of their scans. From
// time to time it adds the tallies to the mirrors' wishes, where the next refresh finds them.
import { dirname, join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { at } from '../kernels/value.js';
import { partsIn, total } from '../mirror/manifest.js';
import { type OpenRelation, rowsIn } from '../mirror/relation.js';
import type { CandidateScan } from './candidate.js';
import { addPattern, addToNotes, type Pattern, patternOf, sampleOf } from './filters.js';
import { generalRecipesFor, recipesFor } from './proposals.js';
import { idsServedBy, type Recipe } from './recipe.js';
import type { RewrittenFragment, SidecarUse } from './use.js';
import { addRuns, type RecentRuns, type Wish } from './wishes.js';

/** A smaller table is scanned in about the time that any query takes. */
export const FEWEST_ROWS = 2500;
/** No order of a leaf with fewer rows lets a scan skip enough to matter. */
export const FEWEST_CLUSTERED_ROWS = 32_768;
const RUNS_BEFORE_WISH = 3;
const LONG_SCAN_MS = 50;
const SCANS_BEFORE_NOTES = 8;
const WRITE_EVERY_MS = 60_000;
/** A tally is also written whenever its runs have grown by this factor, so that an early refresh knows of most. */
const WRITE_AT_GROWTH = 1.25;
const REMEMBERED = 10_000;

const NO_RUNS: RecentRuns = { served: 0, unserved: 0, ms: 0 };

/** What is yet to be written to one file, and when to write it. */
class Tally<T> {
  runs = 0;
  private writtenAt = Infinity;

  constructor(
    public recent: T,
    private dueAtRun: number,
  ) {}

  /** If it has never been written, makes it due at once. */
  hasten(): void {
    if (this.writtenAt === Infinity) this.dueAtRun = 0;
  }

  /** Saying yes starts a new waiting time. */
  isDue(): boolean {
    if (this.runs < this.dueAtRun && Date.now() < this.writtenAt + WRITE_EVERY_MS) return false;
    this.dueAtRun = this.runs * WRITE_AT_GROWTH;
    this.writtenAt = Date.now();
    return true;
  }
}

/** After a long scan the statement may be left to the normal plan, so that the server would never see a third run. */
function runsBeforeWish(ms: number): number {
  return ms < LONG_SCAN_MS ? RUNS_BEFORE_WISH : RUNS_BEFORE_WISH - 1;
}

/** Whether the sidecar has a row for each of the table's, in their order, so that a scan of it skips the same ones. */
function followsRows({ recipe }: SidecarUse): boolean {
  return recipe.states.length === 0;
}

export class Workload {
  /** By the mirror's folder and the recipe's id. */
  private readonly wishes: LRUCache<string, Tally<RecentRuns>> = new LRUCache({ max: REMEMBERED });
  /** By the mirror's folder. */
  private readonly scans: LRUCache<string, Tally<Map<string, Pattern>>> = new LRUCache({ max: REMEMBERED });
  private readonly recipes: WeakMap<CandidateScan, readonly Recipe[]> = new WeakMap();
  /** By the mirrors' folders and a general recipe's id: the one variant that runs have had so far. */
  private readonly variants: LRUCache<string, object | 'several'> = new LRUCache({ max: REMEMBERED });

  constructor(readonly dataDir: string) {}

  /**
   * The statement is known to have run at least `leastRuns` times, of which some may have been on the normal plan. `ms`
   * is the time that this run spent in DuckDB, which its scans share by their rows.
   */
  notice({ used, scanned }: Pick<RewrittenFragment, 'used' | 'scanned'>, leastRuns: number, ms: number): void {
    const usesOf = ({ relation }: CandidateScan): readonly SidecarUse[] =>
      used.filter((use) => use.relation === relation);
    const readingRows = scanned.filter((candidate) => usesOf(candidate).every(followsRows));
    const answering = used.filter((use) => !readingRows.some(({ relation }) => relation === use.relation));
    const rows = total([
      ...readingRows.map(({ relation }) => rowsIn(relation)),
      ...answering.map((use) => use.mostRows),
    ]);

    for (const use of used) this.countUse(use);
    for (const candidate of scanned) {
      const uses = usesOf(candidate);
      const read = readingRows.includes(candidate) ? rowsIn(candidate.relation) : (uses[0]?.mostRows ?? 0);
      this.countWant(candidate, uses, leastRuns, (ms * read) / rows);
    }
    for (const candidate of readingRows) {
      this.countScan(candidate.relation, () =>
        patternOf(sampleOf(candidate), (ms * rowsIn(candidate.relation)) / rows),
      );
    }
    for (const { relation, mostRows } of answering) {
      this.countScan(relation, () =>
        patternOf({ access: 'sidecar', filters: [], rows: rowsIn(relation), at: Date.now() }, (ms * mostRows) / rows),
      );
    }
  }

  /**
   * A run that reads a union of wishes renews only the wish for what it has read. The others may hold the literals of
   * queries that nobody runs any more, and must lapse.
   */
  private countUse({ recipe, needed, relation }: SidecarUse): void {
    const own = recipe.members && needed ? { recipe: needed, unless: [] } : undefined;
    const { id } = own?.recipe ?? recipe;
    for (const path of this.pathsOf(relation)) {
      this.tallyOf(path, id).hasten();
      this.count(path, id, { ...NO_RUNS, served: 1 }, recipe.members?.includes(id) ? undefined : own);
    }
  }

  private countWant(candidate: CandidateScan, uses: readonly SidecarUse[], leastRuns: number, ms: number): void {
    if (rowsIn(candidate.relation) < FEWEST_ROWS) return;
    const recipes = this.recipes.get(candidate) ?? [...this.generalRecipes(candidate), ...recipesFor(candidate)];
    this.recipes.set(candidate, recipes);
    const served = uses.flatMap(({ recipe }) => idsServedBy(recipe));
    for (const path of this.pathsOf(candidate.relation)) {
      const tallies = recipes.map(({ id }) => this.tallyOf(path, id));
      const seen = tallies[0]?.runs ?? 0;
      // A later recipe may hold this run's values. Until a second run has wanted it, it must not keep out one that serves all.
      const proven = recipes.filter((_, position) => position === 0 || at(tallies, position).runs > 0);
      for (const [position, recipe] of recipes.entries()) {
        if (served.includes(recipe.id)) continue;
        const tally = at(tallies, position);
        // For the same reason, runs that the server did not see count for it only if it would have served all that it saw.
        const isFrequent = position === 0 ? leastRuns >= runsBeforeWish(ms) : seen > 0 && leastRuns >= RUNS_BEFORE_WISH;
        if (tally.runs >= seen && (isFrequent || leastRuns === Infinity)) tally.hasten();
        const unless = recipes
          .slice(0, position)
          .filter((each) => proven.includes(each))
          .map(({ id }) => id);
        this.count(path, recipe.id, { ...NO_RUNS, unserved: 1, ms }, { recipe, unless });
      }
    }
  }

  /** Those that runs have wanted in more than one variant. */
  private generalRecipes(candidate: CandidateScan): readonly Recipe[] {
    return generalRecipesFor(candidate).flatMap(({ recipe, variant }) => {
      const key = [...this.pathsOf(candidate.relation), recipe.id].join();
      const isSame = (this.variants.get(key) ?? variant) === variant;
      this.variants.set(key, isSame ? variant : 'several');
      return isSame ? [] : [recipe];
    });
  }

  private tallyOf(path: string, id: string): Tally<RecentRuns> {
    const tally = this.wishes.get(path + id) ?? new Tally(NO_RUNS, RUNS_BEFORE_WISH);
    this.wishes.set(path + id, tally);
    return tally;
  }

  private count(path: string, id: string, run: RecentRuns, wanted?: Wish): void {
    const tally = this.tallyOf(path, id);
    const { served, unserved, ms } = tally.recent;
    tally.recent = { served: served + run.served, unserved: unserved + run.unserved, ms: ms + run.ms };
    tally.runs++;
    if (!tally.isDue()) return;
    addRuns(path, id, tally.recent, wanted);
    tally.recent = NO_RUNS;
  }

  private countScan(relation: OpenRelation, scan: () => Pattern): void {
    if (rowsIn(relation) < FEWEST_CLUSTERED_ROWS) return;
    const pattern = scan();
    for (const path of this.pathsOf(relation)) {
      const tally = this.scans.get(path) ?? new Tally(new Map<string, Pattern>(), SCANS_BEFORE_NOTES);
      this.scans.set(path, tally);
      addPattern(tally.recent, pattern);
      tally.runs++;
      if (tally.isDue() && addToNotes(path, [...tally.recent.values()])) tally.recent.clear();
    }
  }

  /**
   * The folders of the relation's mirrors. There can be several, since each inheritance child is a mirror of its own.
   */
  private pathsOf({ leaves }: OpenRelation): ReadonlySet<string> {
    const parts = leaves.flatMap(({ manifest }) => partsIn(manifest).slice(0, 1));
    return new Set(parts.map(({ file }) => join(this.dataDir, dirname(file))));
  }
}
