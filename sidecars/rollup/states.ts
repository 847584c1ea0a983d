// Splits a measure into states that a rollup can store, and a kernel that merges them into the measure again.
import { Decline } from '../../kernels/decline.js';
import type { AggregateKernel, AggregateSite } from '../../kernels/kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../../kernels/sql.js';
import { keyOf } from '../../kernels/storage.js';
import { AGGREGATES } from '../../kernels/table.js';
import { at, type Value } from '../../kernels/value.js';
import { ADDRESS } from '../../mirror/removal.js';
import type { Measure } from '../../translate/plan.js';
import type { Aggregated, State } from '../recipe.js';
import type { RecipeWriter } from '../recipe-writer.js';

export interface SplitMeasure {
  readonly states: readonly State[];
  /** The stand-in's columns that the kernel takes as its arguments. */
  readonly columns: readonly { readonly state: State; readonly column: string }[];
  /** Computes the measure from the stored states. */
  readonly kernel: AggregateKernel;
}

/** One of DuckDB's aggregates as stored states, and its value from what merging each of them gives. */
interface StoredAggregate {
  readonly states: readonly State[];
  read(...merged: Sql[]): Sql;
}

/** Fractions are added up as integers, in steps of 2^-62, so that they can be subtracted again. */
const STEPS = cast(quote(String(2n ** 62n)), 'DOUBLE');

function unmergeable(): never {
  throw new Decline('no-kernel', 'the states of this aggregate cannot be merged');
}

function whole(state: State): StoredAggregate {
  return { states: [state], read: (merged) => merged };
}

/**
 * The mean square less the squared mean. It raises where that difference would keep too few good digits. It stands outside
 * `Splitter`, through which a remembered rewrite would keep its whole run alive; see rewrites.ts.
 */
function varianceFrom(count: Sql, ...sums: Sql[]): Sql {
  const double = (index: number): Sql => cast(at(sums, index), 'DOUBLE');
  const [steps, units, fractions] = [double(0), double(1), double(2)];
  const mean = duck`(${steps} / ${STEPS} / ${count})`;
  const meanSquare = duck`((${units} + ${fractions} / ${STEPS}) / ${count})`;
  const variance = duck`(${meanSquare} - ${mean} * ${mean})`;
  return raiseIf(duck`${variance} < ${meanSquare} * 1e-5 OR ${variance} < 1e-8`, variance);
}

class Splitter {
  constructor(
    private readonly store: (name: string, ...args: Sql[]) => Aggregated,
    private readonly floats: boolean,
  ) {}

  piece(name: string, args: readonly Sql[]): StoredAggregate {
    const [argument, key] = args;
    if (argument === undefined) unmergeable();
    if (key !== undefined && (name === 'arg_min' || name === 'arg_max')) {
      const pair = duck`CASE WHEN ${key} IS NOT NULL THEN struct_pack(rank := ${key}, payload := ${argument}) END`;
      const states = [this.extreme(name === 'arg_min' ? 'min' : 'max', pair)];
      return { states, read: (best) => duck`struct_extract(${best}, 'payload')` };
    }
    if (key !== undefined) unmergeable();
    switch (name) {
      case 'count':
        return whole(this.count(argument));
      case 'sum':
        return whole(this.sum(argument, this.floats && argument.castTo !== 'HUGEINT'));
      case 'min':
      case 'max':
        return whole(this.extreme(name, argument));
      case 'bool_or':
        return { states: [this.sum(cast(argument, 'INTEGER'))], read: (trues) => duck`(${trues} > 0)` };
      case 'bool_and':
        return {
          states: [this.sum(cast(duck`NOT (${argument})`, 'INTEGER'))],
          read: (falses) => duck`(${falses} = 0)`,
        };
      case 'bit_or':
        // A sum of floats uses this state only to bound its rounding error. The bits of removed rows, which stay in it,
        // merely make that bound more cautious.
        return this.floats ? whole({ merge: name, value: this.store(name, argument) }) : unmergeable();
      case 'var_pop':
        return this.variance(argument);
      default:
        return unmergeable();
    }
  }

  private count(argument: Sql): State {
    return { merge: 'count', value: this.store('count', argument) };
  }

  private sum(argument: Sql, rounds = false): State {
    const [value, terms] = [this.store('sum', argument), this.store('count', argument)];
    return { merge: 'sum', value, terms, ...(rounds && { mass: this.store('sum', duck`abs(${argument})`) }) };
  }

  private extreme(merge: 'min' | 'max', argument: Sql): State {
    return { merge, value: this.store(merge, argument), witness: this.store(`arg_${merge}`, ADDRESS, argument) };
  }

  private variance(x: Sql): StoredAggregate {
    const square = duck`(${x} * ${x})`;
    const terms = [duck`${x} * ${STEPS}`, duck`trunc(${square})`, duck`(${square} - trunc(${square})) * ${STEPS}`];
    return {
      states: [this.count(x), ...terms.map((term) => this.sum(cast(term, 'HUGEINT')))],
      read: varianceFrom,
    };
  }
}

/** How a query's grouping merges one state of the stand-in's rows. */
export interface StateMerger {
  /** The names of the columns that `merge` takes, in order. */
  columnsOf(state: State): readonly string[];
  merge(site: AggregateSite, state: State, columns: readonly Sql[]): Sql;
}

/** For rows that each stand for some of the table's present rows. */
export const WHOLE_GROUPS: StateMerger = {
  columnsOf: ({ value }) => [value.name],
  merge: (site, { merge }, columns) =>
    merge === 'count'
      ? cast(duck`coalesce(${site.state('sum', at(columns, 0))}, 0)`, 'BIGINT')
      : site.state(merge, at(columns, 0)),
};

/** Throws Decline for a measure that a rollup cannot hold. */
export function splitMeasure(writer: RecipeWriter, measure: Measure, merger: StateMerger = WHOLE_GROUPS): SplitMeasure {
  const original = AGGREGATES.get(measure.signature);
  if (!original || measure.distinct || measure.order.length > 0) unmergeable();
  const floats = measure.args.some(({ type }) => type.name.startsWith('float'));
  const pieces: StoredAggregate[] = [];
  let given: readonly Value[] = [];
  writer.measure(measure, (callOf) => (site, ...args) => {
    given = args;
    const splitter = new Splitter((...call) => callOf(site.state(...call)), floats);
    const state: AggregateSite['state'] = (name, ...sqls) => duck`p${pieces.push(splitter.piece(name, sqls))}`;
    return original({ ...site, state, orderedState: unmergeable }, ...args) ?? unmergeable();
  });

  // The same kernel asks for the same states in the same order, and this time gets them from the rollup.
  const kernel: AggregateKernel = (site, ...stored) => {
    let [asked, taken] = [0, 0];
    const state = (): Sql => {
      const { states, read } = at(pieces, asked++);
      const argumentsOf = (each: State): Sql[] => merger.columnsOf(each).map(() => at(stored, taken++).sql);
      return read(...states.map((each) => merger.merge(site, each, argumentsOf(each))));
    };
    const key: AggregateSite['key'] = (value, need) => keyOf(value, need, measure.collation) ?? unmergeable();
    return original({ ...site, state, key, share: (sql) => sql }, ...given);
  };
  const states = pieces.flatMap((piece) => piece.states);
  const columns = states.flatMap((state) => merger.columnsOf(state).map((column) => ({ state, column })));
  return { states, columns, kernel };
}
