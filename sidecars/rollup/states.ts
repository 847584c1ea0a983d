// Splits a measure into states that a rollup can store, and a kernel that merges them into the measure again.
import { Decline } from '../../kernels/decline.js';
import type { AggregateKernel, AggregateSite } from '../../kernels/kernel.js';
import { cast } from '../../kernels/sql.js';
import { keyOf } from '../../kernels/storage.js';
import { AGGREGATES } from '../../kernels/table.js';
import { at, type Value } from '../../kernels/value.js';
import type { Measure } from '../../translate/plan.js';
import type { Aggregated, State } from '../recipe.js';
import type { Speller } from '../speller.js';

export interface Split {
  readonly states: readonly State[];
  /** Its arguments are the stored states. */
  readonly kernel: AggregateKernel;
}

function unmergeable(): never {
  throw new Decline('no-kernel', 'the states of this aggregate cannot be merged');
}

function stateOf(
  name: string,
  floats: boolean,
  argument: string,
  store: (name: string, ...args: string[]) => Aggregated,
): State {
  const value = store(name, argument);
  switch (name) {
    case 'count':
      return { merge: name, value };
    case 'sum':
      return {
        merge: name,
        value,
        terms: store('count', argument),
        ...(floats && { mass: store('sum', `abs(${argument})`) }),
      };
    case 'min':
    case 'max':
      return { merge: name, value, witness: store(`arg_${name}`, 'address', argument) };
    default:
      return unmergeable();
  }
}

function merged(site: AggregateSite, { merge }: State, stored: Value): string {
  return merge === 'count'
    ? cast(`coalesce(${site.state('sum', stored.sql)}, 0)`, 'BIGINT')
    : site.state(merge, stored.sql);
}

/** Throws Decline for a measure that a rollup cannot hold. */
export function splitMeasure(speller: Speller, measure: Measure): Split {
  const original = AGGREGATES.get(measure.signature);
  if (!original || measure.distinct || measure.order.length > 0) unmergeable();
  const floats = measure.args.some(({ type }) => type.name.startsWith('float'));
  const states: State[] = [];
  let given: readonly Value[] = [];
  speller.measure(measure, (callOf) => (site, ...args) => {
    given = args;
    const state: AggregateSite['state'] = (name, argument, ...others) => {
      if (argument === undefined || others.length > 0) unmergeable();
      const made = stateOf(name, floats, argument, (...call) => callOf(site.state(...call)));
      states.push(made);
      return made.value.name;
    };
    return original({ ...site, state, orderedState: unmergeable }, ...args) ?? unmergeable();
  });

  // The same kernel asks for the same states in the same order, and this time gets them from the rollup.
  const kernel: AggregateKernel = (site, ...stored) => {
    let asked = 0;
    const state = (): string => merged(site, at(states, asked), at(stored, asked++));
    const key: AggregateSite['key'] = (value, need) => keyOf(value, need, measure.collation) ?? unmergeable();
    return original({ ...site, state, key, share: (sql) => sql }, ...given);
  };
  return { states, kernel };
}
