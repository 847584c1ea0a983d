// Has PostgreSQL compute an aggregate that has no kernel, such as a user's own. DuckDB still filters, joins, groups and
// sorts: it gathers each group's inputs in a list, sends their items, and joins the answers by the group's number.

import { duck, type Sql, sqlName } from '../../kernels/sql.js';
import { print } from '../../kernels/storage.js';
import { at, type Value } from '../../kernels/value.js';
import { BOOL, INT8 } from '../../protocol/builtins.js';
import type { NodeId } from '../../protocol/tree.js';
import type { PgType } from '../../protocol/type.js';
import { requirePortable } from '../fragment.js';
import { type Inputs, materialise } from './lookup.js';
import { type Scope, selectFrom } from './scope.js';

/** One row's inputs as an item of its group's list. A struct needs a field, so the first is always there. */
export function itemOf(inputs: Inputs): Sql {
  const fields = [...inputs.values()].map((value, position) => duck`i${position} := ${print(value)}`);
  return duck`struct_pack(${[duck`present := true`, ...fields]})`;
}

/** The aggregate's value in each of the scope's groups, whose `list` has an `itemOf` for each row. It must not be correlated. */
export function lookUpAggregate(scope: Scope, expr: NodeId, type: PgType, inputs: Inputs, list: Sql): Value {
  const { emitter, fromClause } = scope;
  const { namer, lookupRunner } = emitter;
  requirePortable([...[...inputs.values()].map((value) => value.type), type]);
  const number = namer.column();
  fromClause.addTogether([{ column: number, sql: duck`row_number() OVER ()` }]);
  materialise(emitter, fromClause);

  const fields = [...inputs.keys()].map((_, position) => duck`item.i${position}`);
  const items = duck`SELECT ${number} AS n, unnest(${list}) AS item, generate_subscripts(${list}, 1) AS place`;
  const lines = duck`SELECT ${[sqlName('n'), ...fields]} FROM (${items} ${fromClause.clauses()}) ORDER BY n, place`;
  const answers = lookupRunner.ask({ kind: 'aggregate', expr, inputs: [...inputs.keys()] }, lines, [INT8, BOOL, type]);

  const { fromClause: joined, values } = selectFrom(namer, answers);
  fromClause.joinLookup(joined, duck`${at(values, 0).sql} = if(${list} IS NULL, 0, ${number})`);
  return at(values, 2);
}
