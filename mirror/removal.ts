// The addresses whose rows have left a generation, according to the change log.
import type { Part } from './manifest.js';
import { type AddressRange, PAGE, pageOf, rangeAt } from './ranges.js';
import type { Workspace } from './workspace.js';

/** So few are quicker to parse than a table is to create. */
const MAX_INLINE = 64;
const NEWLINE = 10;
const ZERO = 48;

function parseAddresses(csv: Uint8Array): number[] {
  const addresses: number[] = [];
  let address = 0;
  for (const byte of csv) {
    if (byte === NEWLINE) {
      addresses.push(address);
      address = 0;
    } else {
      address = address * 10 + byte - ZERO;
    }
  }
  return addresses;
}

export class Removal {
  readonly #rows: readonly number[];
  readonly #pages: readonly number[];

  constructor(
    private readonly workspace: Workspace,
    csv: Uint8Array,
  ) {
    const addresses = parseAddresses(csv);
    const pages = new Set(addresses.filter((address) => address % PAGE === 0));
    this.#pages = [...pages];
    this.#rows = addresses.filter((address) => !pages.has(pageOf(address)));
  }

  get isEmpty(): boolean {
    return this.#rows.length + this.#pages.length === 0;
  }

  /** Conditions on `address`, of which a removed row of the part meets exactly one. None if the part has lost nothing. */
  async tests({ first, last }: Part): Promise<readonly AddressTest[]> {
    const rows = this.#rows.filter((address) => address >= first && address <= last);
    const pages = this.#pages.filter((address) => address + PAGE > first && address <= last);
    const tests: AddressTest[] = [];
    if (rows.length > 0) tests.push({ key: 'address', table: await this.#tableOf(rows), ranges: rows.map(rangeAt) });
    if (pages.length > 0)
      tests.push({ key: `(address & ${-PAGE})`, table: await this.#tableOf(pages), ranges: pages.map(rangeAt) });
    return tests;
  }

  async #tableOf(addresses: readonly number[]): Promise<string> {
    if (addresses.length <= MAX_INLINE) return `(SELECT unnest([${addresses}]::BIGINT[]) AS removed)`;
    return this.workspace.cachedTable([new Uint8Array(new Float64Array(addresses).buffer)], async (create, table) => {
      const select = "SELECT CAST(unnest(string_split($1, ',')) AS BIGINT) AS removed";
      await this.workspace.connection.run(`${create} AS ${select}`, [addresses.join()]);
      return table;
    });
  }
}

/** Holds for a row whose `key` is in the column `removed` of `table`. */
export interface AddressTest {
  readonly key: string;
  readonly table: string;
  /** Every row that meets it is in one of these. */
  readonly ranges: readonly AddressRange[];
}

/** The rows of a table that meet none of the tests. With no tests, the bare table. */
export function without(table: string, tests: readonly AddressTest[]): string {
  if (tests.length === 0) return table;
  // Each join probes every row, so tests of one key share theirs.
  const joins = [...new Set(tests.map(({ key }) => key))].map((key, index) => {
    const selects = tests.filter((test) => test.key === key).map((test) => `SELECT removed FROM ${test.table}`);
    return `ANTI JOIN (${selects.join(' UNION ALL ')}) r${index} ON ${key} = r${index}.removed`;
  });
  return `(SELECT * FROM ${table} ${joins.join(' ')})`;
}

/** The rows of a table that meet the test. DuckDB would not derive the bounds from a key that is an expression. */
export function within(table: string, { key, table: removed, ranges }: AddressTest): string {
  const first = ranges.reduce((least, range) => Math.min(least, range[0]), Infinity);
  const last = ranges.reduce((most, range) => Math.max(most, range[1]), 0);
  const bounds = key === 'address' ? '' : ` WHERE address BETWEEN ${first} AND ${last}`;
  return `(SELECT * FROM ${table} SEMI JOIN ${removed} r ON ${key} = r.removed${bounds})`;
}
