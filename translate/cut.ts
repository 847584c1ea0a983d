// Chooses, for each query level, how much of SQL's pipeline goes to DuckDB.
import { Decline } from '../kernels/decline.js';
import type { Cause, Cut, Stage } from '../protocol/calls.js';
import type { Reason } from '../protocol/reasons.js';
import type { Expr, NodeId, Query } from '../protocol/tree.js';
import { stepsAbove } from './above.js';
import { resultsOf } from './bind/query.js';
import { unsupported } from './bind/scope.js';
import { causesOf } from './causes.js';
import { TooComplex } from './emit/budget.js';
import { type Fragment, makeFragment, serialiseFragment } from './fragment.js';
import type { Plan } from './plan.js';
import { rehearse } from './rehearse.js';
import { SCORE } from './search.js';
import { constantKeys, dependsOnTwinKeys } from './set-keys.js';
import { hasMovableTargets, leadingKeys, reaches, stageBeforeSort } from './stage.js';
import { childrenOf, readsOutside, someLevel, sublinkQueries, subqueriesOf } from './walk.js';

interface Candidate {
  readonly stage: Stage;
  readonly outputs: readonly Expr[];
  readonly fragment: Fragment;
  readonly lookups: number;
  /** The subqueries that stay above the cut. */
  readonly above: readonly Query[];
}

/** The stages that differ for this query, longest first. */
function stagesOf(query: Query): readonly Stage[] {
  if (query.setOperation) return ['whole'];
  const plainDistinct = query.distinct?.on === false;
  const movable = hasMovableTargets(query);
  const applies: readonly (readonly [Stage, unknown])[] = [
    ['whole', true],
    ['limit', movable && !plainDistinct && (query.limit || query.sort.length > 0 || query.distinct)],
    ['distinct', movable && plainDistinct],
    ['windows', query.windows.length > 0],
    ['having', query.having],
    ['groups', query.grouping],
    ['rows', query.from.length > 0],
  ];
  return applies.filter(([, holds]) => holds).map(([stage]) => stage);
}

/** The last stage that drops enough rows to be worth a lookup. After it, PostgreSQL is the cheaper place. */
function lastReducingStage(query: Query): Stage {
  const { distinct, grouping, having, limit } = query;
  if (leadingKeys(query).length > 0) return stageBeforeSort(query);
  if (distinct?.on === false) return 'distinct';
  if (grouping) return having ? 'having' : 'groups';
  return limit || distinct ? 'limit' : 'rows';
}

function exprsAbove(query: Query, stage: Stage): readonly Expr[] {
  if (reaches(stage, 'distinct')) return resultsOf(query);
  const targets = query.targets.map(({ expr }) => expr);
  return query.having && !reaches(stage, 'having') ? [...targets, query.having] : targets;
}

/** The sublinks that a total computes for itself: it may have no row to take them from, or a key may be NULL there. */
function sublinksOfTotals(query: Query): readonly NodeId[] {
  const { grouping } = query;
  if (!grouping || (grouping.keys.length > 0 && !grouping.sets)) return [];
  const within = (expr: Expr): readonly NodeId[] => {
    // With an order, the arguments may be the direct ones of an ordered-set aggregate, which are computed once.
    if (expr.kind === 'aggregate') return expr.order.length > 0 ? expr.args.flatMap(within) : [];
    return [...(expr.kind === 'sublink' ? [expr.id] : []), ...childrenOf(expr).flatMap(within)];
  };
  return exprsAbove(query, 'rows').flatMap(within);
}

/** What the upper half needs from the fragment. Sublinks go below the cut, unless `keepSublinks`. */
function split(query: Query, stage: Stage, keepSublinks: boolean): Pick<Candidate, 'outputs' | 'above'> {
  if (stage === 'whole' || stage === 'distinct') return { outputs: resultsOf(query), above: [] };
  const grouped = reaches(stage, 'groups');
  const keys = new Set(grouped ? query.grouping?.keys.map((target) => query.targets[target]?.expr.id) : []);
  const staying = new Set(grouped ? [] : sublinksOfTotals(query));
  const isBelow = (expr: Expr): boolean => {
    if (expr.kind === 'parameter' || staying.has(expr.id)) return false;
    if ((expr.kind === 'sublink' && !keepSublinks) || (expr.kind === 'call' && expr.signature === SCORE)) return true;
    if (expr.kind === 'aggregate' || expr.kind === 'grouping') return grouped;
    if (expr.kind === 'window') return reaches(stage, 'windows');
    return expr.kind === 'column' || keys.has(expr.id);
  };
  const outputs = new Map<NodeId, Expr>();
  const above: Query[] = [];
  const visit = (expr: Expr): void => {
    if (isBelow(expr)) return void outputs.set(expr.id, expr);
    if (expr.kind === 'sublink') above.push(expr.query);
    childrenOf(expr).forEach(visit);
  };
  exprsAbove(query, stage).forEach(visit);
  for (const sublink of above) {
    // Such a sublink runs once for each row, and was planned for the heap's indexes.
    if (readsOutside(sublink)) throw new Decline('correlated', 'a subquery that stays reads from the query around it');
  }
  return { outputs: [...outputs.values()], above };
}

function readsMirror(query: Query): boolean {
  return someLevel(query, ({ ranges }) => ranges.some((range) => range.kind === 'table' && range.source === 'mirror'));
}

/** Fetching a table whole would only take its indexes from the query around it. */
function isBareScan({ fragment }: Candidate): boolean {
  let { plan } = fragment.program;
  while (plan.kind === 'fence' || plan.kind === 'extend') plan = plan.input;
  return plan.kind === 'scan';
}

function condenses(plan: Plan, filtered = false): boolean {
  if (plan.kind === 'aggregate' || (plan.kind === 'window' && filtered)) return true;
  if (plan.kind === 'join') return condenses(plan.left) && condenses(plan.right);
  if (plan.kind === 'set') return plan.arms.every((arm) => condenses(arm.plan));
  if (plan.kind === 'order' && (plan.distinctOn.length > 0 || plan.keeps === 'contenders')) return true;
  return 'input' in plan && condenses(plan.input, filtered || plan.kind === 'filter');
}

class Cutter {
  readonly cuts: (Omit<Cut, 'fragment'> & { readonly level: Query })[] = [];
  readonly met: Cause[] = [];

  constructor(
    private readonly statement: Query,
    private readonly forced: boolean,
  ) {}

  cutLevel(query: Query): void {
    if (!readsMirror(query)) return;
    const best = this.bestCandidate(query);
    const useful = best?.fragment.tables.some(({ table }) => table.source === 'mirror');
    if (!best || !useful || (isBareScan(best) && !(query === this.statement && this.forced))) {
      if (best) this.met.push({ code: 'no-gain', message: 'DuckDB would have nothing to filter, join or group' });
      for (const below of subqueriesOf(query)) this.cutLevel(below);
      return;
    }
    const { stage, fragment } = best;
    const outputs = stage === 'whole' ? [] : [...new Set(best.outputs.map(({ id }) => id))];
    this.cuts.push({
      query: query.id,
      stage,
      outputs,
      parameters: fragment.parameters,
      relations: fragment.tables.map(({ range, columns }) => ({ range, columns })),
      condenses: condenses(fragment.program.plan) || undefined,
      level: query,
    });
    for (const below of best.above) this.cutLevel(below);
  }

  /** The longest cut, unless a shorter one drops as many rows with fewer lookups. */
  private bestCandidate(query: Query): Candidate | undefined {
    let best: Candidate | undefined;
    for (const stage of stagesOf(query)) {
      if (best && (best.lookups === 0 || !reaches(stage, lastReducingStage(query)))) break;
      const candidate = this.attempt(query, stage, false) ?? (best ? undefined : this.attemptAround(query, stage));
      if (candidate && candidate.lookups < (best?.lookups ?? Infinity)) best = candidate;
    }
    return best;
  }

  private attemptAround(query: Query, stage: Stage): Candidate | undefined {
    const hasSublinks = !reaches(stage, 'whole') && sublinkQueries(exprsAbove(query, stage)).length > 0;
    return hasSublinks ? this.attempt(query, stage, true) : undefined;
  }

  private attempt(query: Query, stage: Stage, keepSublinks: boolean): Candidate | undefined {
    try {
      // Where the shim splits a level, the upper half keeps the constants, and so would never show them as NULL.
      const isSplit = query !== this.statement || stage !== 'whole';
      if (isSplit && reaches(stage, 'groups') && constantKeys(query).length > 0) {
        throw unsupported('a constant in grouping sets, unless it runs the whole statement');
      }
      const halves = split(query, stage, keepSublinks);
      const fragment = makeFragment(query, stage, halves.outputs);
      return { ...halves, stage, fragment, lookups: rehearse(fragment, this.forced) };
    } catch (error) {
      if (!(error instanceof Decline) || error instanceof TooComplex) throw error;
      this.met.push(error.blame);
      return undefined;
    }
  }
}

export interface Cuts {
  readonly cuts: readonly Cut[];
  readonly declined?: Reason;
  readonly causes?: readonly Cause[];
}

export function chooseCuts(query: Query, forced: boolean, explain = false, statement?: string): Cuts {
  const cutter = new Cutter(query, forced);
  const { met } = cutter;
  if (dependsOnTwinKeys(query)) {
    met.push(unsupported('grouping sets that compute with, or sort by, one value under two names').blame);
  } else cutter.cutLevel(query);
  const declined = met[0] && { code: met[0].code, message: met[0].message };
  const cuts = cutter.cuts.map(({ level, ...cut }, index, { length }): Cut => {
    const { stage, outputs } = cut;
    const part = length > 1 ? { number: index + 1, of: length } : undefined;
    const shape =
      statement === undefined
        ? undefined
        : { statement, part, above: stepsAbove(level, stage, level === query), rest: declined };
    return { ...cut, fragment: serialiseFragment({ query: level, stage, outputs: [...outputs], shape }) };
  });
  return { cuts, declined, causes: explain ? causesOf(query, forced, cuts, met) : undefined };
}
