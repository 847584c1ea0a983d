import { Decline } from '../../kernels/decline.js';
import type { Expansion } from '../../kernels/kernel.js';
import { duck } from '../../kernels/sql.js';
import { TABLES } from '../../kernels/table.js';
import { at, native } from '../../kernels/value.js';
import type { FunctionPlan, JoinPlan } from '../plan.js';
import { applyFunction } from './call.js';
import { applyConditions } from './filter.js';
import { FromClause } from './from-clause.js';
import { lookUpRows } from './lookup.js';
import { inputsOf, lower, settle } from './scalar.js';
import { define, type Emitter, type Scope, siteOf } from './scope.js';

function expansionOf({ call, range, columns }: FunctionPlan, scope: Scope): Expansion {
  const types = columns.map(({ type }) => type);
  if (call.kind !== 'call') throw new Decline('unsupported', 'sift does not run this expression in FROM');
  const operands = call.args.map((arg) => lower(arg, scope));
  const kernel = TABLES.get(call.signature);
  if (!kernel) return lookUpRows(scope, range, types, inputsOf(operands));
  const settled = operands.map((operand) => settle(operand, scope));
  const site = { ...siteOf(scope, call.type, call.collation), columns, call: applyFunction };
  return kernel(site, ...settled.map(({ value }) => value)) ?? lookUpRows(scope, range, types, inputsOf(settled));
}

/** Repeats each row of the scope's source for the rows that the function gives for it. */
export function applyFunctionRange(plan: FunctionPlan, scope: Scope, alone = false): void {
  const expansion = expansionOf(plan, scope);
  const { source } = scope;
  // People count on `ARRAY(SELECT unnest(…))` and the like to keep the function's order, also within that of a subquery.
  const keepsOrder = alone || source.order.length > 0;
  const { item, position } = source.unnest(expansion.list, keepsOrder || plan.ordinality !== undefined);
  if (keepsOrder) source.sortBy([...source.order, { key: position, direction: duck`ASC` }]);
  for (const [index, value] of expansion.columns(item).entries()) define(scope, at(plan.columns, index), value);
  if (plan.ordinality) define(scope, plan.ordinality, native(plan.ordinality.type, position));
}

function isConstant({ call }: FunctionPlan): boolean {
  return call.kind === 'call' && call.args.every(({ kind }) => kind === 'parameter');
}

export function emitJoin(plan: JoinPlan, emitter: Emitter, outer: Scope | undefined): FromClause {
  const { type, conditions } = plan;
  const left = emitter.plan(plan.left, outer);
  const leftScope: Scope = { emitter, source: left, outer };
  // A constant one can be joined by hashing, like a table, but that would lose the order of the left side.
  if (type === 'inner' && plan.right.kind === 'function' && (left.order.length > 0 || !isConstant(plan.right))) {
    applyFunctionRange(plan.right, leftScope);
    applyConditions(conditions, leftScope);
    return left;
  }

  const right = emitter.plan(plan.right, leftScope);
  const lateral = right.clauses().columns.some((name) => left.has(name));
  // DuckDB takes only the simplest conditions on a lateral outer join, but any inside its right side.
  const inside = lateral && type === 'left';
  if (inside) applyConditions(conditions, { emitter, source: right, outer: leftScope });
  const scope: Scope = { emitter, source: new FromClause(emitter.namer, { type, left, right, lateral }), outer };
  if (type === 'inner') applyConditions(conditions, scope);
  else if (!inside)
    scope.source.joinOn(conditions.map((each) => emitter.scalar(each, { ...scope, joining: true }).sql));
  return scope.source;
}
