// Finds nested calls that one kernel can compute together, because the inner ones have no kernel or a far slower one.
import { arrayElements } from '../../kernels/array-text.js';
import { withLookupFallback } from '../../kernels/functions/number-casts.js';
import { wholeQuotient } from '../../kernels/functions/whole-quotient.js';
import { textAtKeys } from '../../kernels/functions/written-json.js';
import type { ScalarKernel } from '../../kernels/kernel.js';
import { at, type Value } from '../../kernels/value.js';
import type { AppliedScalar, Scalar } from '../plan.js';

export interface Compound {
  /** The subexpressions that the kernel takes, in place of the outer call's own. */
  readonly args: readonly Scalar[];
  readonly kernel: ScalarKernel;
}

const MEMBER = /^jsonb?_(object_field|extract_path)\(/;
const MEMBER_TEXT = /^jsonb?_(object_field|extract_path)_text\(/;
const WRITTEN = /^(text|varchar|json)$/;

function keysOf({ type, constant }: Value): readonly (string | null | undefined)[] {
  return (type.element && constant && arrayElements(constant)) || [type.element ? undefined : constant];
}

/** `raw -> 'a' ->> 'b'` of a json, or `note::jsonb ->> 'a'`. DuckDB could not hold the members between exactly. */
function writtenJsonPath(call: AppliedScalar): Compound | undefined {
  if (!MEMBER_TEXT.test(call.signature)) return undefined;
  let document = at(call.args, 0);
  const steps = call.args.slice(1);
  while (document.kind === 'call' && MEMBER.test(document.signature)) {
    steps.unshift(...document.args.slice(1));
    document = at(document.args, 0);
  }
  const source = document.kind === 'call' && document.signature === 'CAST VIA TEXT' ? at(document.args, 0) : document;
  if (source === call.args[0] || !WRITTEN.test(source.type.name)) return undefined;
  const kind = source === document ? 'json' : document.type.name === 'jsonb' ? 'cast to jsonb' : 'cast to json';
  const kernel: ScalarKernel = (site, text, ...keys) => textAtKeys(site, text, keys.flatMap(keysOf), kind);
  return { args: [source, ...steps], kernel: withLookupFallback(kernel) };
}

const ROUNDINGS: ReadonlyMap<string, ScalarKernel> = new Map([
  ['floor(numeric)', wholeQuotient('floor')],
  ['ceil(numeric)', wholeQuotient('ceil')],
  ['ceiling(numeric)', wholeQuotient('ceil')],
  ['trunc(numeric)', wholeQuotient('trunc')],
]);

/** `floor(total / 100)` */
function roundedQuotient({ signature, args: [quotient] }: AppliedScalar): Compound | undefined {
  const kernel = ROUNDINGS.get(signature);
  const isQuotient = quotient?.kind === 'call' && quotient.signature === 'numeric_div(numeric,numeric)';
  return kernel && isQuotient ? { args: quotient.args, kernel } : undefined;
}

/** Undefined unless the call is the outermost of such a compound. */
export function compoundOf(call: AppliedScalar): Compound | undefined {
  return call.kind === 'call' ? (writtenJsonPath(call) ?? roundedQuotient(call)) : undefined;
}
