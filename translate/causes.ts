// Every reason why some of a statement stays in PostgreSQL. Choosing the cuts stops at the first obstacle, so this
// looks further, and only when somebody asks.
import { Decline } from '../kernels/decline.js';
import type { Cause, Cut, Lookup, Stage } from '../protocol/calls.js';
import type { Expr, NodeId, Query } from '../protocol/tree.js';
import { notMirrored } from './bind/from.js';
import { resultsOf } from './bind/query.js';
import { unsupported } from './bind/scope.js';
import { emitFragment } from './emit/fragment.js';
import { type Fragment, makeFragment, parseFragment } from './fragment.js';
import { rehearsalOf } from './rehearse.js';
import { MATCH } from './search.js';
import { reaches } from './stage.js';
import { descendants, expressionsOf, subqueriesOf } from './walk.js';

function lookupsOf(fragment: Fragment, forced: boolean): readonly Lookup[] {
  const lookups: Lookup[] = [];
  emitFragment(
    fragment,
    rehearsalOf(fragment, forced, (lookup) => lookups.push(lookup)),
  );
  return lookups;
}

/** A ranking names no expression, but is most often for a sort key. */
function nodeOf(lookup: Lookup, { sort, targets }: Query): NodeId | undefined {
  if (lookup.kind !== 'rank')
    return lookup.kind === 'value' ? lookup.expr : lookup.kind === 'rows' ? lookup.range : undefined;
  const keys = sort.flatMap(({ target }) => targets[target]?.expr ?? []);
  return keys.find(({ type }) => type.oid === lookup.type && (type.collation?.oid ?? 0) === lookup.collation)?.id;
}

function lookupCause(lookup: Lookup, level: Query, inside: boolean): Cause {
  const node = nodeOf(lookup, level);
  const isMatch = (expr: Expr): boolean => expr.id === node && expr.kind === 'call' && expr.signature === MATCH;
  // Only a run knows of sidecars. EXPLAIN leaves this out beside one, whose kind is the code.
  if (inside && allExprs(level).some(isMatch)) {
    const message = 'unless its columns were added with --search, DuckDB asks PostgreSQL about each distinct text';
    return { code: 'search', message, node };
  }
  const lack = lookup.kind === 'rank' ? 'order these values as PostgreSQL does' : 'compute this exactly';
  return inside
    ? { code: 'lookup', message: `DuckDB cannot ${lack}, so it asks PostgreSQL about each distinct input`, node }
    : { code: 'finish', message: `DuckDB cannot ${lack}, so PostgreSQL does it with the rows that come back`, node };
}

/** Those that the tree shows without any translation. */
function evident(level: Query): readonly Cause[] {
  const ofRanges = level.ranges.flatMap((range) => {
    if (range.kind === 'table' && range.source === 'none') return notMirrored(range).blame;
    return range.kind === 'unsupported' ? unsupported(range.what).blame : [];
  });
  const ofExprs = descendants(expressionsOf(level)).flatMap((expr) =>
    expr.kind === 'unsupported' ? { ...unsupported(expr.what).blame, node: expr.id } : [],
  );
  return [...(level.unsupported ? [unsupported(level.unsupported).blame] : []), ...ofRanges, ...ofExprs];
}

class Inquiry {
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
      ...evident(level),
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

/** A type is refused once the expressions are out of sight. */
function located(cause: Cause, query: Query): Cause {
  if (cause.code !== 'type' || cause.node !== undefined) return cause;
  return {
    ...cause,
    node: allExprs(query).find(({ type }) => type.local && cause.message.includes(` ${type.name} `))?.id,
  };
}

/** `met` are those that came up while the cuts were chosen. */
export function causesOf(query: Query, forced: boolean, cuts: readonly Cut[], met: readonly Cause[]): readonly Cause[] {
  const found = [...met, ...new Inquiry(cuts, forced).level(query)].map((cause) => located(cause, query));
  // What is left once the obstacles are taken out says nothing about them.
  const all = found.some(({ code }) => code !== 'no-gain') ? found.filter(({ code }) => code !== 'no-gain') : found;
  const same = (a: Cause, b: Cause): boolean =>
    a.message === b.message && (a.node === b.node || a.code === 'not-mirrored');
  return all.filter((cause, position) => all.findIndex((other) => same(other, cause)) === position);
}
