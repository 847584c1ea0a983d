// Keeps the live rows that queries have seen, so that each query pays only for what was written since an earlier one.
//
// The shim names the row versions that its snapshot sees, and the server asks for those that it lacks. A version never
// changes, so old snapshots, commits out of order and reused addresses need no special case: they just name other ones.
import type { DuckDBConnection, DuckDBPreparedStatement } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { duck, type Sql, sqlName } from '../kernels/sql.js';
import { conform, literal, nullOf, usualEncoding } from '../kernels/storage.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { HeapRead } from '../protocol/calls.js';
import { csvReader, decodeHeapText, isConversionError, type Line, parseCsv, storeColumns } from './csv.js';
import { EntryIndex, onlyEntries, type RowNames } from './entries.js';
import { beginGrowingTable, findGrowingTable, type GrowingTable, growingTables } from './growing-table.js';
import type { NamedColumn } from './leaf.js';
import { requireWorthLoading } from './load-cost.js';
import { total } from './manifest.js';
import { prepareUnoptimised } from './prepared.js';
import { spoolCsv, storedRows, type Workspace } from './workspace.js';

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
  /** The rows as the shim sent them, in the order of their entries. Only a search needs them parsed, into `lines`. */
  readonly unparsed: Uint8Array[];
  readonly lines: Line[];
  entries: number;
  bytes: number;
  insert?: DuckDBPreparedStatement;
}

const LIVE_ROWS = growingTables<VersionIndex>('live_rows');

/** The most that the shim gives in one answer. */
const ANSWER_BYTES: number = 16 * 2 ** 20;
/** Up to this much CSV is bound to a kept plan. For more it pays to plan a statement that reads a file. */
const MOST_BOUND_BYTES: number = 96 * 2 ** 10;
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
  /** The mean length of the table's rows, as CSV. */
  readonly rowBytes: number;
  lines(): readonly Line[];
}

/** DuckDB raises for a value that does not fit a type's usual encoding, but would round one to fit any other. */
function allFit(columns: readonly EncodedColumn[], csv: Uint8Array): boolean {
  const unusual = [...columns.entries()].filter(([, { type }]) => !usualEncoding(type));
  const fits = (line: Line): boolean =>
    unusual.every(([position, { type, encoding }]) => conform(literal(type, line[position + 1] ?? null), encoding));
  return unusual.length === 0 || parseCsv(csv).every(fits);
}

function storedFrom(columns: readonly EncodedColumn[], field: (position: number) => Sql): readonly Sql[] {
  return storeColumns(columns.map(({ type, encoding }, position) => decodeHeapText(type, encoding, field(position))));
}

/** Inserts a few rows by a kept plan. Resolves to their number. */
async function insertBound(
  connection: DuckDBConnection,
  { name, index }: GrowingTable<VersionIndex>,
  columns: readonly EncodedColumn[],
  csv: Uint8Array,
  first: number,
): Promise<number> {
  const sql = (): Sql => duck`INSERT INTO ${name}
    SELECT $2::INTEGER + place - 1, ${[duck`line[1]::BIGINT`, ...storedFrom(columns, (position) => duck`line[${position + 2}]`)]}
    FROM (SELECT unnest(lines) AS line, generate_subscripts(lines, 1) AS place
      FROM (SELECT from_json($1::VARCHAR, '[["VARCHAR"]]') AS lines))`;
  index.insert ??= await prepareUnoptimised(connection, sql().text);
  index.insert.bindVarchar(1, JSON.stringify(parseCsv(csv)));
  index.insert.bindInteger(2, first);
  return (await index.insert.run()).rowsChanged;
}

/** Appends the `count` rows of the CSV as the table's next entries. */
function appendRows(
  workspace: Workspace,
  table: GrowingTable<VersionIndex>,
  columns: readonly EncodedColumn[],
  csv: Uint8Array,
  count: number,
): void {
  const { index } = table;
  const first = index.entries;
  const insertSpooled = async (connection: DuckDBConnection): Promise<number> => {
    const source = {
      ...spoolCsv(workspace, [csv], columns.length + 1),
      fromHeap: true,
      types: columns.map(({ type }) => type),
    };
    const items = [duck`address`, ...storedFrom(columns, (position) => sqlName(`t${position}`))];
    const insert = duck`INSERT INTO ${table.name} SELECT row_number() OVER () + ${first - 1}, ${items} FROM ${csvReader(source)}`;
    return (await connection.run(insert.text)).rowsChanged;
  };
  table.append(async (connection) => {
    const inserted =
      csv.length <= MOST_BOUND_BYTES ? insertBound(connection, table, columns, csv, first) : insertSpooled(connection);
    const rows = await inserted.catch((error: unknown) => {
      throw isConversionError(error) ? new UnfitRows() : error;
    });
    if (rows !== count) throw new RangeError('the heap lacks a live row');
  });
  // A copy, since the answer shares its memory with whatever else was received.
  index.unparsed.push(new Uint8Array(csv));
  index.entries += count;
  index.bytes += csv.length;
}

/** The live rows of a leaf that the table lacks, by their positions among the leaf's. */
interface MissingRows {
  readonly leaf: NamedVersions;
  readonly stored: EntryIndex;
  readonly missing: readonly number[];
}

/** Pushes the entries of the leaf's live rows that the table has onto `entries`, and returns the others. */
function findRows({ leaves }: VersionIndex, leaf: NamedVersions, entries: number[]): MissingRows {
  const scope = `${leaf.scope} ${leaf.columnFacts}`;
  const stored = leaves.get(scope) ?? new EntryIndex();
  leaves.set(scope, stored);
  return { leaf, stored, missing: stored.find(leaf, entries) };
}

/** Fetches the rows into the table, and pushes their entries onto `entries`. */
async function loadRows(
  workspace: Workspace,
  table: GrowingTable<VersionIndex>,
  columns: readonly EncodedColumn[],
  { leaf, stored, missing }: MissingRows,
  read: ReadRows,
  entries: number[],
): Promise<void> {
  if (missing.length === 0) return;
  const wanted = {
    leaf: leaf.oid,
    columns: columns.map(({ name }) => name),
    facts: leaf.columnFacts,
    bytes: MOST_BYTES,
  };
  const csv = await readWithin(
    read,
    wanted,
    missing.map((position) => leaf.addresses[position] ?? 0),
  );
  if (!csv || csv.length === 0 || !allFit(columns, csv)) throw new UnfitRows();
  // If another run has fetched some of the same rows meanwhile, they get two entries, of which each run reads one.
  stored.add(leaf, missing, table.index.entries, entries);
  appendRows(workspace, table, columns, csv, missing.length);
}

function linesOf({ unparsed, lines }: VersionIndex, entries: readonly number[]): readonly Line[] {
  for (const csv of unparsed.splice(0)) for (const line of parseCsv(csv)) lines.push(line);
  return entries.map((entry) => at(lines, entry));
}

/**
 * The named rows of one table's leaves. `key` tells the table and its columns from all others. Throws UnfitRows, or has
 * the workspace's next statement do so. Throws Decline if fetching the rows is not worth `mostLoadMs`.
 */
export async function versionRows(
  workspace: Workspace,
  key: string,
  columns: readonly EncodedColumn[],
  leaves: readonly NamedVersions[],
  read: ReadRows,
  mostLoadMs = Infinity,
): Promise<VersionRows> {
  const empty = (): readonly Sql[] => storeColumns(columns.map(({ type, encoding }) => nullOf(type, encoding)));
  const newIndex = (): VersionIndex => ({ leaves: new Map(), unparsed: [], lines: [], entries: 0, bytes: 0 });
  const known = findGrowingTable(workspace, LIVE_ROWS, key);
  const index = known?.index ?? newIndex();
  const entries: number[] = [];
  const lacking = leaves.map((leaf) => findRows(index, leaf, entries));
  const rows = total(lacking.map(({ missing }) => missing.length));
  requireWorthLoading(workspace.caches, { key, columns, rows }, mostLoadMs);

  const table =
    known ??
    beginGrowingTable(workspace, LIVE_ROWS, {
      key,
      columns: () => duck`SELECT ${[duck`0 AS entry`, duck`0::BIGINT AS address`, ...empty()]}`,
      newIndex: () => index,
    });
  try {
    for (const each of lacking) await loadRows(workspace, table, columns, each, read, entries);
  } finally {
    // An append may read a file that lasts only as long as this run.
    await workspace.waitFor(table.complete);
  }

  if (index.entries - entries.length > MOST_UNSEEN_ROWS || index.bytes > MOST_BYTES) table.retire();
  const [types, encodings] = [columns.map(({ type }) => type), columns.map(({ encoding }) => encoding)];
  return {
    ...storedRows(onlyEntries(table.name, entries), types, encodings),
    table: table.name,
    count: entries.length,
    rowBytes: index.bytes / index.entries,
    lines: () => linesOf(index, entries),
  };
}
