// From a fragment and one run's data to DuckDB SQL.
import type { Arithmetic, Session } from '../../kernels/kernel.js';
import { duck, type Sql } from '../../kernels/sql.js';
import { literal, print } from '../../kernels/storage.js';
import { at, native, type Rows, type Value } from '../../kernels/value.js';
import { BOOL } from '../../protocol/builtins.js';
import type { Parameter } from '../../protocol/tree.js';
import { type Fragment, sameTable } from '../fragment.js';
import type { CtePlan } from '../plan.js';
import { Budget } from './budget.js';
import { type FromClause, type OrderItem, orderBy } from './from-clause.js';
import { Namer } from './namer.js';
import { emitPlan } from './plan.js';
import { emitScalar } from './scalar.js';
import { adopt, type Emitter, type LookupRunner, valueOfColumn } from './scope.js';

export interface Run {
  readonly session: Session;
  readonly arithmetic: Arithmetic;
  /** In the order of the fragment's `parameters` and `tables`. */
  readonly parameters: readonly (string | null)[];
  readonly tables: readonly Rows[];
  readonly lookupRunner: LookupRunner;
  /** Set if the scans give so few rows that PostgreSQL can be sent all their groups. */
  readonly hasFewRows?: boolean;
}

/** A CTE that is read once is written in place. One that is read more often is computed once, ahead. */
class Ctes {
  private readonly definitions: Sql[] = [];
  private readonly written: Map<number, { readonly name: Sql; readonly order: readonly OrderItem[] }> = new Map();

  constructor(private readonly program: Fragment['program']) {}

  statement(select: Sql): Sql {
    return this.definitions.length === 0 ? select : duck`WITH ${this.definitions} ${select}`;
  }

  read({ cte, columns }: CtePlan, emitter: Emitter): FromClause {
    const write = (): FromClause => emitter.plan(at(this.program.ctes, cte).plan, undefined);
    const originals = (): Rows['values'] => columns.map(({ source }) => valueOfColumn(emitter, source.id));
    const publish = (source: FromClause, values: Rows['values']): FromClause => {
      for (const [position, { column }] of columns.entries()) emitter.values.set(column.id, at(values, position));
      return source;
    };
    if (this.program.cteUses.get(cte) === 1) return publish(write(), originals());

    const { name, order } = this.written.get(cte) ?? this.define(cte, write(), emitter.namer.table());
    const wanted = [...originals(), ...order.map((item) => native(BOOL, item.key))];
    const { source, values } = adopt(emitter.namer, { from: name, values: wanted });
    source.sortBy(order.map((item, index) => ({ ...item, key: at(values, columns.length + index).sql })));
    return publish(source, values);
  }

  private define(cte: number, source: FromClause, name: Sql): { name: Sql; order: readonly OrderItem[] } {
    this.definitions.push(duck`${name} AS MATERIALIZED (SELECT * ${source.clauses()})`);
    const entry = { name, order: source.order };
    this.written.set(cte, entry);
    return entry;
  }
}

export function parameterValue({ parameters }: Fragment, run: Run, { id, type, value }: Parameter): Value {
  return literal(type, value === undefined ? at(run.parameters, parameters.indexOf(id)) : value);
}

export function makeEmitter(fragment: Fragment, run: Run, namer: Namer): Emitter {
  const { program, tables } = fragment;
  const ctes = new Ctes(program);
  const emitter: Emitter = {
    session: run.session,
    arithmetic: run.arithmetic,
    lookupRunner: run.lookupRunner,
    hasFewRows: run.hasFewRows ?? false,
    namer,
    budget: new Budget(),
    values: new Map(),
    parameter: (parameter) => parameterValue(fragment, run, parameter),
    scan({ table, columns }): Rows {
      const position = tables.findIndex((need) => sameTable(need.table, table));
      const { from, values } = at(run.tables, position);
      return { from, values: columns.map(({ attnum }) => at(values, at(tables, position).columns.indexOf(attnum))) };
    },
    cte: (plan) => ctes.read(plan, emitter),
    statement: (select) => emitter.budget.spend(ctes.statement(select)),
    plan: (plan, outer) => emitPlan(plan, emitter, outer),
    scalar: emitScalar,
  };
  return emitter;
}

export interface Emitted {
  /** Each output as text. */
  readonly outputs: readonly Sql[];
  /** The SQL of the plan's columns. */
  readonly values: Emitter['values'];
  /** The statement that gives any expressions over them. */
  select(items: readonly Sql[]): Sql;
}

export function emitFragment(fragment: Fragment, run: Run): Emitted {
  const { program } = fragment;
  const emitter = makeEmitter(fragment, run, new Namer());
  const source = emitter.plan(program.plan, undefined);
  const clauses = duck`${source.clauses()} ${orderBy(source.order)}`;
  return {
    outputs: program.columns.map(({ id }) => print(valueOfColumn(emitter, id))),
    values: emitter.values,
    select: (items) =>
      emitter.statement(
        duck`SELECT ${items.length > 0 ? items.map((sql, index) => duck`${sql} AS o${index}`) : 1} ${clauses}`,
      ),
  };
}
