import { blaming } from '../../kernels/decline.js';
import type { Site } from '../../kernels/kernel.js';
import { duck, raiseIf, type Sql } from '../../kernels/sql.js';
import { decode, distinguishable } from '../../kernels/storage.js';
import { mapParts, native, type Value } from '../../kernels/value.js';
import type { AppliedScalar, ColumnId, Scalar } from '../plan.js';
import { SCORE } from '../search.js';
import { applyKernel, hasKernel } from './call.js';
import { choose, emitCase, emitCoalesce, emitLogic } from './conditional.js';
import { choicesOf, type Inputs, lookUpValue } from './lookup.js';
import { placeFor, type Scope, share, siteOf, valueOfColumn } from './scope.js';
import { emitSublink } from './sublink.js';

/** An expression with its value, or else with the inputs from which PostgreSQL can evaluate it. */
export type Operand = { readonly scalar: Scalar } & ({ readonly value: Value } | { readonly inputs: Inputs });

/** Nested calls that have no kernels make one lookup. PostgreSQL evaluates the parameters in it by itself. */
export function inputsOf(operands: readonly Operand[]): Inputs {
  return new Map(
    operands.flatMap((operand) => {
      if ('inputs' in operand) return [...operand.inputs];
      return operand.scalar.kind === 'parameter' ? [] : [[operand.scalar.id, operand.value] as const];
    }),
  );
}

export function settle(operand: Operand, scope: Scope): { readonly scalar: Scalar; readonly value: Value } {
  const { scalar } = operand;
  return 'value' in operand ? operand : { scalar, value: lookUpValue(scope, scalar.id, scalar.type, operand.inputs) };
}

/** `value`, but PostgreSQL's answer for the rows in doubt. It never sees the inputs of the others. */
function lookUpWhere(scope: Scope, call: AppliedScalar, inputs: Inputs, doubt: Sql, value: Value): Value {
  const test = share(scope, doubt);
  const masked = [...inputs].map(
    ([id, input]) => [id, mapParts(input, (part) => duck`if(${test}, ${part}, NULL)`)] as const,
  );
  return choose([test], [lookUpValue(scope, call.id, call.type, new Map(masked)), value]);
}

function lowerApplied(scalar: AppliedScalar, scope: Scope): Operand {
  // No lookup could give a score that the search sidecar has not replaced.
  if (scalar.signature === SCORE)
    return { scalar, value: native(scalar.type, raiseIf(duck`true`, duck`NULL::DOUBLE`)) };
  const operands = scalar.args.map((arg) => lower(arg, scope));
  if (!hasKernel(scalar) || scalar.args.some(({ type }) => type.local)) return { scalar, inputs: inputsOf(operands) };
  const settled = operands.map((operand) => settle(operand, scope));
  const args = settled.map((operand) => operand.value);
  const site = siteOf(scope, scalar.type, scalar.collation);
  const unless: Site['unless'] = (doubt, value) =>
    site.unless(doubt, value) ??
    (scalar.kind === 'call' ? lookUpWhere(scope, scalar, inputsOf(settled), doubt, value) : undefined);
  const value = applyKernel(scalar, { ...site, unless, choices: (sql, most) => choicesOf(scope, sql, most) }, args);
  return value ? { scalar, value } : { scalar, inputs: inputsOf(settled) };
}

/** DuckDB runs a subquery once for outer values that it holds equal, so 0 and -0 go in as their text. */
function readColumn(id: ColumnId, scope: Scope): Value {
  const value = valueOfColumn(scope.emitter, id);
  const exact = distinguishable(value);
  if (exact === value) return value;
  for (let outer = scope.outer; outer; outer = outer.outer) {
    const place = outer.source.has(value.sql.text) ? placeFor(outer, value.sql) : undefined;
    if (place) return decode(value.type, value.encoding, place.asColumn(exact.sql));
  }
  return value;
}

function lowerKind(scalar: Scalar, scope: Scope): Operand {
  switch (scalar.kind) {
    case 'column':
      return { scalar, value: readColumn(scalar.column, scope) };
    case 'parameter':
      return scalar.type.local ? { scalar, inputs: new Map() } : { scalar, value: scope.emitter.parameter(scalar) };
    case 'and':
    case 'or':
      return { scalar, value: emitLogic(scalar, scope) };
    case 'coalesce':
      return { scalar, value: emitCoalesce(scalar, scope) };
    case 'case':
      return { scalar, value: emitCase(scalar, scope) };
    case 'sublink':
      return { scalar, value: emitSublink(scalar, scope) };
    default:
      return lowerApplied(scalar, scope);
  }
}

export function lower(scalar: Scalar, scope: Scope): Operand {
  const operand = lowerKind(scalar, scope);
  if ('value' in operand) scope.emitter.budget.spend(operand.value.sql);
  return operand;
}

export function emitScalar(scalar: Scalar, scope: Scope): Value {
  return blaming(scalar.id, () => settle(lower(scalar, scope), scope).value);
}
