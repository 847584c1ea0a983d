// The values of a fragment's parameters in one run.
import { boundLiteral, literal } from '../../kernels/storage.js';
import { at, type Value } from '../../kernels/value.js';
import type { NodeId, Parameter } from '../../protocol/tree.js';
import type { Fragment } from '../fragment.js';
import { requireShort } from './budget.js';

type Texts = readonly (string | null)[];

/** The position of each id in a fragment's `parameters`. There may be thousands, one for each cell of a VALUES. */
const POSITIONS: WeakMap<Fragment['parameters'], ReadonlyMap<NodeId, number>> = new WeakMap();

/** Each run's arrays. One may be long, and is asked for again for each sidecar that is considered. */
const ARRAYS: WeakMap<Texts, Map<Parameter, Value>> = new WeakMap();

/** Where a run has the parameter's text, or -1 if PostgreSQL does not send it. */
export function parameterPosition({ parameters }: Fragment, id: NodeId): number {
  const positions = POSITIONS.get(parameters) ?? new Map(parameters.map((each, position) => [each, position]));
  POSITIONS.set(parameters, positions);
  return positions.get(id) ?? -1;
}

export function parameterValue(fragment: Fragment, run: { readonly parameters: Texts }, parameter: Parameter): Value {
  const { id, type, value } = parameter;
  const text = value === undefined ? at(run.parameters, parameterPosition(fragment, id)) : value;
  if (!type.element) return boundLiteral(type, text);
  // Reading an array takes time, so one whose SQL would be too long anyway is refused first.
  if (text !== null) requireShort(text);
  const arrays = ARRAYS.get(run.parameters) ?? new Map<Parameter, Value>();
  const array = arrays.get(parameter) ?? literal(type, text);
  ARRAYS.set(run.parameters, arrays.set(parameter, array));
  return array;
}
