// Remembers how a scan was rewritten onto a stored sidecar. Finding that takes longer than all the rest of a run's
// translation, and a dashboard's next request differs only in the values that its conditions compare.
import type { Session } from '../kernels/kernel.js';
import { COMPARISONS } from '../kernels/table.js';
import type { Zone } from '../kernels/zone.js';
import type { CacheSpec, Caches } from '../mirror/caches.js';
import type { NodeId } from '../protocol/tree.js';
import { operandsOf, type Scalar } from '../translate/plan.js';
import type { Pruned } from '../translate/prune.js';
import { mapMeasure, mapScalars, operatorsOf } from '../translate/traverse.js';
import type { CandidateScan, ScanRewrite } from './candidate.js';

/** A rewrite, and the position of its sidecar among those that were offered. */
export interface Match {
  readonly position: number;
  readonly rewrite: ScanRewrite;
}

interface Remembered extends Match {
  /** What the session said of each zone that the rewrite asked about. */
  readonly zones: ReadonlyMap<string | undefined, Zone | undefined>;
  /** The values of the compared parameters that the sidecar itself holds, as in a key `total > 100`, by position. */
  readonly held: ReadonlyMap<number, string | null>;
}

/**
 * An entry has no lifetime, so its kernels must not be closures that reach the run which made them. That run holds live
 * rows, which may since have been deleted, and far more memory than is counted here.
 */
const REWRITES: CacheSpec<Remembered> = {
  name: 'sidecar_rewrites',
  pool: 'metadata',
  bytesOf: ({ rewrite }) => 2048 * operatorsOf(rewrite.program).length + 512 * rewrite.items.length,
};

interface ProgramFacts {
  /** Tells the program from all others. */
  readonly serial: number;
  /** The parameters that are anything else than an operand of a comparison. A kernel may write other SQL for each value. */
  readonly shaping: ReadonlySet<NodeId>;
}

const FACTS: WeakMap<Pruned, ProgramFacts> = new WeakMap();
let programs = 0;

function factsOf(program: Pruned): ProgramFacts {
  const known = FACTS.get(program);
  if (known) return known;
  const shaping = new Set<NodeId>();
  const visit = (scalar: Scalar): Scalar => {
    if (scalar.kind === 'parameter') shaping.add(scalar.id);
    const compares = 'signature' in scalar && COMPARISONS.has(scalar.signature);
    for (const operand of operandsOf(scalar)) if (!compares || operand.kind !== 'parameter') visit(operand);
    return scalar;
  };
  for (const operator of operatorsOf(program)) mapScalars(operator, visit);
  const facts = { serial: programs++, shaping };
  FACTS.set(program, facts);
  return facts;
}

/** The parameters inside the expressions that the sidecar computes in place of the query. */
function parametersHeldBy({ sources, functions }: ScanRewrite): ReadonlySet<NodeId> {
  const held = new Set<NodeId>();
  const visit = (scalar: Scalar): Scalar => {
    if (scalar.kind === 'parameter') held.add(scalar.id);
    operandsOf(scalar).forEach(visit);
    return scalar;
  };
  for (const source of sources) 'kind' in source ? visit(source) : mapMeasure(source, visit);
  for (const { call } of functions) visit(call);
  return held;
}

function keyOf({ fragment, run, scan, inputs }: CandidateScan, offered: string): string {
  const { serial, shaping } = factsOf(fragment.program);
  const values = fragment.parameters.map((id, position) => (shaping.has(id) ? run.parameters[position] : 0));
  const { canonicalOutput, forced } = run.session;
  const settings = [canonicalOutput, forced, run.arithmetic];
  return JSON.stringify([
    serial,
    fragment.program.scans.indexOf(scan),
    settings,
    values,
    [...inputs.values()],
    offered,
  ]);
}

/**
 * What `find` gives for the candidate, or gave for an earlier run of its fragment whose rewrite holds for this one too.
 * `offered` must tell apart all else that the result depends on. That none was found is not remembered, since a sidecar
 * may hold the outcome of a comparison for just the next run's value.
 */
export function rememberedMatch(
  caches: Caches,
  candidate: CandidateScan,
  offered: string,
  find: (candidate: CandidateScan) => Match | undefined,
): Match | undefined {
  const { fragment, run } = candidate;
  const key = keyOf(candidate, offered);
  const known = caches.get(REWRITES, key);
  const stillHolds =
    known &&
    [...known.held].every(([position, value]) => run.parameters[position] === value) &&
    [...known.zones].every(([name, zone]) => run.session.zone(name) === zone);
  if (stillHolds) return known;

  const zones = new Map<string | undefined, Zone | undefined>();
  const zone: Session['zone'] = (name) => zones.set(name, run.session.zone(name)).get(name);
  const found = find({ ...candidate, run: { ...run, session: { ...run.session, zone } } });
  if (!found) return undefined;
  const ids = parametersHeldBy(found.rewrite);
  const held = fragment.parameters.flatMap((id, position) =>
    ids.has(id) ? [[position, run.parameters[position] ?? null] as const] : [],
  );
  caches.set(REWRITES, key, { ...found, zones, held: new Map(held) });
  return found;
}
