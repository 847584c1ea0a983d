// The addresses whose rows have left a generation, according to the change log.
import type { Part } from './manifest.js';
import type { Workspace } from './workspace.js';

/** Addresses on one page. Offset 0 stands for the whole page. */
const PAGE = 65536;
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
    this.#rows = addresses.filter((address) => !pages.has(address - (address % PAGE)));
  }

  /** Conditions on `address`, of which a removed row of the part meets exactly one. None if the part has lost nothing. */
  async tests({ first, last }: Part): Promise<readonly AddressTest[]> {
    const rows = this.#rows.filter((address) => address >= first && address <= last);
    const pages = this.#pages.filter((address) => address + PAGE > first && address <= last);
    const tests: AddressTest[] = [];
    if (rows.length > 0) tests.push({ key: 'address', table: await this.#tableOf(rows) });
    if (pages.length > 0) tests.push({ key: `(address & ${-PAGE})`, table: await this.#tableOf(pages) });
    return tests;
  }

  async #tableOf(addresses: readonly number[]): Promise<string> {
    if (addresses.length <= MAX_INLINE) return `(SELECT unnest([${addresses}]::BIGINT[]) AS removed)`;
    return this.workspace.shelved([new Uint8Array(new Float64Array(addresses).buffer)], async (create, table) => {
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
}

/** The rows of a table that meet none of the tests. With no tests, the bare table. */
export function without(table: string, tests: readonly AddressTest[]): string {
  if (tests.length === 0) return table;
  const joins = tests.map((test, index) => `ANTI JOIN ${test.table} r${index} ON ${test.key} = r${index}.removed`);
  return `(SELECT * FROM ${table} ${joins.join(' ')})`;
}

/** The rows of a table that meet the test. */
export function within(table: string, test: AddressTest): string {
  return `(SELECT * FROM ${table} SEMI JOIN ${test.table} r ON ${test.key} = r.removed)`;
}
