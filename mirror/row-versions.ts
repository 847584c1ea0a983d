// Keeps the live rows that queries have seen, so that each query pays only for what was written since an earlier one.
//
// The shim names the row versions that its snapshot sees, and the server asks for those that it lacks. A version never
// changes, so old snapshots, commits out of order and reused addresses need no special case: they just name other ones.
import type { DuckDBPreparedStatement } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { cast, duck, type Sql } from '../kernels/sql.js';
import { conform, literal, nullOf, usualEncoding } from '../kernels/storage.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { HeapRead } from '../protocol/calls.js';
import { decodeHeapText, isConversionError, type Line, parseCsv, storeColumns } from './csv.js';
import { EntryIndex, onlyEntries, type RowNames } from './entries.js';
import { type GrowingTable, growingTables, openGrowingTable } from './growing-table.js';
import type { NamedColumn } from './leaf.js';
import { prepareUnoptimised } from './prepared.js';
import { storedRows, type Workspace } from './workspace.js';

/** Has PostgreSQL read rows under the run's snapshot. The addresses are in ascending order. */
export type ReadRows = (
  lookup: { readonly kind: 'heap' } & HeapRead,
  addresses: readonly number[],
) => Promise<Uint8Array>;

export interface EncodedColumn extends NamedColumn {
  readonly encoding: Encoding;
}

/** The live rows of one leaf, as the shim named them. */
export interface NamedVersions extends Required<RowNames> {
  readonly oid: number;
  /** With `columnFacts`, all that must be the same for an address and an xmin to name the same values. */
  readonly scope: string;
  /** One for each of the columns that are kept. */
  readonly columnFacts: readonly string[];
}

/** The rows cannot be kept in the table's columns: a value does not fit, they are too large, or a column has changed. */
export class UnfitRows extends Error {}

interface VersionIndex {
  /** By the leaf's scope and column facts. */
  readonly leaves: Map<string, EntryIndex>;
  /** By entry. */
  readonly lines: Line[];
  bytes: number;
  insert?: DuckDBPreparedStatement;
}

const LIVE_ROWS = growingTables<VersionIndex>('live_rows');

/** The most that the shim gives in one answer. */
const ANSWER_BYTES: number = 16 * 2 ** 20;
/** A table is replaced once it has this many rows that the run does not see, or has grown this large. */
const MOST_UNSEEN_ROWS = 8192;
const MOST_BYTES: number = 8 * 2 ** 20;

/** The rows at the addresses, as CSV. Undefined if they take `wanted.bytes` or more. */
async function readWithin(
  read: ReadRows,
  wanted: HeapRead,
  addresses: readonly number[],
): Promise<Uint8Array | undefined> {
  if (wanted.columns.length === 0) return Buffer.from(`${addresses.join('\n')}\n`);
  const answer = await read({ kind: 'heap', ...wanted }, addresses);
  return answer.length < wanted.bytes ? answer : undefined;
}

/** The rows at the addresses, as pieces of CSV. Each is read only when the one before it has been taken. */
export async function* readRows(
  read: ReadRows,
  leaf: number,
  columns: readonly NamedColumn[],
  addresses: readonly number[],
): AsyncIterable<Uint8Array> {
  const answer = await readWithin(
    read,
    { leaf, columns: columns.map(({ name }) => name), bytes: ANSWER_BYTES },
    addresses,
  );
  if (answer) return yield answer;
  if (addresses.length === 1) throw new Decline('message-size', 'a row that no mirror holds yet is larger than 16 MB');
  const half = addresses.length >> 1;
  yield* readRows(read, leaf, columns, addresses.slice(0, half));
  yield* readRows(read, leaf, columns, addresses.slice(half));
}

export interface VersionRows extends Rows {
  /** The table that `from` picks them from. */
  readonly table: Sql;
  readonly count: number;
  lines(): readonly Line[];
}

/** DuckDB raises for a value that does not fit a type's usual encoding, but would round one to fit any other. */
function allFit(columns: readonly EncodedColumn[], lines: readonly Line[]): boolean {
  return columns.every(
    ({ type, encoding }, position) =>
      usualEncoding(type) || lines.every((line) => conform(literal(type, line[position + 1] ?? null), encoding)),
  );
}

/** Its parameters are the lines as JSON, and the entry of the first. */
function insertSql(table: Sql, columns: readonly EncodedColumn[]): Sql {
  const values = columns.map(({ type, encoding }, position) =>
    decodeHeapText(type, encoding, duck`line[${position + 2}]`),
  );
  const items = [duck`$2::INTEGER + place - 1`, cast(duck`line[1]`, 'BIGINT'), ...storeColumns(values)];
  return duck`INSERT INTO ${table} SELECT ${items} FROM (SELECT unnest(lines) AS line, generate_subscripts(lines, 1) AS place
    FROM (SELECT from_json($1::VARCHAR, '[["VARCHAR"]]') AS lines))`;
}

function appendLines(
  table: GrowingTable<VersionIndex>,
  columns: readonly EncodedColumn[],
  lines: readonly Line[],
): void {
  const { index } = table;
  const first = index.lines.length;
  for (const line of lines) index.lines.push(line);
  table.append(async (connection) => {
    index.insert ??= await prepareUnoptimised(connection, insertSql(table.name, columns).text);
    index.insert.bindVarchar(1, JSON.stringify(lines));
    index.insert.bindInteger(2, first);
    await index.insert.run().catch((error: unknown) => {
      throw isConversionError(error) ? new UnfitRows() : error;
    });
  });
}

/** Finds the leaf's live rows in the table, fetches those that it lacks, and pushes the entries of all onto `entries`. */
async function loadLeaf(
  table: GrowingTable<VersionIndex>,
  columns: readonly EncodedColumn[],
  leaf: NamedVersions,
  read: ReadRows,
  entries: number[],
): Promise<void> {
  const { index } = table;
  const scope = `${leaf.scope} ${leaf.columnFacts}`;
  const stored = index.leaves.get(scope) ?? new EntryIndex();
  index.leaves.set(scope, stored);
  const positions = stored.find(leaf, entries);
  if (positions.length === 0) return;

  const pick = (numbers: ArrayLike<number>): number[] => positions.map((position) => numbers[position] ?? 0);
  const missing = { addresses: pick(leaf.addresses), xmins: pick(leaf.xmins) };
  const wanted = {
    leaf: leaf.oid,
    columns: columns.map(({ name }) => name),
    facts: leaf.columnFacts,
    bytes: MOST_BYTES,
  };
  const csv = await readWithin(read, wanted, missing.addresses);
  if (!csv || csv.length === 0) throw new UnfitRows();
  const lines = parseCsv(csv);
  if (lines.length !== positions.length) throw new RangeError('the heap lacks a live row');
  if (!allFit(columns, lines)) throw new UnfitRows();

  // Other runs may have fetched some of the same rows meanwhile.
  const unknown = stored.find(missing, entries);
  if (unknown.length === 0) return;
  stored.add(missing, unknown, index.lines.length, entries);
  index.bytes += (csv.length * unknown.length) / lines.length;
  appendLines(
    table,
    columns,
    unknown.map((position) => at(lines, position)),
  );
}

/**
 * The named rows of one table's leaves. `key` tells the table and its columns from all others. Throws UnfitRows, or has
 * the workspace's next statement do so.
 */
export async function versionRows(
  workspace: Workspace,
  key: string,
  columns: readonly EncodedColumn[],
  leaves: readonly NamedVersions[],
  read: ReadRows,
): Promise<VersionRows> {
  const empty = (): readonly Sql[] => storeColumns(columns.map(({ type, encoding }) => nullOf(type, encoding)));
  const table = openGrowingTable(workspace, LIVE_ROWS, {
    key,
    columns: () => duck`SELECT ${[duck`0 AS entry`, duck`0::BIGINT AS address`, ...empty()]}`,
    newIndex: () => ({ leaves: new Map(), lines: [], bytes: 0 }),
  });
  const entries: number[] = [];
  for (const leaf of leaves) await loadLeaf(table, columns, leaf, read, entries);
  await workspace.waitFor(table.complete);

  const { lines, bytes } = table.index;
  if (lines.length - entries.length > MOST_UNSEEN_ROWS || bytes > MOST_BYTES) table.retire();
  const [types, encodings] = [columns.map(({ type }) => type), columns.map(({ encoding }) => encoding)];
  return {
    ...storedRows(onlyEntries(table.name, entries), types, encodings),
    table: table.name,
    count: entries.length,
    lines: () => entries.map((entry) => at(lines, entry)),
  };
}
