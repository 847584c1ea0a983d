import { Decline } from '../../kernels/decline.js';
import { duck, EMPTY } from '../../kernels/sql.js';
import { storedValue, unify } from '../../kernels/storage.js';
import { at, partsOf, type Rows } from '../../kernels/value.js';
import type { Column, Plan, ValuesPlan } from '../plan.js';
import { emitAggregate } from './aggregate.js';
import { applyConditions } from './filter.js';
import { FromClause } from './from-clause.js';
import { applyFunctionRange, emitJoin } from './join.js';
import { applyOrder } from './order.js';
import { adopt, define, type Emitter, type Scope } from './scope.js';
import { emitSet } from './set.js';
import { applyWindows } from './window.js';

function oneRow(emitter: Emitter, outer: Scope | undefined): Scope {
  return { emitter, source: FromClause.select(emitter.namer, [], EMPTY), outer };
}

function sourceOf(emitter: Emitter, rows: Rows, columns: readonly Column[]): FromClause {
  const { source, values } = adopt(emitter.namer, rows);
  for (const [position, column] of columns.entries()) {
    emitter.values.set(column.id, { ...at(values, position), type: column.type });
  }
  return source;
}

function emitValues({ rows, columns }: ValuesPlan, scope: Scope): FromClause {
  if (columns.length === 0) return scope.source;
  const { emitter, source } = scope;
  const before = source.clauses();
  const cells = columns.map((_, position) => unify(rows.map((row) => emitter.scalar(at(row, position), scope))));
  if (!source.clauses().equals(before)) throw new Decline('too-complex', 'an expression in VALUES is too complex');
  const tuples = rows.map((_, row) => duck`(${cells.flatMap((column) => partsOf(at(column, row)))})`);
  const values = cells.map((column, position) =>
    storedValue(at(column, 0).type, at(column, 0).encoding, `c${position}`),
  );
  const from = duck`(VALUES ${tuples}) ${emitter.namer.table()}(${values.flatMap(partsOf)})`;
  return sourceOf(emitter, { from, values }, columns);
}

export function emitPlan(plan: Plan, emitter: Emitter, outer: Scope | undefined): FromClause {
  const over = (input: Plan): Scope => ({ emitter, source: emitPlan(input, emitter, outer), outer });
  const changed = (scope: Scope, change: (scope: Scope) => void): FromClause => {
    change(scope);
    return scope.source;
  };
  switch (plan.kind) {
    case 'scan':
      return sourceOf(
        emitter,
        emitter.scan(plan),
        plan.columns.map(({ column }) => column),
      );
    case 'values':
      return emitValues(plan, oneRow(emitter, outer));
    case 'function':
      return changed(oneRow(emitter, outer), (scope) => applyFunctionRange(plan, scope, true));
    case 'cte':
      return emitter.cte(plan);
    case 'join':
      return emitJoin(plan, emitter, outer);
    case 'set':
      return emitSet(plan, emitter, outer);
    case 'aggregate':
      return emitAggregate(plan, over(plan.input));
    case 'window':
      return changed(over(plan.input), (scope) => applyWindows(plan, scope));
    case 'order':
      return changed(over(plan.input), (scope) => applyOrder(plan, scope));
    case 'filter':
      return changed(over(plan.input), (scope) => applyConditions(plan.conditions, scope));
    case 'extend':
      return changed(over(plan.input), (scope) => {
        for (const { column, expr } of plan.computed) define(scope, column, emitter.scalar(expr, scope));
      });
    case 'fence':
      return changed(over(plan.input), ({ source }) => {
        source.fence();
        if (plan.secret) source.addBarrier();
      });
  }
}
