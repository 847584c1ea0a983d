// Writes a table's expressions with the translator's own emitter, under names that are digests of their SQL.
import { Decline } from '../kernels/decline.js';
import type { AggregateKernel } from '../kernels/kernel.js';
import { cast, columnRef, duck, type Sql } from '../kernels/sql.js';
import { distinguishable } from '../kernels/storage.js';
import { mapParts, partsOf, type Value } from '../kernels/value.js';
import { makeEmitter, type RunInputs } from '../translate/emit/fragment.js';
import { FromClause } from '../translate/emit/from-clause.js';
import { applyFunctionRange } from '../translate/emit/join.js';
import { applyMeasure } from '../translate/emit/measure.js';
import { Namer } from '../translate/emit/namer.js';
import { refusingRunner, type Scope } from '../translate/emit/scope.js';
import type { Fragment } from '../translate/fragment.js';
import type { ColumnId, FunctionPlan, Measure, Scalar } from '../translate/plan.js';
import type { ZoneOf } from './date-buckets.js';
import type { RecipeShape } from './factor.js';
import {
  type Aggregated,
  columnsOf,
  digestName,
  INPUT_TABLE,
  type Input,
  inputValue,
  type Recipe,
  type State,
} from './recipe.js';

class DigestNamer extends Namer {
  override column(content?: string): Sql {
    return content === undefined ? super.column() : columnRef(digestName(content));
  }
}

/** A recipe's SQL runs during a refresh, where no backend is there to answer a lookup. */
function refuse(): never {
  throw new Decline('no-kernel', 'a sidecar cannot hold what needs a lookup');
}

/** The attempt's result, or undefined if it throws Decline. */
export function unlessDeclined<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Decline) return undefined;
    throw error;
  }
}

/** Collects the SQL of one recipe. Its methods add columns, and `recipe` then picks those that are to be stored. */
export class RecipeWriter {
  private readonly scope: Scope;

  constructor(
    fragment: Fragment,
    run: RunInputs,
    private readonly shape: RecipeShape,
    private readonly inputs: ReadonlyMap<ColumnId, Input>,
  ) {
    const namer = new DigestNamer();
    const emitter = makeEmitter(fragment, { ...run, lookupRunner: refusingRunner(refuse) }, namer);
    for (const [id, input] of inputs) emitter.values.set(id, inputValue(input));
    const fromClause = new FromClause(namer, INPUT_TABLE, [...emitter.values.values()].flatMap(partsOf));
    this.scope = { emitter, fromClause, outer: undefined };
  }

  readonly zoneOf: ZoneOf = (name) => {
    const { session, parameter } = this.scope.emitter;
    const text = name && parameter(name).constant;
    return name && !text ? undefined : session.zone(text ?? undefined);
  };

  /** Has the recipe unnest a set-returning function of FROM. Throws Decline if the function has no kernel. */
  expand(plan: FunctionPlan): void {
    applyFunctionRange(plan, this.scope);
  }

  /** Adds an expression as a column that can be a key. Throws Decline if it needs a lookup. */
  key(scalar: Scalar): Value {
    const value = this.scope.emitter.scalar(scalar, this.scope);
    // Grouping must not merge values that are equal and yet can be told apart, such as 1.0 and 1.00.
    return mapParts(this.shape.newGrouping ? distinguishable(value) : value, (part) => this.column(part));
  }

  /** Of a timestamp, the start of its day in UTC. It is spelled as date_trunc is, so that a declared key can serve. */
  day(instant: Value): Value {
    const start = (part: Sql): Sql => duck`date_trunc('day', ${part})`;
    const zoned = instant.type.name === 'timestamptz';
    return mapParts(instant, (part) => this.scope.fromClause.add(zoned ? cast(start(part), 'TIMESTAMP') : start(part)));
  }

  /** Has the recipe compute the SQL as a column, and returns the reference to it. */
  column(sql: Sql): Sql {
    return this.scope.fromClause.asColumn(sql);
  }

  /** Has `kernel` register the measure's states. `callOf` gives the aggregate call behind each name that it gets. */
  measure(measure: Measure, kernel: (callOf: (column: Sql) => Aggregated) => AggregateKernel): void {
    const calls = new Map<string, Sql>();
    const callOf = ({ text: name }: Sql): Aggregated => ({ name, call: calls.get(name) ?? refuse() });
    const state = (call: Sql): Sql => {
      const name = digestName(call.text);
      calls.set(name, call);
      return columnRef(name);
    };
    applyMeasure({ ...measure, kernel: kernel(callOf) }, this.scope, {
      state,
      distinctBy: refuse,
      followsInput: false,
    });
  }

  recipe(keyColumns: readonly Sql[], allStates: readonly State[]): Recipe {
    const { kind } = this.shape;
    const expansions = [...this.scope.fromClause.unnested];
    const keys = [...new Set(keyColumns.map(({ text }) => text))].sort();
    // A sum stores the count of its terms anyway. Listing that as a state lets the sidecar serve an average too.
    const counts = allStates.flatMap((each): State[] =>
      each.merge === 'sum' ? [{ merge: 'count', value: each.terms }] : [],
    );
    const states = [...new Map([...allStates, ...counts].map((each) => [each.value.name, each])).values()];
    const id = digestName(JSON.stringify([kind, expansions, keys, states.map(({ value }) => value.name).sort()]));
    const inputs = [...this.inputs.values()];
    // A column that was only considered may hold a parameter's value, and would make each run's SQL differ.
    const clauses = this.scope.fromClause.clausesFor([
      ...keyColumns,
      ...states.flatMap(columnsOf).map(({ call }) => call),
    ]);
    return { id, kind, inputs, expansions, clauses, keys, states };
  }
}
