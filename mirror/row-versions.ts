// Keeps the live rows that queries have seen, so that each query pays only for what was written since an earlier one.
//
// The shim names the row versions that its snapshot sees, and the server asks for those that it lacks. A version never
// changes, so old snapshots, commits out of order and reused addresses need no special case: they just name other ones.
import { Decline } from '../kernels/decline.js';
import { bound, cast, duck, type Sql } from '../kernels/sql.js';
import { conform, literal, nullOf, usualEncoding } from '../kernels/storage.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { HeapRead } from '../protocol/calls.js';
import { decodeHeapText, isConversionError, type Line, parseCsv, parseIntegers, storeColumns } from './csv.js';
import { type GrowingTable, growingTables, openGrowingTable } from './growing-table.js';
import type { NamedColumn } from './leaf.js';
import { runKeptPlan } from './prepared.js';
import { storedRows, type Workspace } from './workspace.js';

/** Has PostgreSQL read rows under the run's snapshot. The addresses are in ascending order. */
export type ReadRows = (
  lookup: { readonly kind: 'heap' } & HeapRead,
  addresses: readonly number[],
) => Promise<Uint8Array>;

/** The live rows of one leaf, as the shim named them. */
export interface NamedVersions {
  readonly oid: number;
  /** All that must be the same for an address and an xmin to name the same values. */
  readonly scope: string;
  /** The attachment `versions`. */
  readonly csv: Uint8Array;
}

/** `entry` numbers the table's rows from 0. */
interface StoredVersion {
  readonly xmin: number;
  readonly entry: number;
}

interface VersionIndex {
  /** By the leaf's scope and then the address: the version there that was stored last. */
  readonly leaves: Map<string, Map<number, StoredVersion>>;
  /** By entry. */
  readonly lines: Line[];
  bytes: number;
}

const LIVE_ROWS = growingTables<VersionIndex>('live_rows');

const ONE: number = '1'.charCodeAt(0);
/** The most that the shim gives in one answer. */
const ANSWER_BYTES: number = 16 * 2 ** 20;
/** A table is replaced once it has this many rows that the run does not see, or has grown this large. */
const MOST_UNSEEN_ROWS = 8192;
const MOST_BYTES: number = 4 * 2 ** 20;

/** The rows at the addresses, as CSV. Undefined if they take `bytes` or more. */
async function readWithin(
  bytes: number,
  read: ReadRows,
  leaf: number,
  columns: readonly NamedColumn[],
  addresses: readonly number[],
): Promise<Uint8Array | undefined> {
  if (columns.length === 0) return Buffer.from(`${addresses.join('\n')}\n`);
  const answer = await read({ kind: 'heap', leaf, columns: columns.map(({ name }) => name), bytes }, addresses);
  return answer.length < bytes ? answer : undefined;
}

/** The rows at the addresses, as pieces of CSV. Each is read only when the one before it has been taken. */
export async function* readRows(
  read: ReadRows,
  leaf: number,
  columns: readonly NamedColumn[],
  addresses: readonly number[],
): AsyncIterable<Uint8Array> {
  const answer = await readWithin(ANSWER_BYTES, read, leaf, columns, addresses);
  if (answer) return yield answer;
  if (addresses.length === 1) throw new Decline('message-size', 'a row that no mirror holds yet is larger than 16 MB');
  const half = addresses.length >> 1;
  yield* readRows(read, leaf, columns, addresses.slice(0, half));
  yield* readRows(read, leaf, columns, addresses.slice(half));
}

export function addressesIn({ csv }: NamedVersions): readonly number[] {
  return parseIntegers(csv).filter((_, position) => position % 2 === 0);
}

export interface VersionRows extends Rows {
  /** The table that `from` picks them from. */
  readonly table: Sql;
  readonly lines: readonly Line[];
}

/** Finds one run's live rows in the shared table, and adds those that are missing. */
class VersionLoader {
  /** The entries that the run sees. */
  readonly entries: number[] = [];

  constructor(
    private readonly workspace: Workspace,
    private readonly table: GrowingTable<VersionIndex>,
    private readonly columns: readonly NamedColumn[],
    private readonly encodings: readonly Encoding[],
  ) {}

  /** Returns false if one of the rows does not fit the table's encodings, or they are too large to keep. */
  async load({ oid, scope, csv }: NamedVersions, read: ReadRows): Promise<boolean> {
    const { index } = this.table;
    const stored = index.leaves.get(scope) ?? new Map<number, StoredVersion>();
    index.leaves.set(scope, stored);
    const numbers = parseIntegers(csv);
    const missing = new Map<number, number>();
    for (let position = 0; position < numbers.length; position += 2) {
      const [address, xmin] = [at(numbers, position), at(numbers, position + 1)];
      const known = stored.get(address);
      if (known?.xmin === xmin) this.entries.push(known.entry);
      else missing.set(address, xmin);
    }
    if (missing.size === 0) return true;

    const rows = await readWithin(MOST_BYTES, read, oid, this.columns, [...missing.keys()]);
    if (!rows) return false;
    const lines = parseCsv(rows);
    if (lines.length !== missing.size) throw new RangeError('the heap lacks a live row');
    if (!lines.every((line) => this.fits(line))) return false;
    try {
      await this.table.append(async (name) => {
        const first = index.lines.length;
        await runKeptPlan(this.workspace, this.insertSql(name, lines, first));
        index.bytes += rows.length;
        for (const [offset, [address, xmin]] of [...missing].entries()) {
          stored.set(address, { xmin, entry: first + offset });
          index.lines.push(at(lines, offset));
          this.entries.push(first + offset);
        }
      });
      return true;
    } catch (error) {
      if (!isConversionError(error)) throw error;
      return false;
    }
  }

  /** DuckDB raises for a value that does not fit a type's usual encoding, but would round one to fit any other. */
  private fits(line: Line): boolean {
    return this.columns.every(
      ({ type }, position) =>
        usualEncoding(type) || conform(literal(type, line[position + 1] ?? null), at(this.encodings, position)),
    );
  }

  private insertSql(name: Sql, lines: readonly Line[], first: number): Sql {
    const data = bound(JSON.stringify(lines.map((line, offset) => [String(first + offset), ...line])));
    const values = this.columns.map(({ type }, position) =>
      decodeHeapText(type, at(this.encodings, position), duck`line[${position + 3}]`),
    );
    const items = [cast(duck`line[1]`, 'INTEGER'), cast(duck`line[2]`, 'BIGINT'), ...storeColumns(values)];
    return duck`INSERT INTO ${name} SELECT ${items} FROM (SELECT unnest(from_json(${data}, '[["VARCHAR"]]')) AS line)`;
  }
}

/** The rows of these entries. Other runs may add entries at any time, and all those get the last bit, which is 0. */
function onlyEntries(table: Sql, entries: readonly number[]): Sql {
  const end = entries.reduce((most, entry) => Math.max(most, entry), 0) + 1;
  const bits = Buffer.alloc(end + 1, '0');
  for (const entry of entries) bits[entry] = ONE;
  const position = duck`least(entry, ${cast(bound(String(end)), 'INTEGER')})`;
  return duck`(FROM ${table} WHERE get_bit(${cast(bound(bits.toString('latin1')), 'BIT')}, ${position}) = 1)`;
}

/**
 * The named rows of one table's leaves, in the given encodings. Undefined if one of them does not fit those, or they are
 * too large to keep. `key` tells the table and its columns from all others.
 */
export async function versionRows(
  workspace: Workspace,
  key: string,
  columns: readonly NamedColumn[],
  encodings: readonly Encoding[],
  leaves: readonly NamedVersions[],
  read: ReadRows,
): Promise<VersionRows | undefined> {
  const empty = (): readonly Sql[] =>
    storeColumns(columns.map(({ type }, position) => nullOf(type, at(encodings, position))));
  const table = openGrowingTable(workspace, LIVE_ROWS, {
    key,
    columns: () => duck`SELECT ${[duck`0 AS entry`, duck`0::BIGINT AS address`, ...empty()]}`,
    newIndex: () => ({ leaves: new Map(), lines: [], bytes: 0 }),
  });
  const name = await table.name;
  const loader = new VersionLoader(workspace, table, columns, encodings);
  for (const leaf of leaves) if (!(await loader.load(leaf, read))) return undefined;

  const { entries } = loader;
  const { lines, bytes } = table.index;
  if (lines.length - entries.length > MOST_UNSEEN_ROWS || bytes > MOST_BYTES) workspace.caches.delete(LIVE_ROWS, key);
  const types = columns.map(({ type }) => type);
  return {
    ...storedRows(onlyEntries(name, entries), types, encodings),
    table: name,
    lines: entries.map((entry) => at(lines, entry)),
  };
}
