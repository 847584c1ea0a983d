// Makes and publishes one leaf's next generation, in one REPEATABLE READ transaction. The log entries that it deletes
// are exactly those whose changes its snapshot saw, so every other snapshot finds a manifest and a log that agree.
import { Decline } from '../kernels/decline.js';
import { isMisfit } from '../mirror/csv.js';
import { FORMAT, type Manifest, rowCount, total } from '../mirror/manifest.js';
import { buildBase, type OnPages } from './build.js';
import { type Backlog, changedRows, forgetLogged, type LoggedMirror } from './capture.js';
import { buildWithCrew, type Crew, isWorthSharing } from './crew.js';
import { isOutOfMemory } from './file.js';
import { foldLog, readChanges } from './fold.js';
import { columnFacts, describeLeaf, judgeLeaf, sameColumns } from './leaf.js';
import { Overtaken } from './locks.js';
import { makeSidecars, type Previous } from './sidecars.js';
import type { LeafTask } from './task.js';

/** The delta is rewritten by each refresh and slows each scan. Past this share of the base, the base is rebuilt. */
const COMPACT_AT = 0.2;

export type Outcome = 'built' | 'folded';

export interface GenerationOptions {
  readonly backlog: Backlog | undefined;
  readonly compact: boolean;
  readonly onPages: OnPages;
  readonly crew?: Crew;
}

function isWorthFolding(manifest: Manifest, backlog: Backlog | undefined, pages: number): boolean {
  const { base, delta } = manifest;
  const pending = backlog ? changedRows(backlog, rowCount(manifest) / Math.max(pages, 1)) : 0;
  const churn = Math.max(delta?.rows ?? 0, total(delta?.lost ?? [])) + pending;
  return churn < COMPACT_AT * total(base.map(({ rows }) => rows));
}

/** Undefined if only a build will do. */
async function tryFolding(
  task: LeafTask,
  backlog: Backlog | undefined,
): Promise<{ readonly parts: Pick<Manifest, 'base' | 'delta'>; readonly previous: Previous } | undefined> {
  const verdict = await judgeLeaf(task.session, task.target.dataDir, task.leaf, task.description);
  if (verdict.kind === 'invalid' || !isWorthFolding(verdict.manifest, backlog, task.description.pages)) {
    return undefined;
  }
  try {
    const { manifest } = verdict;
    const changes = await readChanges(task);
    const parts = { base: manifest.base, delta: await foldLog(task, manifest, changes) };
    return { parts, previous: { manifest, changes } };
  } catch (error) {
    // An old file cannot be read, old and new values have no encoding in common, or they are too wide for one file.
    const unreadable = error instanceof Decline || (error instanceof Error && /checksum/i.test(error.message));
    if (unreadable || isMisfit(error) || isOutOfMemory(error)) return undefined;
    throw error;
  }
}

export async function publishGeneration(
  mirror: LoggedMirror,
  undescribed: Omit<LeafTask, 'description'>,
  { backlog, compact, onPages, crew }: GenerationOptions,
): Promise<Outcome> {
  const { session, leaf } = undescribed;
  await session.run('BEGIN ISOLATION LEVEL REPEATABLE READ');
  const description = await describeLeaf(session, leaf);
  if (description.facts === null) throw new Overtaken();
  const task = { ...undescribed, description };

  const folded = compact ? undefined : await tryFolding(task, backlog);
  const bare: Manifest = {
    format: FORMAT,
    facts: description.facts,
    columns: columnFacts(description),
    ...(folded?.parts ?? {
      base: await (crew && isWorthSharing(task) ? buildWithCrew(task, crew, onPages) : buildBase(task, onPages)),
    }),
    writtenAt: Date.now(),
  };
  const manifest: Manifest = { ...bare, sidecars: await makeSidecars(task, bare, folded?.previous) };

  const after = await describeLeaf(session, leaf);
  if (after.facts !== description.facts || !sameColumns(after, description)) throw new Overtaken();
  await forgetLogged(session, mirror, leaf.oid);
  await session.run("SELECT sift.put('sift.manifests', $1, $2)", leaf.oid, JSON.stringify(manifest));
  await session.run('COMMIT');
  return folded ? 'folded' : 'built';
}
