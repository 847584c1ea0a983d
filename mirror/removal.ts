// Turns the addresses that the change log has removed into SQL that filters a generation's rows.

import { bound, distinctSql, duck, EMPTY, joinSql, type Sql, sqlName } from '../kernels/sql.js';
import type { Part } from './manifest.js';
import { type AddressRange, PAGE, pageOf, rangeAt } from './ranges.js';
import type { Workspace } from './workspace.js';

/** The column that holds each row's address. */
export const ADDRESS: Sql = sqlName('address');

/** Up to this many addresses go into the SQL as one string, which is quicker than creating a table for them. */
const MAX_INLINE = 4096;

/** The addresses that one leaf's change log removes. One with the offset 0 stands for its whole page. */
export class Removal {
  readonly #rows: readonly number[];
  readonly #pages: readonly number[];

  constructor(
    private readonly workspace: Workspace,
    readonly addresses: readonly number[],
  ) {
    const pages = new Set(addresses.filter((address) => address % PAGE === 0));
    this.#pages = [...pages];
    this.#rows = addresses.filter((address) => !pages.has(pageOf(address)));
  }

  get isEmpty(): boolean {
    return this.#rows.length + this.#pages.length === 0;
  }

  /** Conditions on `address`, of which a removed row of the part meets exactly one. None if the part has lost nothing. */
  async tests({ first, last }: Pick<Part, 'first' | 'last'>): Promise<readonly AddressTest[]> {
    const rows = this.#rows.filter((address) => address >= first && address <= last);
    const pages = this.#pages.filter((address) => address + PAGE > first && address <= last);
    const tests: AddressTest[] = [];
    if (rows.length > 0) tests.push({ key: ADDRESS, table: await this.#tableOf(rows), ranges: rows.map(rangeAt) });
    if (pages.length > 0)
      tests.push({ key: duck`(address & ${-PAGE})`, table: await this.#tableOf(pages), ranges: pages.map(rangeAt) });
    return tests;
  }

  async #tableOf(addresses: readonly number[]): Promise<Sql> {
    // The string is a column, or DuckDB would split it while it plans, and copy the list with each step of that.
    const select = duck`SELECT CAST(unnest(string_split(listed, ',')) AS BIGINT) AS removed
      FROM (SELECT ${bound(addresses.join())} AS listed)`;
    if (addresses.length <= MAX_INLINE) return duck`(${select})`;
    return this.workspace.cachedTable([select.text], async (create, table) => {
      await this.workspace.run(duck`${create} AS ${select}`);
      return table;
    });
  }
}

/** Holds for a row whose `key` is in the column `removed` of `table`. */
export interface AddressTest {
  readonly key: Sql;
  readonly table: Sql;
  /** Every row that meets it is in one of these. */
  readonly ranges: readonly AddressRange[];
}

/** The rows of a table that meet none of the tests. With no tests, the bare table. */
export function without(table: Sql, tests: readonly AddressTest[]): Sql {
  if (tests.length === 0) return table;
  // Each anti-join probes every row, so tests with the same key are combined into one join.
  const joins = distinctSql(tests.map(({ key }) => key)).map((key, index) => {
    const selects = tests.filter((test) => test.key.equals(key)).map((test) => duck`SELECT removed FROM ${test.table}`);
    return duck`ANTI JOIN (${joinSql(selects, ' UNION ALL ')}) r${index} ON ${key} = r${index}.removed`;
  });
  return duck`(SELECT * FROM ${table} ${joinSql(joins, ' ')})`;
}

/**
 * Returns the rows of a table that meet the test. If the key is an expression, DuckDB cannot derive a range of
 * addresses from the join, so the range is spelled out.
 */
export function within(table: Sql, { key, table: removed, ranges }: AddressTest): Sql {
  const first = ranges.reduce((least, range) => Math.min(least, range[0]), Infinity);
  const last = ranges.reduce((most, range) => Math.max(most, range[1]), 0);
  const bounds = key.equals(ADDRESS) ? EMPTY : duck` WHERE address BETWEEN ${first} AND ${last}`;
  return duck`(SELECT * FROM ${table} SEMI JOIN ${removed} r ON ${key} = r.removed${bounds})`;
}
