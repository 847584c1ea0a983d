// Rewrites a run's fragment to read sidecars in place of tables, by offering each scan to each kind in turn.
import type { Rows } from '../kernels/value.js';
import { type OpenRelation, rowsIn } from '../mirror/relation.js';
import type { Workspace } from '../mirror/workspace.js';
import type { RunInputs } from '../translate/emit/fragment.js';
import type { Fragment } from '../translate/fragment.js';
import { type CandidateScan, candidateOf } from './candidate.js';
import type { SidecarKind, StandIn } from './kind.js';
import { KINDS, labelOf } from './kinds.js';
import type { LookupClient } from './lookup-client.js';

/** A sidecar that stands in for one scan of `relation`. */
export interface SidecarUse extends Omit<StandIn, 'program' | 'table' | 'attnums'> {
  readonly relation: OpenRelation;
  /** What users see it called. */
  readonly label: string;
}

export interface RewrittenFragment {
  readonly fragment: Fragment;
  /** The rows of each of the fragment's tables. The stand-ins follow the original tables. */
  readonly tables: readonly Rows[];
  readonly used: readonly SidecarUse[];
  /** The product of the numbers of rows that its scans read, which no join of them can exceed. */
  readonly joinRowBound: number;
  /** The scans that a further sidecar could speed up, because they read the table or a large sidecar. */
  readonly scanned: readonly CandidateScan[];
}

const EXCLUSIVE_KINDS: readonly SidecarKind[] = KINDS.filter(({ isExclusive }) => isExclusive);
const OTHER_KINDS: readonly SidecarKind[] = KINDS.filter(({ isExclusive }) => !isExclusive);

function withScanKept(before: RewrittenFragment, candidate: CandidateScan): RewrittenFragment {
  const joinRowBound = before.joinRowBound * rowsIn(candidate.relation);
  return { ...before, joinRowBound, scanned: [...before.scanned, candidate] };
}

function withStandIn(before: RewrittenFragment, candidate: CandidateScan, standIn: StandIn): RewrittenFragment {
  const { program, table, attnums, ...use } = standIn;
  const need = { table, range: table.id, columns: attnums, types: use.rows.values.map(({ type }) => type) };
  return {
    fragment: { ...before.fragment, program, tables: [...before.fragment.tables, need] },
    tables: [...before.tables, use.rows],
    used: [...before.used, { ...use, relation: candidate.relation, label: labelOf(use.recipe) }],
    joinRowBound: before.joinRowBound * use.mostRows,
    scanned: use.isLarge ? [...before.scanned, candidate] : before.scanned,
  };
}

/** Without a lookup client the SQL may be incomplete, which suits only a description that shows no SQL. */
export async function withSidecars(
  workspace: Workspace,
  fragment: Fragment,
  run: RunInputs,
  relations: readonly OpenRelation[],
  lookupClient: LookupClient | undefined,
): Promise<RewrittenFragment> {
  // A CTE's scans are listed once, however often its rows are joined.
  const joinRowBound = [...fragment.program.cteUses.values()].some((uses) => uses > 1) ? Infinity : 1;

  async function replaceScans(kinds: readonly SidecarKind[]): Promise<RewrittenFragment> {
    let rewritten: RewrittenFragment = { fragment, tables: run.tables, used: [], scanned: [], joinRowBound };
    // Pruning lists a program's scans in the same order each time, a replaced one in its place.
    for (const position of fragment.program.scans.keys()) {
      const scan = rewritten.fragment.program.scans[position];
      const candidate = scan && candidateOf(rewritten.fragment, run, relations, scan);
      if (!candidate) continue;
      let standIn: StandIn | undefined;
      for (const kind of kinds) standIn ??= await kind.rewrite(workspace, candidate, lookupClient);
      rewritten = standIn ? withStandIn(rewritten, candidate, standIn) : withScanKept(rewritten, candidate);
    }
    return rewritten;
  }

  for (const kind of EXCLUSIVE_KINDS) {
    const rewritten = await replaceScans([kind]);
    // Such a fragment would read no other sidecar, so none is worth building for its other scans.
    if (rewritten.used.length > 0) return { ...rewritten, scanned: [] };
  }
  return replaceScans(OTHER_KINDS);
}
