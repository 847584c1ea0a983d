// Applies kernels to function calls, and to the forms that take an operator: ANY, ALL, IS DISTINCT FROM and NULLIF. A
// result of undefined means that no kernel took the call, so PostgreSQL has to evaluate it.
import { arrayElements } from '../../kernels/array-text.js';
import { compare, comparisonKeys } from '../../kernels/compare.js';
import { isLongList } from '../../kernels/constants.js';
import { estimateUnless, withEstimate, withEstimateOf } from '../../kernels/estimate.js';
import { type CallSite, inLambda } from '../../kernels/kernel.js';
import { hoistSubqueries, quantify } from '../../kernels/lambdas.js';
import { duck, joinSql, type Sql, sqlName, subquery } from '../../kernels/sql.js';
import { type ConstantColumn, constantColumn, literal, nullOf, unify } from '../../kernels/storage.js';
import { COMPARISONS, scalarKernel } from '../../kernels/table.js';
import { itemValue } from '../../kernels/types/array.js';
import { at, fromParts, mapParts, native, partsOf, type Value } from '../../kernels/value.js';
import { BOOL } from '../../protocol/builtins.js';
import type { AppliedScalar } from '../plan.js';

/** Past this many elements, a chain of ORs is slower than a lookup. */
const LONGEST_CHAIN = 64;

/** Whether the table has an entry for the call. That kernel may still refuse its arguments. */
export function hasKernel({ signature, args, type }: AppliedScalar): boolean {
  return COMPARISONS.has(signature) || scalarKernel(signature, args[0]?.type, type) !== undefined;
}

function keysFor(signature: string, site: CallSite, a: Value, b: Value): readonly [Sql, Sql] | undefined {
  const comparison = COMPARISONS.get(signature);
  return comparison && comparisonKeys(comparison, site, a, b);
}

export function applyFunction(signature: string, site: CallSite, args: readonly Value[]): Value | undefined {
  const comparison = COMPARISONS.get(signature);
  if (!comparison) return scalarKernel(signature, args[0]?.type, site.type)?.(site, ...args);
  const sql = compare(comparison, site, at(args, 0), at(args, 1));
  return sql === undefined ? undefined : native(site.type, sql);
}

/** `subject IN (items)`. Undefined unless the subject has the same key beside each item. */
function inList(signature: string, site: CallSite, subject: Value, items: readonly Value[]): Sql | undefined {
  const pairs = unify(items).map((item) => keysFor(signature, site, subject, item));
  if (!pairs.every((pair) => pair !== undefined)) return undefined;
  const [left] = at(pairs, 0);
  return pairs.every(([each]) => each.equals(left)) ? duck`(${left} IN (${pairs.map(([, item]) => item)}))` : undefined;
}

/** By the array, which is the same object each time that a run asks for it. Undefined for a short one. */
const LONG_ARRAYS: WeakMap<Value, ConstantColumn | undefined> = new WeakMap();

/** The elements of a constant array of one dimension. */
function itemsOf({ type: { element }, constant }: Value): readonly Value[] | undefined {
  return element && constant ? arrayElements(constant)?.map((text) => literal(element, text)) : undefined;
}

/** Like `inList`, for a long constant array. It becomes a table, which DuckDB joins by a hash. */
function inTable(signature: string, site: CallSite, subject: Value, array: Value): Sql | undefined {
  if (!LONG_ARRAYS.has(array)) {
    const items = itemsOf(array);
    LONG_ARRAYS.set(array, items && isLongList(items) ? constantColumn(items) : undefined);
  }
  const column = LONG_ARRAYS.get(array);
  if (!column) return undefined;
  // Only the subquery has the item, so nothing that reads it may be shared as a column.
  const keys = keysFor(signature, inLambda(site, BOOL), mapParts(subject, site.share), column.read(sqlName('listed')));
  if (!keys) return undefined;
  return duck`(${keys[0]} IN ${subquery(duck`SELECT ${keys[1]} FROM (SELECT unnest(${column.texts}) AS listed)`)})`;
}

/** ANY or ALL over an array that differs from row to row. */
function quantifiedOverList(call: AppliedScalar, site: CallSite, subject: Value, array: Value): Value | undefined {
  const { element } = array.type;
  if (!element || array.encoding.kind !== 'native') return undefined;
  let isRefused = false;
  const tests = hoistSubqueries([array.sql, ...partsOf(subject).map(site.share)], (list, ...parts) => {
    const operands = [fromParts(subject.type, subject.encoding, parts), itemValue(element, sqlName('candidate'))];
    const test = applyFunction(call.signature, inLambda(site, BOOL), operands);
    isRefused = test === undefined;
    return duck`list_transform(${list}, lambda candidate: ${test?.sql ?? 'NULL'})`;
  });
  return isRefused ? undefined : native(BOOL, quantify(call.kind === 'all' ? 'all' : 'any', tests));
}

/** ANY or ALL. A constant array becomes an IN, or a chain of ORs or ANDs. */
function quantified(call: AppliedScalar, site: CallSite, subject: Value, array: Value): Value | undefined {
  if (array.constant === null) return nullOf(BOOL);
  const all = call.kind === 'all';
  const isMembership = COMPARISONS.get(call.signature)?.operator === (all ? '<>' : '=');
  const fromMembership = (sql: Sql): Value => native(BOOL, all ? duck`(NOT ${sql})` : sql);
  const joined = isMembership && inTable(call.signature, site, subject, array);
  if (joined) return fromMembership(joined);
  const items = itemsOf(array);
  if (!items) return quantifiedOverList(call, site, subject, array);
  if (items.length === 0) return literal(BOOL, all ? 't' : 'f');
  const listed = isMembership && inList(call.signature, site, subject, items);
  if (listed) return fromMembership(listed);
  if (items.length > LONGEST_CHAIN) return undefined;
  const shared = mapParts(subject, site.share);
  const tests = items.map((item) => applyFunction(call.signature, site, [shared, item])?.sql);
  if (!tests.every((test) => test !== undefined)) return undefined;
  return native(BOOL, duck`(${joinSql(tests, all ? ' AND ' : ' OR ')})`);
}

export function applyKernel(call: AppliedScalar, site: CallSite, args: readonly Value[]): Value | undefined {
  switch (call.kind) {
    case 'call':
      return applyFunction(call.signature, site, args);
    case 'any':
    case 'all':
      return quantified(call, site, at(args, 0), at(args, 1));
    case 'distinct': {
      const keys = keysFor(call.signature, site, at(args, 0), at(args, 1));
      return keys && native(BOOL, duck`(${joinSql(keys, ' IS DISTINCT FROM ')})`);
    }
    case 'nullif': {
      const value = withEstimateOf(at(args, 0), mapParts(at(args, 0), site.share));
      const equal = applyFunction(call.signature, { ...site, type: BOOL }, [value, at(args, 1)]);
      if (!equal) return undefined;
      const result = { ...value, type: site.type, sql: duck`CASE WHEN ${equal.sql} THEN NULL ELSE ${value.sql} END` };
      return withEstimate(result, estimateUnless(equal.sql, value));
    }
  }
}
