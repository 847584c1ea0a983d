// Rewrites a run's fragment to read sidecars in place of tables.
import { Decline } from '../kernels/decline.js';
import { partsOf, type Rows, type Value } from '../kernels/value.js';
import type { OpenLeaf } from '../mirror/leaf.js';
import { type OpenRelation, rowsIn } from '../mirror/relation.js';
import type { Workspace } from '../mirror/workspace.js';
import { parameterValue, type Run } from '../translate/emit/fragment.js';
import type { Fragment } from '../translate/fragment.js';
import { type Built, contentsOf } from './contents.js';
import { pathRows } from './paths/read.js';
import { conformed, type Recipe, type State } from './recipe.js';
import { rollupRows } from './rollup/read.js';
import type { Errands } from './search/errands.js';
import { searchReading } from './search/read.js';
import { type Reading, readingOf, type Subject, subjectOf } from './subject.js';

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
  readonly pairings: number;
  /** Whether the scans find those rows among many others, which takes DuckDB's optimiser. */
  readonly skips: boolean;
  /** The scans that no small rollup could replace. */
  readonly scanned: readonly Subject[];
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

function readingFrom(subject: Subject, stored: Recipe): Reading | undefined {
  // Far cheaper than the rewrite, and it turns most sidecars away.
  const hasColumns = [...subject.inputs.values()].every(({ name }) =>
    stored.inputs.some((input) => input.name === name),
  );
  const holds = (value: Value): boolean => partsOf(value).every((part) => stored.keys.includes(part));
  // A day stands in under its timestamp's name, so one reading cannot have both. Nor is it needed then.
  const takesDays = (day: Value, instant: Value): boolean => stored.kind === 'rollup' && holds(day) && !holds(instant);
  const takesState = ({ value }: State): boolean => stored.states.some((state) => state.value.name === value.name);
  const reading = hasColumns
    ? readingOf(subject, { kind: stored.kind, takes: (_, value) => holds(value), takesDays, takesState })
    : undefined;
  const { columns, rows } = subject.relation;
  return reading && covers(stored, reading.recipe) && conformed(reading.recipe, columns, rows) ? reading : undefined;
}

async function rowsFor(
  workspace: Workspace,
  subject: Subject,
  reading: Reading,
  { recipe, leaves }: Available,
): Promise<Rows> {
  const { relation, fragment, run } = subject;
  if (recipe.kind === 'paths') {
    const files = Object.assign({}, ...[...leaves.values()].map((built) => built.files));
    return pathRows(workspace, reading, relation, ({ part }) => files[part.file]);
  }
  const tables = new Map<OpenLeaf, string>();
  for (const leaf of leaves.keys()) {
    const { sidecars } = leaf.manifest;
    if (sidecars) tables.set(leaf, `${await workspace.attach(sidecars.file)}.${recipe.id}`);
  }
  return rollupRows(workspace, {
    ...reading,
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
  { program, table, attnums }: Pick<Reading, 'program' | 'table' | 'attnums'>,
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
  subject: Subject,
  before: Rewritten,
  errands: Errands | undefined,
): Promise<Rewritten> {
  const reading = await searchReading(workspace, subject, errands);
  const { relation } = subject;
  if (!reading) return { ...before, pairings: before.pairings * rowsIn(relation) };
  const { recipe, rows, most, readsFiles } = reading;
  const use = { recipe, rows, relation, leaves: relation.leaves, readsRows: readsFiles };
  const pairings = before.pairings * Math.max(most, 1);
  return { ...withStandIn(before, reading, use), pairings, skips: before.skips || readsFiles };
}

async function replaceScan(workspace: Workspace, subject: Subject, before: Rewritten): Promise<Rewritten> {
  for (const available of await availableFor(workspace, subject.relation)) {
    const reading = readingFrom(subject, available.recipe);
    if (!reading) continue;
    const rows = await rowsFor(workspace, subject, reading, available).catch((error: unknown) => {
      if (!(error instanceof Decline)) throw error;
    });
    if (!rows) continue;
    const edges = reading.items.some(({ kind }) => kind === 'day');
    const { recipe, leaves } = available;
    const use = { recipe, relation: subject.relation, leaves: [...leaves.keys()], rows, readsRows: edges };
    return {
      ...withStandIn(before, reading, use),
      pairings: before.pairings * (edges ? rowsIn(subject.relation) : rowsBeside(subject.relation, available)),
      scanned: available.rows > FEW_GROUPS ? [...before.scanned, subject] : before.scanned,
    };
  }
  return { ...before, scanned: [...before.scanned, subject], pairings: before.pairings * rowsIn(subject.relation) };
}

/** Without errands, a search's SQL may lack its words. That suits a description that shows no SQL. */
export async function withSidecars(
  workspace: Workspace,
  fragment: Fragment,
  run: Run,
  relations: readonly OpenRelation[],
  errands: Errands | undefined,
): Promise<Rewritten> {
  // A CTE's scans are listed once, however often its rows are joined.
  const pairings = [...fragment.program.cteUses.values()].some((uses) => uses > 1) ? Infinity : 1;
  const replacing = async (replace: typeof replaceSearched): Promise<Rewritten> => {
    let rewritten: Rewritten = { fragment, tables: run.tables, used: [], scanned: [], pairings, skips: false };
    // Pruning lists a program's scans in the same order each time, a replaced one in its place.
    for (const position of fragment.program.scans.keys()) {
      const scan = rewritten.fragment.program.scans[position];
      const subject = scan && subjectOf(rewritten.fragment, run, relations, scan);
      if (subject) rewritten = await replace(workspace, subject, rewritten, errands);
    }
    return rewritten;
  };
  const searched = await replacing(replaceSearched);
  // A score must not fall with a rollup that raises, so a fragment that searches reads no other sidecar.
  return searched.used.length > 0 ? searched : replacing(replaceScan);
}
