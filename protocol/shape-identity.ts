// Normalises a statement's text and hashes it, so that statements which differ only in spelling count as one shape.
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

/**
 * Returns the shape's id, and the shape with its statement tidied and cut to a bounded length. Letter case, spacing,
 * the length of a list and an EXPLAIN ANALYZE or PREPARE in front make no difference to the id.
 */
export function identify(shape: Shape): ShapeIdentity {
  let identity = known.get(shape);
  if (!identity) {
    const whole = shape.statement.replace(WRAPPER, '').replace(LIST, '$1?, …');
    const bare = whole.replace(/"[^"]*"|[^"]+/g, (run) => (run[0] === '"' ? run : run.toLowerCase().replace(/ /g, '')));
    const statement = whole.length > LONGEST_STATEMENT ? `${whole.slice(0, LONGEST_STATEMENT)}…` : whole;
    // The shape is cloned because V8 keeps the whole of a long string in memory for as long as a slice of it lives.
    identity = {
      id: hash('sha256', `${shape.part?.number ?? 1} ${bare}`, 'hex').slice(0, 12),
      shape: structuredClone({ ...shape, statement }),
    };
    known.set(shape, identity);
  }
  return identity;
}
