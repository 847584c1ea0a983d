// Rewrites a run's fragment to read sidecars in place of tables.
import { Decline } from '../kernels/decline.js';
import type { Sql } from '../kernels/sql.js';
import { partsOf, type Rows, type Value } from '../kernels/value.js';
import type { OpenLeaf } from '../mirror/leaf.js';
import { type OpenRelation, rowsIn } from '../mirror/relation.js';
import type { Workspace } from '../mirror/workspace.js';
import { parameterValue, type RunInputs } from '../translate/emit/fragment.js';
import type { Fragment } from '../translate/fragment.js';
import { type CandidateScan, candidateOf, rewriteScan, type ScanRewrite } from './candidate.js';
import { type Built, contentsOf } from './contents.js';
import type { LookupClient } from './lookup-client.js';
import { pathRows } from './paths/read.js';
import { conformed, type Recipe, type State } from './recipe.js';
import { rollupRows } from './rollup/read.js';
import { rewriteSearchedScan } from './search/read.js';

/** A smaller rollup takes no longer to read than an empty one. */
const FEW_GROUPS = 2048;

/** One recipe, as each leaf that has it built it. */
interface Available {
  readonly recipe: Recipe;
  readonly leaves: Map<OpenLeaf, Built>;
  rows: number;
}

export interface Use {
  readonly recipe: Recipe;
  readonly relation: OpenRelation;
  /** The leaves that have it. */
  readonly leaves: readonly OpenLeaf[];
  /** What stands in for the scan. */
  readonly rows: Rows;
  /** Whether the edges of a range still come from the table. */
  readonly readsRows: boolean;
}

export interface Rewritten {
  readonly fragment: Fragment;
  readonly tables: readonly Rows[];
  readonly used: readonly Use[];
  /** The product of the numbers of rows that its scans read. */
  readonly joinRowBound: number;
  /** Whether the scans find those rows among many others, which takes DuckDB's optimiser. */
  readonly needsOptimiser: boolean;
  /** The scans that no small rollup could replace. */
  readonly scanned: readonly CandidateScan[];
}

/** Rollups before path columns, and the smallest first. */
async function availableFor(workspace: Workspace, relation: OpenRelation): Promise<readonly Available[]> {
  const found = new Map<string, Available>();
  for (const leaf of relation.leaves) {
    for (const built of (await contentsOf(workspace, leaf.manifest)).built) {
      if (built.recipe.kind === 'search') continue;
      const available = found.get(built.recipe.id) ?? { recipe: built.recipe, leaves: new Map(), rows: 0 };
      found.set(built.recipe.id, available);
      available.leaves.set(leaf, built);
      available.rows += built.rows;
    }
  }
  const turn = ({ recipe }: Available): number => Number(recipe.kind === 'paths');
  return [...found.values()].sort((a, b) => turn(a) - turn(b) || a.rows - b.rows);
}

export function covers(stored: Recipe, needed: Recipe): boolean {
  return (
    stored.expansions.join() === needed.expansions.join() &&
    needed.keys.every((key) => stored.keys.includes(key)) &&
    needed.states.every(({ value }) => stored.states.some((state) => state.value.name === value.name))
  );
}

function rewriteOnto(candidate: CandidateScan, stored: Recipe): ScanRewrite | undefined {
  // Far cheaper than the rewrite, and it turns most sidecars away.
  const hasColumns = [...candidate.inputs.values()].every(({ name }) =>
    stored.inputs.some((input) => input.name === name),
  );
  const holds = (value: Value): boolean => partsOf(value).every((part) => stored.keys.includes(part.text));
  // A day stands in under its timestamp's name, so one reading cannot have both. Nor is it needed then.
  const takesDays = (day: Value, instant: Value): boolean => stored.kind === 'rollup' && holds(day) && !holds(instant);
  const takesState = ({ value }: State): boolean => stored.states.some((state) => state.value.name === value.name);
  const rewrite = hasColumns
    ? rewriteScan(candidate, { kind: stored.kind, takes: (_, value) => holds(value), takesDays, takesState })
    : undefined;
  const { columns, rows } = candidate.relation;
  return rewrite && covers(stored, rewrite.recipe) && conformed(rewrite.recipe, columns, rows) ? rewrite : undefined;
}

async function rowsFor(
  workspace: Workspace,
  candidate: CandidateScan,
  rewrite: ScanRewrite,
  { recipe, leaves }: Available,
): Promise<Rows> {
  const { relation, fragment, run } = candidate;
  if (recipe.kind === 'paths') {
    const files = Object.assign({}, ...[...leaves.values()].map((built) => built.files));
    return pathRows(workspace, rewrite, relation, ({ part }) => files[part.file]);
  }
  const tables = new Map<OpenLeaf, Sql>();
  for (const leaf of leaves.keys()) {
    const { sidecars } = leaf.manifest;
    if (sidecars) tables.set(leaf, await workspace.tableOf(sidecars.file, recipe.id));
  }
  return rollupRows(workspace, {
    ...rewrite,
    relation,
    tables,
    edgeOf: ({ edge }) => parameterValue(fragment, run, edge),
  });
}

/** The sidecar's rows, and those that it does not stand for. */
function rowsBeside(relation: OpenRelation, { rows, leaves }: Available): number {
  return rows + rowsIn({ ...relation, leaves: relation.leaves.filter((leaf) => !leaves.has(leaf)) });
}

function withStandIn(
  before: Rewritten,
  { program, table, attnums }: Pick<ScanRewrite, 'program' | 'table' | 'attnums'>,
  use: Use,
): Rewritten {
  const need = { table, range: table.id, columns: attnums, types: use.rows.values.map(({ type }) => type) };
  return {
    ...before,
    fragment: { ...before.fragment, program, tables: [...before.fragment.tables, need] },
    tables: [...before.tables, use.rows],
    used: [...before.used, use],
  };
}

async function replaceSearched(
  workspace: Workspace,
  candidate: CandidateScan,
  before: Rewritten,
  lookupClient: LookupClient | undefined,
): Promise<Rewritten> {
  const rewrite = await rewriteSearchedScan(workspace, candidate, lookupClient);
  const { relation } = candidate;
  if (!rewrite) return { ...before, joinRowBound: before.joinRowBound * rowsIn(relation) };
  const { recipe, rows, most, readsFiles } = rewrite;
  const use = { recipe, rows, relation, leaves: relation.leaves, readsRows: readsFiles };
  const joinRowBound = before.joinRowBound * Math.max(most, 1);
  return { ...withStandIn(before, rewrite, use), joinRowBound, needsOptimiser: before.needsOptimiser || readsFiles };
}

async function replaceScan(workspace: Workspace, candidate: CandidateScan, before: Rewritten): Promise<Rewritten> {
  for (const available of await availableFor(workspace, candidate.relation)) {
    const rewrite = rewriteOnto(candidate, available.recipe);
    if (!rewrite) continue;
    const rows = await rowsFor(workspace, candidate, rewrite, available).catch((error: unknown) => {
      if (!(error instanceof Decline)) throw error;
    });
    if (!rows) continue;
    const edges = rewrite.items.some(({ kind }) => kind === 'day');
    const { recipe, leaves } = available;
    const use = { recipe, relation: candidate.relation, leaves: [...leaves.keys()], rows, readsRows: edges };
    return {
      ...withStandIn(before, rewrite, use),
      joinRowBound:
        before.joinRowBound * (edges ? rowsIn(candidate.relation) : rowsBeside(candidate.relation, available)),
      scanned: available.rows > FEW_GROUPS ? [...before.scanned, candidate] : before.scanned,
    };
  }
  return {
    ...before,
    scanned: [...before.scanned, candidate],
    joinRowBound: before.joinRowBound * rowsIn(candidate.relation),
  };
}

/** Without a lookup client, a search's SQL may lack its words. That suits a description that shows no SQL. */
export async function withSidecars(
  workspace: Workspace,
  fragment: Fragment,
  run: RunInputs,
  relations: readonly OpenRelation[],
  lookupClient: LookupClient | undefined,
): Promise<Rewritten> {
  // A CTE's scans are listed once, however often its rows are joined.
  const joinRowBound = [...fragment.program.cteUses.values()].some((uses) => uses > 1) ? Infinity : 1;
  const replacing = async (replace: typeof replaceSearched): Promise<Rewritten> => {
    let rewritten: Rewritten = {
      fragment,
      tables: run.tables,
      used: [],
      scanned: [],
      joinRowBound,
      needsOptimiser: false,
    };
    // Pruning lists a program's scans in the same order each time, a replaced one in its place.
    for (const position of fragment.program.scans.keys()) {
      const scan = rewritten.fragment.program.scans[position];
      const candidate = scan && candidateOf(rewritten.fragment, run, relations, scan);
      if (candidate) rewritten = await replace(workspace, candidate, rewritten, lookupClient);
    }
    return rewritten;
  };
  const searched = await replacing(replaceSearched);
  // A score must not fall with a rollup that raises, so a fragment that searches reads no other sidecar.
  return searched.used.length > 0 ? searched : replacing(replaceScan);
}
