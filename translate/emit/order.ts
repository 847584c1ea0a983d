// ORDER BY, DISTINCT ON, LIMIT and OFFSET.
import { Decline } from '../../kernels/decline.js';
import { duck, joinSql, raiseIf } from '../../kernels/sql.js';
import { keyOf } from '../../kernels/storage.js';
import type { OrderPlan, Scalar } from '../plan.js';
import { type OrderItem, orderBy } from './from-clause.js';
import { keyOrRank } from './lookup.js';
import { directionOf } from './measure.js';
import type { Scope } from './scope.js';

const LIKELY_TIES = 200n;

function rowCount(scalar: Scalar | undefined, scope: Scope): bigint | undefined {
  const constant = scalar ? scope.emitter.scalar(scalar, scope).constant : null;
  if (constant === null) return undefined;
  if (constant === undefined || constant.startsWith('-')) {
    throw new Decline('unsupported', 'LIMIT and OFFSET must be known before the run, and not negative');
  }
  return BigInt(constant);
}

/** Keeps the first `count` rows and their ties. */
function keepLeaders({ source, emitter }: Scope, order: readonly OrderItem[], count: bigint): void {
  const leads = duck`rank() OVER (${orderBy(order)}) <= ${count}`;
  if (emitter.arithmetic !== 'narrow') {
    source.limitRows(duck`QUALIFY ${leads}`);
    return;
  }
  // Ranking sorts every row, and a LIMIT does not. If the ties run past it, the next attempt ranks them all.
  const most = count + LIKELY_TIES;
  source.limitRows(duck`${orderBy(order)} LIMIT ${most}`);
  source.limitRows(duck`QUALIFY ${raiseIf(duck`${leads} AND count(*) OVER (${orderBy(order)}) = ${most}`, leads)}`);
}

/** `wanted` is how many of the first rows matter, if not all. */
function orderOf({ keys }: OrderPlan, scope: Scope, wanted: bigint | undefined): readonly OrderItem[] {
  const order: OrderItem[] = [];
  let narrowed = false;
  for (const key of keys) {
    const value = scope.emitter.scalar(key.expr, scope);
    // PostgreSQL need only rank the rows that the earlier keys leave in the race.
    if (wanted !== undefined && order.length > 0 && !narrowed && keyOf(value, 'order') === undefined) {
      keepLeaders(scope, order, wanted);
      narrowed = true;
    }
    order.push({ key: scope.source.asColumn(keyOrRank(scope, value, 'order')), direction: directionOf(key) });
  }
  return order;
}

export function applyOrder(plan: OrderPlan, scope: Scope): void {
  const { source, emitter } = scope;
  const limit = rowCount(plan.limit, scope);
  const offset = rowCount(plan.offset, scope) ?? 0n;
  if (plan.keeps === 'ties' && limit === undefined)
    throw new Decline('unsupported', 'WITH TIES needs a number of rows');
  const wanted = limit === undefined ? undefined : limit + offset;
  if (plan.keeps === 'contenders') {
    const isWorthRanking = !(emitter.hasFewRows && source.isReduced);
    if (wanted !== undefined && isWorthRanking) keepLeaders(scope, orderOf(plan, scope, undefined), wanted);
    return;
  }
  if (plan.keys.length > 0) source.sortBy(orderOf(plan, scope, plan.distinctOn.length > 0 ? undefined : wanted));

  if (plan.distinctOn.length > 0) {
    const keys = plan.distinctOn.map((expr) =>
      source.asColumn(keyOrRank(scope, emitter.scalar(expr, scope), 'equality')),
    );
    source.limitRows(duck`QUALIFY row_number() OVER (PARTITION BY ${keys} ${orderBy(source.order)}) = 1`);
  }
  const ties = plan.keeps === 'ties' && wanted !== undefined && wanted > offset;
  if (ties) keepLeaders(scope, source.order, wanted);
  const clauses = [
    ...(limit === undefined || ties ? [] : [duck`LIMIT ${limit}`]),
    ...(offset ? [duck`OFFSET ${offset}`] : []),
  ];
  if (clauses.length > 0) source.limitRows(joinSql([orderBy(source.order), ...clauses], ' '));
}
