// Writes CASE, COALESCE, AND and OR, which evaluate only some of their operands. Each operand is written under a guard
// that is true for the rows that reach it, so that a shared column or a lookup does not run, and perhaps raise, for the
// others.
import { estimateOfChoice, withEstimate } from '../../kernels/estimate.js';
import { caseOf, duck, joinSql, type Sql } from '../../kernels/sql.js';
import { unify } from '../../kernels/storage.js';
import { at, mapParts, native, partsOf, type Value } from '../../kernels/value.js';
import type { CaseScalar, ShortCircuitScalar } from '../plan.js';
import { type Scope, share, withGuard } from './scope.js';

/** The first result whose condition is true. `results` has one more item than `conditions`, for when none is. */
export function choose(conditions: readonly Sql[], results: readonly Value[]): Value {
  const values = unify(results);
  return mapParts(at(values, conditions.length), (_, part) =>
    caseOf(
      conditions,
      values.map((value) => at(partsOf(value), part)),
    ),
  );
}

export function emitCase({ type, branches, otherwise }: CaseScalar, scope: Scope): Value {
  const { scalar } = scope.emitter;
  const conditions: Sql[] = [];
  const results: Value[] = [];
  let open = scope;
  for (const { when, result } of branches) {
    const condition = scalar(when, open).sql;
    conditions.push(condition);
    results.push(scalar(result, withGuard(open, condition)));
    open = withGuard(open, duck`${condition} IS NOT TRUE`);
  }
  results.push(scalar(otherwise, open));
  return withEstimate({ ...choose(conditions, results), type }, estimateOfChoice(conditions, results));
}

export function emitCoalesce({ type, args }: ShortCircuitScalar, scope: Scope): Value {
  const operands: { value: Value; scope: Scope }[] = [];
  let open = scope;
  for (const arg of args) {
    const value = scope.emitter.scalar(arg, open);
    operands.push({ value, scope: open });
    open = withGuard(open, duck`${value.sql} IS NULL`);
  }
  const values = unify(operands.map(({ value }) => value));
  const first = { ...at(values, 0), type };
  if (values.length === 1) return first;
  if (first.rest.length === 0) return mapParts(first, () => duck`coalesce(${values.map(({ sql }) => sql)})`);
  const shared = values.map((value, index) => ({ ...value, sql: share(at(operands, index).scope, value.sql) }));
  const conditions = shared.slice(0, -1).map(({ sql }) => duck`${sql} IS NOT NULL`);
  return { ...choose(conditions, shared), type };
}

export function emitLogic({ kind, type, args }: ShortCircuitScalar, scope: Scope): Value {
  const decisive = kind === 'or' ? 'TRUE' : 'FALSE';
  const operands: Sql[] = [];
  let open = scope;
  for (const arg of args) {
    const { sql } = scope.emitter.scalar(arg, open);
    operands.push(sql);
    open = withGuard(open, duck`${sql} IS NOT ${decisive}`);
  }
  const whole = duck`(${joinSql(operands, duck` ${kind} `)})`;
  if (!operands.slice(1).some(({ mayRaise }) => mayRaise)) return native(type, whole);
  // DuckDB evaluates every operand of AND and OR, and so could raise where PostgreSQL stops early. A CASE does stop
  // early.
  const branches = operands.slice(0, -1).map((sql) => duck`WHEN ${sql} IS ${decisive} THEN ${decisive}`);
  return native(type, duck`CASE ${joinSql(branches, ' ')} ELSE ${whole} END`);
}
