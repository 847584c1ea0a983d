// Finds every reason why some of a statement stays in PostgreSQL. Choosing the cuts stops at the first obstacle, so
// this looks further. That takes more translations, so it is done only when somebody asks, as through
// `sift.explain_why`.
import { Decline } from '../kernels/decline.js';
import type { Cause, Cut, Lookup, Stage } from '../protocol/calls.js';
import type { Expr, NodeId, Query } from '../protocol/tree.js';
import { notMirrored } from './bind/from.js';
import { resultsOf } from './bind/query.js';
import { unsupported } from './bind/scope.js';
import { dryRunOf } from './dry-run.js';
import { emitFragment } from './emit/fragment.js';
import { type Fragment, makeFragment, parseFragment } from './fragment.js';
import { MATCH } from './search.js';
import { reaches } from './stage.js';
import { descendants, expressionsOf, subqueriesOf } from './walk.js';

function lookupsOf(fragment: Fragment, forced: boolean): readonly Lookup[] {
  const lookups: Lookup[] = [];
  emitFragment(
    fragment,
    dryRunOf(fragment, forced, (lookup) => lookups.push(lookup)),
  );
  return lookups;
}

/** The node to blame for a lookup. A lookup of ranks names none, but is most often for a sort key of the same type. */
function nodeOf(lookup: Lookup, { sort, targets }: Query): NodeId | undefined {
  if (lookup.kind !== 'rank') return 'expr' in lookup ? lookup.expr : 'range' in lookup ? lookup.range : undefined;
  const keys = sort.flatMap(({ target }) => targets[target]?.expr ?? []);
  return keys.find(({ type }) => type.oid === lookup.type && (type.collation?.oid ?? 0) === lookup.collation)?.id;
}

/** `inside` says whether the lookup is part of a cut, or would be needed only if the cut were longer. */
function lookupCause(lookup: Lookup, level: Query, inside: boolean): Cause {
  const node = nodeOf(lookup, level);
  const isMatch = (expr: Expr): boolean => expr.id === node && expr.kind === 'call' && expr.signature === MATCH;
  // Whether the column has a search sidecar is known only in a run. EXPLAIN drops this cause if the fragment uses a
  // sidecar whose kind equals the code.
  if (inside && allExprs(level).some(isMatch)) {
    const message = 'unless its columns were added with --search, DuckDB asks PostgreSQL about each distinct text';
    return { code: 'search', message, node };
  }
  if (inside && lookup.kind === 'aggregate')
    return {
      code: 'lookup',
      message: 'DuckDB lacks this aggregate, so it sends PostgreSQL the rows of each group',
      node,
    };
  const lack = lookup.kind === 'rank' ? 'order these values as PostgreSQL does' : 'compute this exactly';
  return inside
    ? { code: 'lookup', message: `DuckDB cannot ${lack}, so it asks PostgreSQL about each distinct input`, node }
    : { code: 'finish', message: `DuckDB cannot ${lack}, so PostgreSQL does it with the rows that come back`, node };
}

/** The causes that the tree shows without any translation. */
function causesInTree(level: Query): readonly Cause[] {
  const ofRanges = level.ranges.flatMap((range) => {
    if (range.kind === 'table' && range.source === 'none') return notMirrored(range).blame;
    return range.kind === 'unsupported' ? unsupported(range.what).blame : [];
  });
  const ofExprs = descendants(expressionsOf(level)).flatMap((expr) =>
    expr.kind === 'unsupported' ? { ...unsupported(expr.what).blame, node: expr.id } : [],
  );
  return [...(level.unsupported ? [unsupported(level.unsupported).blame] : []), ...ofRanges, ...ofExprs];
}

class CauseFinder {
  constructor(
    private readonly cuts: readonly Cut[],
    private readonly forced: boolean,
  ) {}

  level(level: Query): readonly Cause[] {
    const cut = this.cuts.find(({ query }) => query === level.id);
    const inside = cut
      ? lookupsOf(parseFragment(cut.fragment), this.forced).map((each) => lookupCause(each, level, true))
      : [];
    if (cut?.stage === 'whole') return inside;
    const aggregates = descendants(expressionsOf(level)).filter(({ kind }) => kind === 'aggregate');
    const ungrouped = cut && reaches(cut.stage, 'groups') ? [] : aggregates;
    const above = cut ? this.attempt(level, 'whole', resultsOf(level)) : [];
    return [
      ...causesInTree(level),
      ...ungrouped.flatMap((each) => this.attempt(level, 'groups', [each]).filter(({ code }) => code === 'no-kernel')),
      ...inside,
      ...above.filter(({ code, node }) => code !== 'finish' || !inside.some((each) => each.node === node)),
      ...subqueriesOf(level).flatMap((below) => this.level(below)),
    ];
  }

  private attempt(level: Query, stage: Stage, outputs: readonly Expr[]): readonly Cause[] {
    try {
      return lookupsOf(makeFragment(level, stage, outputs), this.forced).map((each) => lookupCause(each, level, false));
    } catch (error) {
      if (!(error instanceof Decline)) throw error;
      return [error.blame];
    }
  }
}

function allExprs(level: Query): readonly Expr[] {
  return [...descendants(expressionsOf(level)), ...subqueriesOf(level).flatMap(allExprs)];
}

/** A type is declined after binding, when no expression is at hand to blame. This finds one of that type. */
function withTypeNode(cause: Cause, query: Query): Cause {
  if (cause.code !== 'type' || cause.node !== undefined) return cause;
  return {
    ...cause,
    node: allExprs(query).find(({ type }) => type.local && cause.message.includes(` ${type.name} `))?.id,
  };
}

/** Each cause once. `obstacles` are those that came up while the cuts were chosen. */
export function causesOf(
  query: Query,
  forced: boolean,
  cuts: readonly Cut[],
  obstacles: readonly Cause[],
): readonly Cause[] {
  const found = [...obstacles, ...new CauseFinder(cuts, forced).level(query)].map((cause) =>
    withTypeNode(cause, query),
  );
  // `no-gain` is often only a consequence: the part of the query that an obstacle leaves is too small to be worth a
  // cut.
  const all = found.some(({ code }) => code !== 'no-gain') ? found.filter(({ code }) => code !== 'no-gain') : found;
  const same = (a: Cause, b: Cause): boolean =>
    a.message === b.message && (a.node === b.node || a.code === 'not-mirrored');
  return all.filter((cause, position) => all.findIndex((other) => same(other, cause)) === position);
}
