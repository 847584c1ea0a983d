// Writes UNION, INTERSECT and EXCEPT. Each is a UNION ALL and then a grouping, so it compares values exactly as GROUP
// BY does.
import { Decline } from '../../kernels/decline.js';
import { duck, type Sql } from '../../kernels/sql.js';
import { literal, unionAll } from '../../kernels/storage.js';
import { at, type Rows, type Value } from '../../kernels/value.js';
import { BOOL } from '../../protocol/builtins.js';
import type { PgType } from '../../protocol/type.js';
import type { Relation, SetPlan } from '../plan.js';
import { Grouping } from './aggregate.js';
import { applyFunction } from './call.js';
import { type FromClause, orderBy } from './from-clause.js';
import { define, type Emitter, type Scope, selectFrom, siteOf, valueOfColumn } from './scope.js';

/** An arm's value in the type of the result. PostgreSQL's tree leaves out these implicit casts. */
function converted(value: Value, type: PgType, scope: Scope): Value {
  if (value.type.oid === type.oid) return { ...value, type };
  const site = siteOf(scope, type);
  const from = value.type.name;
  // A cast to varchar is the one to text, which has the same values.
  const to = type.name === 'varchar' ? 'text' : type.name;
  const result = applyFunction(`${to}(${from})`, site, [value]) ?? applyFunction('RELABEL', site, [value]);
  if (!result) throw new Decline('no-kernel', `sift cannot convert ${from} to ${type.name} in a set operation`);
  return result;
}

/** The rows of one of the operation's arms, in the types of its result. */
export function armRows(arm: Relation, plan: SetPlan, emitter: Emitter, outer: Scope | undefined): Rows {
  const fromClause = emitter.plan(arm.plan, outer);
  const values = arm.columns.map(({ id }, position) =>
    converted(valueOfColumn(emitter, id), at(plan.columns, position).type, { emitter, fromClause, outer }),
  );
  return { from: duck`(SELECT * ${fromClause.clauses()} ${orderBy(fromClause.order)})`, values };
}

/** How many times each distinct row comes out, from how often it is in the left and right arm. */
function copiesSql({ operator, all }: SetPlan, left: Sql, right: Sql): Sql {
  if (operator === 'intersect') return all ? duck`least(${left}, ${right})` : duck`least(${left}, ${right}, 1)`;
  return all ? duck`(${left} - ${right})` : duck`if(${right} = 0, 1, 0)`;
}

export function emitSet(plan: SetPlan, emitter: Emitter, outer: Scope | undefined): FromClause {
  const arms = plan.arms.map((arm, index) => {
    const { from, values } = armRows(arm, plan, emitter, outer);
    return { from, values: [...values, literal(BOOL, index === 0 ? 't' : 'f')] };
  });
  const united = selectFrom(emitter.namer, unionAll(arms));
  let scope: Scope = { emitter, fromClause: united.fromClause, outer };
  let values = united.values.slice(0, -1);

  if (plan.operator !== 'union' || !plan.all) {
    if (values.length === 0) throw new Decline('unsupported', 'sift does not compare rows that have no columns');
    const grouping = new Grouping(scope);
    values = values.map((value) => grouping.key(value));
    const count = (condition: Sql): Sql => grouping.state(duck`count(*) FILTER (WHERE ${condition})`);
    const isLeft = at(united.values, values.length).sql;
    const copies = plan.operator === 'union' ? undefined : copiesSql(plan, count(isLeft), count(duck`NOT ${isLeft}`));
    scope = grouping.finish();
    if (copies) scope.fromClause.filter(duck`${copies} > 0`);
    if (copies && plan.all) scope.fromClause.unnest(duck`range(${copies})`);
  }
  for (const [position, column] of plan.columns.entries()) define(scope, column, at(values, position));
  return scope.fromClause;
}
