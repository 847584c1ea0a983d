// Numbers the rows of a growing table, so that a run can pick its own by one bound value. A run names thousands of rows,
// of which a few are new, so finding their numbers has to cost next to nothing for each.
import { bound, cast, duck, type Sql } from '../kernels/sql.js';
import { parseIntegers } from './csv.js';

/** What a run names, in ascending order of address. `xmins` tells the versions at one address apart, if that is needed. */
export interface RowNames {
  readonly addresses: ArrayLike<number>;
  readonly xmins?: ArrayLike<number>;
}

/** Reads the attachment `versions`. */
export function parseVersions(csv: Uint8Array): Required<RowNames> {
  const numbers = parseIntegers(csv);
  const [addresses, xmins] = [new Float64Array(numbers.length / 2), new Float64Array(numbers.length / 2)];
  for (let row = 0; row < addresses.length; row++) {
    addresses[row] = numbers[2 * row] ?? 0;
    xmins[row] = numbers[2 * row + 1] ?? 0;
  }
  return { addresses, xmins };
}

/** An address, an xmin and an entry. */
const FIELDS = 3;
const ONE: number = '1'.charCodeAt(0);

/** The entries of one leaf's rows. They are sorted by address, so that one pass finds all that a run names. */
export class EntryIndex {
  #rows: Float64Array = new Float64Array();

  /** Pushes the entries of the rows that it has onto `entries`, and returns the positions of the other names. */
  find({ addresses, xmins }: RowNames, entries: number[]): number[] {
    const rows = this.#rows;
    const missing: number[] = [];
    for (let position = 0, start = 0; position < addresses.length; position++) {
      const address = addresses[position] ?? 0;
      const xmin = xmins?.[position] ?? 0;
      while (start < rows.length && (rows[start] ?? 0) < address) start += FIELDS;
      let row = start;
      while (row < rows.length && rows[row] === address && rows[row + 1] !== xmin) row += FIELDS;
      if (row < rows.length && rows[row] === address) entries.push(rows[row + 2] ?? 0);
      else missing.push(position);
    }
    return missing;
  }

  /** Gives the names at these positions the entries from `first` on, and pushes those onto `entries`. */
  add({ addresses, xmins }: RowNames, positions: readonly number[], first: number, entries: number[]): void {
    const old = this.#rows;
    const rows = new Float64Array(old.length + FIELDS * positions.length);
    let copied = 0;
    for (const [offset, position] of positions.entries()) {
      const address = addresses[position] ?? 0;
      let end = copied;
      while (end < old.length && (old[end] ?? 0) < address) end += FIELDS;
      rows.set(old.subarray(copied, end), copied + FIELDS * offset);
      rows.set([address, xmins?.[position] ?? 0, first + offset], end + FIELDS * offset);
      entries.push(first + offset);
      copied = end;
    }
    rows.set(old.subarray(copied), copied + FIELDS * positions.length);
    this.#rows = rows;
  }
}

/** The table's rows whose column `entry` is one of these. Other runs may add entries at any time. */
export function onlyEntries(table: Sql, entries: readonly number[]): Sql {
  let end = 0;
  for (const entry of entries) end = Math.max(end, entry + 1);
  // All later entries get the last bit, which is 0.
  const bits = Buffer.alloc(end + 1, '0');
  for (const entry of entries) bits[entry] = ONE;
  const position = duck`least(entry, ${cast(bound(String(end)), 'INTEGER')})`;
  return duck`(FROM ${table} WHERE get_bit(${cast(bound(bits.toString('latin1')), 'BIT')}, ${position}) = 1)`;
}
