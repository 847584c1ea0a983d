// Makes the recipe of a declared sidecar. A declaration is first written as a query, and the recipe is that of the
// sidecar which would answer the query.
import { Decline } from '../kernels/decline.js';
import type { Session } from '../kernels/kernel.js';
import type { Query } from '../protocol/tree.js';
import type { PgType } from '../protocol/type.js';
import { resultsOf } from '../translate/bind/query.js';
import { dryRunOf } from '../translate/dry-run.js';
import { makeFragment } from '../translate/fragment.js';
import { rewriteScan } from './candidate.js';
import type { RecipeShape } from './factor.js';
import type { Input, Recipe } from './recipe.js';

export interface DeclaredQuery {
  readonly query: Query;
  /** The text of each parameter that is immutable, by id. */
  readonly constants: Readonly<Record<string, string | null>>;
}

export interface DeclarationEnvironment extends Pick<Session, 'zone'> {
  /** The table's column of that number. Throws Decline if the mirror does not hold it. */
  input(attnum: number, type: PgType): Input;
}

/** Undefined if no sidecar of this kind can answer the query. Throws Decline where there is a better reason. */
export function declaredRecipe(
  shape: RecipeShape,
  { query, constants }: DeclaredQuery,
  { input, zone }: DeclarationEnvironment,
): Recipe | undefined {
  // The table need not be mirrored yet.
  const ranges = query.ranges.map((range) =>
    range.kind === 'table' ? { ...range, source: 'mirror' as const } : range,
  );
  const fragment = makeFragment({ ...query, ranges }, 'whole', resultsOf(query));
  const [scan, ...others] = fragment.program.scans;
  if (!scan || others.length > 0) throw new Decline('unsupported', 'a sidecar can read only its own table, once');
  const parameters = fragment.parameters.map((id) => {
    const value = constants[id];
    if (value !== undefined) return value;
    throw new Decline('unsupported', 'a sidecar cannot depend on a value that changes, such as now()');
  });
  const inputs = new Map(scan.columns.map(({ column, attnum }) => [column.id, input(attnum, column.type)]));
  const dryRun = dryRunOf(fragment, false);
  const run = { ...dryRun, parameters, session: { ...dryRun.session, zone } };
  return rewriteScan({ fragment, run, scan, inputs }, { ...shape, takes: () => true, takesDays: () => false })?.recipe;
}
