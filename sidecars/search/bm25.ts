// BM25, as a number and as SQL. The two do the same operations in the same order, so they agree in every bit.
import { total } from '../../mirror/manifest.js';

const K1 = 1.2;
const B = 0.75;
/** Adding and subtracting it rounds to a multiple of 2^-40. Sums of those are exact, and so the same in any order. */
const GRID = 6144;

/** DuckDB reads a number with an exponent as a DOUBLE. */
export function double(value: number): string {
  return value.toExponential();
}

export class Bm25 {
  private readonly perWord: number;

  /** Of the rows whose text is not NULL: how many there are, and how many words they have. */
  constructor(
    private readonly documents: number,
    words: number,
  ) {
    this.perWord = (K1 * B) / (words / documents || 1);
  }

  /** The part of a term's score that no row changes. `having` counts the rows with each of its words. */
  factor(weight: number, having: readonly number[]): number {
    const rarities = having.map((count) => Math.log(1 + (this.documents - count + 0.5) / (count + 0.5)));
    return weight * (K1 + 1) * total(rarities);
  }

  score(factor: number, frequency: number, length: number): number {
    return (factor * frequency) / (frequency + K1 * (1 - B) + this.perWord * length) + GRID - GRID;
  }

  sql(factor: string, frequency: string, length: string): string {
    const saturation = `${frequency} + ${double(K1 * (1 - B))} + ${double(this.perWord)} * ${length}`;
    return `(${factor} * ${frequency} / (${saturation}) + ${double(GRID)} - ${double(GRID)})`;
  }
}
