// The estimate of a HyperLogLog sketch, in the same floating-point steps as fdw-shim/hll.c.
export const REGISTER_BITS = 14;
export const TOP_RANK = 47;
const REGISTERS: number = 2 ** REGISTER_BITS;

/** `weight` adds up 2 ^ (TOP_RANK - rank) over the registers that are `filled`. */
export function estimateDistinct(filled: number, weight: number): number {
  if (filled === 0) return 0;
  let power = (REGISTERS - filled) / REGISTERS;
  let sigma = power;
  for (let factor = 1; power > 0; factor *= 2) {
    power *= power;
    sigma += power * factor;
  }
  return Math.floor((REGISTERS * REGISTERS) / (2 * Math.LN2) / (REGISTERS * sigma + weight / 2 ** TOP_RANK) + 0.5);
}
