// Which statements count as one shape.
import { hash } from 'node:crypto';
import type { Shape } from './shape.js';

const LONGEST_STATEMENT = 4000;
const WRAPPER = /^(EXPLAIN( ?\([^)]*\)|( (ANALY[SZ]E|VERBOSE))+) ?|PREPARE \S+( ?\(.*?\))? AS )/i;
const LIST = /\b(IN ?\(|ARRAY ?\[) ?-?\?( ?, ?-?\?)* ?(?=[)\]])/gi;

export interface ShapeIdentity {
  readonly id: string;
  readonly shape: Shape;
}

const known: WeakMap<Shape, ShapeIdentity> = new WeakMap();

/** Letter case, spacing, the length of a list and an EXPLAIN ANALYZE or PREPARE in front make no difference. */
export function identify(shape: Shape): ShapeIdentity {
  let identity = known.get(shape);
  if (!identity) {
    const whole = shape.statement.replace(WRAPPER, '').replace(LIST, '$1?, …');
    const bare = whole.replace(/"[^"]*"|[^"]+/g, (run) => (run[0] === '"' ? run : run.toLowerCase().replace(/ /g, '')));
    const statement = whole.length > LONGEST_STATEMENT ? `${whole.slice(0, LONGEST_STATEMENT)}…` : whole;
    // A slice would keep all of a long text alive.
    identity = {
      id: hash('sha256', `${shape.part?.number ?? 1} ${bare}`, 'hex').slice(0, 12),
      shape: structuredClone({ ...shape, statement }),
    };
    known.set(shape, identity);
  }
  return identity;
}
