import { createHash } from 'node:crypto';
import { at } from '../../../kernels/value.js';

/** The same seed gives the same choices on every machine. */
export class Random {
  private block = Buffer.alloc(0);
  private blocks = 0;

  constructor(private readonly seed: string) {}

  below(bound: number): number {
    if (this.block.length === 0)
      this.block = createHash('sha512')
        .update(`${this.seed} ${this.blocks++}`)
        .digest();
    const drawn = this.block.readUInt32LE();
    this.block = this.block.subarray(4);
    return drawn % bound;
  }

  chance(share: number): boolean {
    return this.below(1000) < share * 1000;
  }

  pick<T>(items: readonly T[]): T {
    return at(items, this.below(items.length));
  }

  /** From `least` to `most` results of `make`. */
  some<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}
