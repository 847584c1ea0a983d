// Brings a mirror up to date, leaf by leaf.
import { type Engine, openEngine } from '../../mirror/engine.js';
import { mirrorFolder } from '../../mirror/layout.js';
import { holdsDeleted, isCompact } from '../../mirror/manifest.js';
import { isOrderWeighed } from '../clustering/cluster.js';
import {
  capturedLeaves,
  countPendingChanges,
  type LoggedMirror,
  type PendingChanges,
  prepareLog,
  resetUnusableLog,
  rotateLog,
  startCapture,
  stopCapture,
} from '../database/capture.js';
import { type RetryOptions, retryOnContention } from '../database/contention.js';
import { withPausableSession } from '../database/guarded-session.js';
import { lockMirror } from '../database/locks.js';
import { leavesOf, type Mirror, requireMirror } from '../database/mirrors.js';
import { Paused, requireUnpaused } from '../database/pause.js';
import {
  databaseIdentity,
  LONGEST_QUIET_MS,
  requirePrimary,
  SyncSession,
  type SyncTarget,
  withExtension,
} from '../database/session.js';
import { correctStatistics } from '../database/statistics.js';
import type { Table } from '../database/tables.js';
import { claimDataDir } from '../files/data-dir.js';
import { collectFolder } from '../files/garbage.js';
import { followDefinition } from '../options/definition.js';
import { hasWantedSidecars } from '../sidecars/build.js';
import { adoptFiles } from './adopt.js';
import { withWorkspace } from './file.js';
import { type Published, publishGeneration, type RefreshOutcome } from './generation.js';
import { describeLeaf, sameColumns } from './leaf.js';
import { hasLayout, leafLayout } from './leaf-layout.js';
import type { BuildWorkers } from './shared-build.js';
import { DEFAULT_SIZES, type Sizes } from './sizes.js';
import { checkLeaf } from './validity.js';

const MOST_LEAVES_AT_ONCE = 4;

export interface Progress {
  /** In heap pages of the whole mirror, as last analysed. `done` may be fractional, and go back after a retry. */
  readonly done: number;
  readonly total: number;
}

export interface RefreshOptions extends RetryOptions {
  /** Also rebuild every leaf that has a delta or a dropped column, so that deleted values leave its files. */
  readonly compact?: boolean;
  /** Like `compact`, but only for the leaves whose files hold a deleted row or a dropped column. */
  readonly purge?: boolean;
  /** Refresh only the leaves that lack a wanted sidecar, or are invalid. Changes in the log alone do not count. */
  readonly onlyForSidecars?: boolean;
  /** The other processes that can share a large build. */
  readonly buildWorkers?: BuildWorkers;
  readonly onProgress?: (progress: Progress) => void;
  readonly sizes?: Partial<Sizes>;
}

/** How many leaves were copied whole, had their log folded, or needed nothing. */
export type RefreshResult = Readonly<Record<RefreshOutcome | 'unchanged', number>>;

/**
 * One refresh of a mirror. `control` is the session that holds the mirror's lock. Each generation is made on another
 * session, which gives way to DDL and to a pause; see database/guarded-session.ts.
 */
class Refresh {
  #engine: Promise<Engine> | undefined;

  constructor(
    private readonly target: SyncTarget,
    private readonly control: SyncSession,
    private readonly folder: string,
    private readonly options: RefreshOptions,
  ) {}

  async run(unprepared: Mirror): Promise<RefreshResult> {
    const { control, options } = this;
    const mirror = await retryOnContention(unprepared.name, options, async () => {
      await followDefinition(control, unprepared);
      return prepareLog(control, await requireMirror(control, unprepared), options);
    });
    const leaves = (await leavesOf(control, mirror)).filter(({ obstacle }) => obstacle === null);
    const pending = await retryOnContention(mirror.name, options, () => countPendingChanges(control, mirror));
    const result = { built: 0, folded: 0, unchanged: 0 };
    const failures: unknown[] = [];
    const total = leaves.reduce((sum, { pages }) => sum + pages, 0);
    const waiting = [...leaves];
    let done = 0;
    const takeLeaves = async (session: SyncSession): Promise<void> => {
      for (let leaf = waiting.shift(); leaf; leaf = waiting.shift()) {
        const { oid, name, pages } = leaf;
        let counted = 0;
        const report = (share: number): void => {
          done += (share - counted) * pages;
          counted = share;
          options.onProgress?.({ done: Math.min(done, total), total });
        };
        const attempt = (): Promise<RefreshOutcome | 'unchanged'> =>
          this.#refreshLeaf(session, mirror, { oid, name }, pending.get(oid), report);
        try {
          report(0);
          const outcome = await retryOnContention(name, options, attempt);
          result[outcome]++;
        } catch (error) {
          // One leaf's failure stops no other leaf, and is no failure at all if the leaf has been dropped meanwhile.
          if (options.signal?.aborted || error instanceof Paused) throw error;
          if ((await leavesOf(session, mirror)).some((each) => each.oid === oid)) failures.push(error);
        }
        report(1);
      }
    };
    // When other workers can share the builds, several leaves are refreshed at once. Each needs a session of its own to
    // watch for a pause.
    const length = Math.min(options.buildWorkers?.size ?? 1, leaves.length, MOST_LEAVES_AT_ONCE) - 1;
    const others = Array.from({ length }, () => SyncSession.with(this.target, takeLeaves, options.signal));
    const outcomes = await Promise.allSettled([takeLeaves(control), ...others]);
    await (await this.#engine)?.close();
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    await this.#releaseFormerLeaves(mirror, leaves);
    await retryOnContention(mirror.name, options, () => rotateLog(control, mirror));
    await collectFolder(control, this.target.dataDir, this.folder);
    if (failures.length > 0) throw failures[0];
    return result;
  }

  async #refreshLeaf(
    control: SyncSession,
    mirror: LoggedMirror,
    leaf: Table,
    pending: PendingChanges | undefined,
    report: (share: number) => void,
  ): Promise<RefreshOutcome | 'unchanged'> {
    const { target, folder } = this;
    const { purge, onlyForSidecars, buildWorkers } = this.options;
    const sizes = { ...DEFAULT_SIZES, ...this.options.sizes };
    await requireUnpaused(control, mirror.oid);
    await startCapture(control, mirror, leaf);
    const description = await describeLeaf(control, leaf);
    // Null facts mean that the log may lack a change. If that is because it has overflowed, this empties it.
    if (description.facts === null) await resetUnusableLog(control, mirror);
    const validity = await checkLeaf(control, target.dataDir, leaf, description);
    const compact = Boolean(this.options.compact || (purge && validity.manifest && holdsDeleted(validity.manifest)));
    const current =
      validity.kind === 'valid' &&
      (!pending || onlyForSidecars) &&
      sameColumns(validity.manifest, description) &&
      hasLayout(validity.manifest, await leafLayout(control, leaf, description, mirror.options.layout)) &&
      isOrderWeighed(target.dataDir, folder, validity.manifest, mirror.options) &&
      (!compact || isCompact(validity.manifest));
    if (current && hasWantedSidecars(target.dataDir, folder, validity.manifest, mirror.options)) return 'unchanged';

    this.#engine ??= openEngine(target.dataDir, {
      memoryLimit: sizes.memoryLimit,
      threads: sizes.parallelism,
      minFreeBytes: target.minFreeBytes,
    });
    const engine = await this.#engine;
    const publish = (session: SyncSession, signal: AbortSignal): Promise<Published> => {
      session.quietLimitMs = Math.min(
        sizes.quietMs.least + sizes.quietMs.perPage * description.pages,
        LONGEST_QUIET_MS,
      );
      let done = 0;
      const onPages = (pages: number): void => {
        done += pages;
        for (const each of [session, this.control]) each.noteProgress();
        report(Math.min(done / Math.max(description.pages, 1), 1));
      };
      return withWorkspace(engine, signal, (workspace) =>
        publishGeneration(
          { target, session, workspace, mirror, leaf, folder, sizes, signal },
          { pending, compact, onPages, buildWorkers },
        ),
      );
    };
    const guard = { watcher: control, mirror: mirror.oid, relations: [leaf.oid, mirror.log] };
    const { outcome, manifest } = await withPausableSession(target, guard, this.options.signal, publish);
    await correctStatistics(target, control, mirror, leaf, manifest, this.options);
    return outcome;
  }

  /** Stops capturing the leaves that have been detached or made unlogged. */
  async #releaseFormerLeaves(mirror: LoggedMirror, leaves: readonly Table[]): Promise<void> {
    const current = new Set(leaves.map(({ oid }) => oid));
    for (const leaf of await capturedLeaves(this.control, mirror)) {
      if (!current.has(leaf.oid))
        await retryOnContention(leaf.name, this.options, () => stopCapture(this.control, leaf));
    }
  }
}

/** Like `refreshMirror`, for a caller whose session `control` holds the mirror's lock already. */
export async function refreshLocked(
  target: SyncTarget,
  control: SyncSession,
  table: Table,
  options: RefreshOptions,
): Promise<RefreshResult> {
  await requirePrimary(control);
  const folder = mirrorFolder(await databaseIdentity(control), table.oid);
  const mirror = await requireMirror(control, table);
  await requireUnpaused(control, table.oid);
  await claimDataDir(control, target.dataDir);
  await adoptFiles(control, target.dataDir, folder);
  return new Refresh(target, control, folder, options).run(mirror);
}

/** Returns once the mirror holds every change that was committed before the call. Waits for another refresh. */
export function refreshMirror(target: SyncTarget, table: Table, options: RefreshOptions = {}): Promise<RefreshResult> {
  const refresh = async (control: SyncSession): Promise<RefreshResult> => {
    await lockMirror(control, table.oid, options.signal);
    return refreshLocked(target, control, table, options);
  };
  return withExtension(target, refresh, options.signal);
}
