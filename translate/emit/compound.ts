// Finds nested calls that one kernel can compute together, although the inner ones have no kernel of their own.
import { arrayElements } from '../../kernels/array-text.js';
import { withLookupFallback } from '../../kernels/functions/number-casts.js';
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
  if (!WRITTEN.test(source.type.name)) return undefined;
  const kind = source === document ? 'json' : document.type.name === 'jsonb' ? 'cast to jsonb' : 'cast to json';
  const kernel: ScalarKernel = (site, text, ...keys) => textAtKeys(site, text, keys.flatMap(keysOf), kind);
  return { args: [source, ...steps], kernel: withLookupFallback(kernel) };
}

/** Undefined unless the call is the outermost of such a compound. */
export function compoundOf(call: AppliedScalar): Compound | undefined {
  return call.kind === 'call' ? writtenJsonPath(call) : undefined;
}
