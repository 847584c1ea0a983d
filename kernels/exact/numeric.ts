// PostgreSQL's numeric arithmetic on numbers of any size, with its rules for the scale of a result.

/** `units` / 10^`scale`, printed with `scale` decimals. */
export interface Finite {
  readonly units: bigint;
  readonly scale: number;
}

/** NaN and the infinities are JavaScript's own, which behave as PostgreSQL's do. */
export type Numeric = Finite | number;

const SIGNIFICANT_DIGITS = 16;
const LARGEST_QUOTIENT_SCALE = 1000;
const LARGEST_SCALE = 16_383;
const MOST_INTEGER_DIGITS = 131_072;

export const ZERO: Finite = { units: 0n, scale: 0 };

export function parse(text: string): Numeric {
  if (text === 'NaN' || text.endsWith('Infinity')) return Number(text);
  const point = text.indexOf('.');
  return { units: BigInt(text.replace('.', '')), scale: point < 0 ? 0 : text.length - point - 1 };
}

export function format(value: Numeric): string {
  if (typeof value === 'number') return String(value);
  const { units, scale } = value;
  const digits = String(abs(units)).padStart(scale + 1, '0');
  const point = digits.length - scale;
  if (scale > LARGEST_SCALE || point > MOST_INTEGER_DIGITS) throw new RangeError('too many digits for a numeric');
  return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`;
}

function abs(units: bigint): bigint {
  return units < 0n ? -units : units;
}

function shifted(units: bigint, places: number): bigint {
  return places > 0 ? units * 10n ** BigInt(places) : units;
}

/** Beside NaN or an infinity, only the sign of a finite value counts, so that sign can stand in for it. */
export function signOf(value: Numeric): number {
  return typeof value === 'number' ? value : Math.sign(Number(value.units));
}

/** `top` / `bottom` × 10^`places`, with halves rounded away from zero. */
function ratio(top: bigint, bottom: bigint, places: number): bigint {
  const [a, b] = [shifted(abs(top), places), shifted(abs(bottom), -places)];
  const units = (2n * a + b) / (2n * b);
  return top < 0n === bottom < 0n ? units : -units;
}

export function round(value: Numeric, scale: number): Numeric {
  return typeof value === 'number' ? value : { units: ratio(value.units, 1n, scale - value.scale), scale };
}

export function add(a: Numeric, b: Numeric): Numeric {
  if (typeof a === 'number' || typeof b === 'number') return signOf(a) + signOf(b);
  const scale = Math.max(a.scale, b.scale);
  return { units: shifted(a.units, scale - a.scale) + shifted(b.units, scale - b.scale), scale };
}

export function subtract(a: Numeric, b: Numeric): Numeric {
  return add(a, typeof b === 'number' ? -b : { ...b, units: -b.units });
}

export function multiply(a: Numeric, b: Numeric): Numeric {
  if (typeof a === 'number' || typeof b === 'number') return signOf(a) * signOf(b);
  return { units: a.units * b.units, scale: a.scale + b.scale };
}

/**
 * The position of the leading base-10000 digit, times 10000, plus that digit. PostgreSQL picks a quotient's scale by
 * these.
 */
export function magnitude({ units, scale }: Finite): number {
  if (units === 0n) return 0;
  const digits = String(abs(units));
  const exponent = digits.length - 1 - scale;
  return (exponent >> 2) * 10_000 + Number(`${digits}000`.slice(0, (exponent & 3) + 1));
}

export function divide(a: Numeric, b: Numeric): Numeric {
  if (signOf(b) === 0 && !Number.isNaN(a)) throw new RangeError('division by zero');
  if (typeof a === 'number' || typeof b === 'number') {
    const quotient = signOf(a) / signOf(b);
    return quotient === 0 ? ZERO : quotient;
  }
  const weight = Math.floor((magnitude(a) - magnitude(b) - 1) / 10_000);
  const scale = Math.min(Math.max(SIGNIFICANT_DIGITS - 4 * weight, a.scale, b.scale), LARGEST_QUOTIENT_SCALE);
  return { units: ratio(a.units, b.units, scale + b.scale - a.scale), scale };
}

/** Newton's method from above, which ends at the root's integer part. */
function integerRoot(square: bigint): bigint {
  let root = 1n << BigInt(2 * square.toString(16).length);
  while (root * root > square) root = (root + square / root) >> 1n;
  return root;
}

/**
 * The root of a value that is not negative, rounded to that value's own scale, as PostgreSQL rounds a standard
 * deviation.
 */
export function squareRoot(value: Numeric): Numeric {
  if (typeof value === 'number') return Math.sqrt(value);
  return round({ units: integerRoot(shifted(value.units, value.scale + 2)), scale: value.scale + 1 }, value.scale);
}

/**
 * From the sums of the values and of their squares. `freedom` is the count for a population, and one less for a sample.
 */
export function variance(count: Numeric, freedom: Numeric, sum: Numeric, squares: Numeric): Numeric {
  if (typeof sum === 'number') return Number.NaN;
  const spread = add(multiply(count, squares), multiply(sum, { ...sum, units: -sum.units }));
  return signOf(spread) === 0 ? ZERO : divide(spread, multiply(count, freedom));
}
