// The sidecars that would have served a scan.
import type { PgType } from '../protocol/type.js';
import { operandsOf, type Scalar } from '../translate/plan.js';
import { type CandidateScan, rewriteScan, type ScanRewrite } from './candidate.js';
import type { Choice } from './factor.js';
import { inputValue, type Recipe } from './recipe.js';

function isJson({ name }: PgType): boolean {
  return name === 'jsonb' || name === 'json';
}

/** Whether the condition compares something with a value that the next query is likely to change. */
function testsParameter(condition: Scalar): boolean {
  const operands = operandsOf(condition);
  if (
    condition.kind === 'and' ||
    condition.kind === 'or' ||
    ('signature' in condition && condition.signature === 'NOT')
  ) {
    return operands.some(testsParameter);
  }
  return operands.some(({ kind }) => kind === 'parameter') && !operands.some(({ type }) => isJson(type));
}

function readsJson(scalar: Scalar): boolean {
  return isJson(scalar.type) || operandsOf(scalar).some(readsJson);
}

/** Keeps what filters compare as keys, so that it serves any values. */
const GENERAL_ROLLUP: Choice = {
  kind: 'rollup',
  takes: (expr, _, isCondition) => !(isCondition && testsParameter(expr)),
  takesDays: () => true,
};

/** Keeps only each filter's outcome. It is far smaller, but serves only these values. */
const SPECIFIC_ROLLUP: Choice = { kind: 'rollup', takes: () => true, takesDays: () => false };

const PATHS: Choice = {
  kind: 'paths',
  takes: (expr, value, isCondition) => readsJson(expr) && GENERAL_ROLLUP.takes(expr, value, isCondition),
  takesDays: () => false,
};

/** A sidecar gains nothing by holding whole documents. */
function spares(recipe: Recipe): boolean {
  const documents = recipe.inputs.filter(({ type }) => isJson(type));
  const copies = documents.some((input) => recipe.keys.includes(inputValue(input).sql.text));
  return !copies && (recipe.kind === 'rollup' || documents.length > 0);
}

/** Best first. A later one is of use only if the earlier ones cannot be built. */
export function rewritesFor(candidate: CandidateScan): readonly ScanRewrite[] {
  const hasDocuments = [...candidate.inputs.values()].some(({ type }) => isJson(type));
  const distinctValues = [GENERAL_ROLLUP, SPECIFIC_ROLLUP, ...(hasDocuments ? [PATHS] : [])];
  const rewrites = distinctValues
    .flatMap((choice) => rewriteScan(candidate, choice) ?? [])
    .filter(({ recipe }) => spares(recipe));
  return [...new Map(rewrites.map((rewrite) => [rewrite.recipe.id, rewrite])).values()];
}

export function recipesFor(candidate: CandidateScan): readonly Recipe[] {
  return rewritesFor(candidate).map(({ recipe }) => recipe);
}
