// What DuckDB works out for a search. It is kept by its SQL, which names only tables that never change.
import { LRUCache } from 'lru-cache';
import { leavingRows, type OpenPart } from '../../mirror/leaf.js';
import { PAGE } from '../../mirror/ranges.js';
import { type AddressTest, without } from '../../mirror/removal.js';
import type { Errands } from './errands.js';

export type Counts = ReadonlyMap<string, number>;

/** A SELECT of names and numbers that add up over rows. */
export type Tally = (rows: string) => string;

/** Tells which of a few of a part's rows the snapshot no longer sees. */
export interface Sieve {
  /** For those that are too many to have at hand. */
  readonly tests: readonly AddressTest[];
  drops(address: number): boolean;
}

/** Ascending. Offset 0 stands for the whole page. A Set of numbers so large is several times slower. */
type Addresses = Float64Array;

/** Either may be empty. With both, the counts are of the rows at the addresses. */
interface Fact {
  readonly counts: Counts;
  readonly addresses: Addresses;
}

const NOTHING: Fact = { counts: new Map(), addresses: new Float64Array() };
const ENTRY_BYTES = 48;
/** With more, DuckDB no longer skips to their rows. */
const MOST_CHANGED_ADDRESSES = 32;
/** They are fetched after each refresh, and spare each search a join. */
const MOST_LOST_ROWS = 16_384;

const kept: LRUCache<string, Fact> = new LRUCache({
  maxSize: 2 ** 26,
  sizeCalculation: ({ counts, addresses }: Fact, sql: string): number =>
    counts.size * ENTRY_BYTES + addresses.byteLength + sql.length,
  max: 20_000,
  // Bounds how long the words of a deleted row can linger in memory.
  ttl: 10 * 60_000,
  ttlAutopurge: true,
});

export function added(counts: Counts, others: Iterable<readonly [string, number]>, sign = 1): Counts {
  const sums = new Map(counts);
  for (const [name, count] of others) sums.set(name, (sums.get(name) ?? 0) + sign * count);
  return sums;
}

function isIn(addresses: Addresses, address: number): boolean {
  let [low, high] = [0, addresses.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((addresses[middle] ?? address) < address) low = middle + 1;
    else high = middle;
  }
  return addresses[low] === address;
}

function leavingIn({ leaving }: OpenPart): Addresses {
  const starts: number[] = [];
  for (const { ranges } of leaving) for (const [first] of ranges) starts.push(first);
  return new Float64Array(starts).sort();
}

function rowsAt(table: string, addresses: Addresses): string {
  const last = (address: number): number => (address % PAGE === 0 ? address + PAGE - 1 : address);
  const tests = [...addresses].map((address) => `address BETWEEN ${address} AND ${last(address)}`);
  return `(FROM ${table} WHERE ${tests.join(' OR ')})`;
}

/** Without errands, only what is known already is found. */
export class Facts {
  constructor(private readonly errands: Errands | undefined) {}

  /** `sql` gives names and numbers. Those of one name are added. */
  async of(sql: string): Promise<Counts> {
    return kept.get(sql)?.counts ?? this.count(sql, [sql], NOTHING);
  }

  /**
   * Over those rows of one of the part's tables that the change log removes. The log of a busy table differs in a few
   * addresses from one search to the next, so only those are read.
   */
  async ofLeaving(tally: Tally, table: string, part: OpenPart): Promise<Counts> {
    const addresses = leavingIn(part);
    if (addresses.length === 0) return NOTHING.counts;
    const key = `leaving ${tally(without(table, part.lost))}`;
    const last = kept.get(key) ?? NOTHING;
    const more = addresses.filter((address) => !isIn(last.addresses, address));
    const fewer = last.addresses.filter((address) => !isIn(addresses, address));
    if (more.length + fewer.length === 0) return last.counts;
    if (more.length + fewer.length > MOST_CHANGED_ADDRESSES) {
      const all = leavingRows({ ...part, stored: { from: table, values: [] } }).map(({ from }) => tally(from));
      return this.count(key, all, { ...NOTHING, addresses });
    }
    const signed = (some: Addresses, sign: '+' | '-'): readonly string[] =>
      some.length > 0 ? [`SELECT #1, ${sign}#2 FROM (${tally(without(rowsAt(table, some), part.lost))})`] : [];
    return this.count(key, [...signed(more, '+'), ...signed(fewer, '-')], { ...last, addresses });
  }

  async sieveOf(part: OpenPart | undefined): Promise<Sieve> {
    const [tests, gone]: [AddressTest[], Addresses[]] = [[], part?.leaving.length ? [leavingIn(part)] : []];
    for (const test of part?.lost ?? []) {
      const lost = await this.addresses(`SELECT removed FROM ${test.table} LIMIT ${MOST_LOST_ROWS + 1}`);
      if (lost && lost.length <= MOST_LOST_ROWS) gone.push(lost);
      else tests.push(test);
    }
    const drops = (address: number): boolean =>
      gone.some((addresses) => isIn(addresses, address) || isIn(addresses, address - (address % PAGE)));
    return { tests, drops };
  }

  private async addresses(sql: string): Promise<Addresses | undefined> {
    const known = kept.get(sql);
    if (known || !this.errands) return known?.addresses;
    const addresses = Float64Array.from(await this.errands.query(sql), ([address]) => Number(address)).sort();
    kept.set(sql, { ...NOTHING, addresses });
    return addresses;
  }

  /** Adds what the selects give to `start`, and keeps that. */
  private async count(key: string, selects: readonly string[], start: Fact): Promise<Counts> {
    if (!this.errands) return NOTHING.counts;
    const rows = await this.errands.query(selects.join(' UNION ALL '));
    const found = rows.map(([name, count]) => [String(name), Number(count)] as const);
    const counts = added(start.counts, found);
    kept.set(key, { ...start, counts });
    return counts;
  }
}
