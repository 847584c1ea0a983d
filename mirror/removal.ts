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
  readonly #rows: number[] = [];
  readonly #pages: number[] = [];

  constructor(
    private readonly workspace: Workspace,
    csv: Uint8Array,
  ) {
    for (const address of parseAddresses(csv)) (address % PAGE === 0 ? this.#pages : this.#rows).push(address);
  }

  /** Conditions on `address`, of which a removed row of the part meets one. None if the part has lost nothing. */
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
    const table = this.workspace.tableName();
    await this.workspace.connection.run(
      `CREATE TEMP TABLE ${table} AS SELECT CAST(unnest(string_split($1, ',')) AS BIGINT) AS removed`,
      [addresses.join()],
    );
    return table;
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
