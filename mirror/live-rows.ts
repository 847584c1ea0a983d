// Loads a table's live rows: the heap rows that the snapshot sees, and that the mirror's files do not hold yet.
import { Decline } from '../kernels/decline.js';
import type { Sql } from '../kernels/sql.js';
import { usualEncoding } from '../kernels/storage.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import type { RelationState } from '../protocol/calls.js';
import type { PgType } from '../protocol/type.js';
import { type Line, loadCsv, parseCsv } from './csv.js';
import type { OpenLeaf } from './leaf.js';
import { total } from './manifest.js';
import { addressesIn, type NamedVersions, type ReadRows, readRows, versionRows } from './row-versions.js';
import { spoolCsv, storedRows, type Workspace } from './workspace.js';

export interface LiveRows extends Rows {
  /** An upper bound on the number of rows. */
  readonly most: number;
  /** The DuckDB table that holds them, perhaps among others. */
  readonly table: Sql;
  /** The same rows as the shim sent them, each with its address first. Undefined if they are too long to parse here. */
  lines?(): readonly Line[] | undefined;
}

/** What a call brings besides its request. `readHeap` is needed if a leaf names its live rows by their versions. */
export interface CallData {
  readonly attachments: readonly Uint8Array[];
  readonly readHeap?: ReadRows;
}

const NEWLINE = 10;
/** Parsing more than this in JavaScript would hold up the server. */
const MOST_PARSED_BYTES: number = 2 ** 21;
/** The shim has the same bound for the rows that it sends whole, but cannot know the size of those that it names. */
const MOST_LIVE_BYTES: number = 256 * 2 ** 20;

function countLines(csv: Uint8Array): number {
  let lines = 0;
  for (let end = csv.indexOf(NEWLINE); end >= 0; end = csv.indexOf(NEWLINE, end + 1)) lines++;
  return lines;
}

/** A table of just these rows, in encodings that are chosen for them. */
async function loadWhole(
  workspace: Workspace,
  pieces: readonly Uint8Array[],
  types: readonly PgType[],
): Promise<LiveRows> {
  const loaded = await workspace.cachedTable([JSON.stringify(types), ...pieces], async (create, table) => {
    const source = { ...spoolCsv(workspace, pieces, types.length + 1), fromHeap: true, types };
    const rows = storedRows(table, types, await loadCsv(workspace.connection, create, source));
    return { ...rows, table, most: total(pieces.map(countLines)) };
  });
  const isShort = total(pieces.map(({ length }) => length)) <= MOST_PARSED_BYTES;
  return { ...loaded, lines: () => (isShort ? pieces.flatMap(parseCsv) : undefined) };
}

/** The encodings that new rows most likely fit. A type without a usual one takes that of the files. */
function likelyEncodings(types: readonly PgType[], leaves: readonly OpenLeaf[]): readonly Encoding[] | undefined {
  const stored = leaves.flatMap(({ parts }) => parts)[0]?.stored.values;
  const encodings = types.map((type, position) => usualEncoding(type) ?? stored?.[position]?.encoding);
  return encodings.every((each) => each !== undefined) ? encodings : undefined;
}

/** Undefined if there are none. `leaves` are the table's mirrored ones, opened. */
export async function openLiveRows(
  workspace: Workspace,
  { name, columns, leaves: states }: RelationState,
  leaves: readonly OpenLeaf[],
  { attachments, readHeap }: CallData,
): Promise<LiveRows | undefined> {
  const types = columns.map(({ type }) => type);
  const pieces = states.flatMap(({ rows }) => (rows === undefined ? [] : [at(attachments, rows)]));
  const named = states.flatMap(({ oid, mirror, versions, epoch }): NamedVersions[] =>
    versions === undefined
      ? []
      : [{ oid, scope: `${epoch} ${mirror?.facts} ${mirror?.columnFacts}`, csv: at(attachments, versions) }],
  );
  if (named.length === 0) return pieces.length > 0 ? loadWhole(workspace, pieces, types) : undefined;
  if (!readHeap) throw new RangeError('live rows were named, but cannot be read');

  const encodings = pieces.length === 0 ? likelyEncodings(types, leaves) : undefined;
  const key = JSON.stringify([name, columns, encodings]);
  const kept = encodings && (await versionRows(workspace, key, columns, encodings, named, readHeap));
  if (kept) return { ...kept, most: kept.lines.length, lines: () => kept.lines };
  let bytes = total(pieces.map(({ length }) => length));
  for (const leaf of named) {
    for await (const piece of readRows(readHeap, leaf.oid, columns, addressesIn(leaf))) {
      bytes += piece.length;
      if (bytes > MOST_LIVE_BYTES) throw new Decline('message-size', `the live rows of ${name} exceed 256 MB`);
      pieces.push(piece);
    }
  }
  return loadWhole(workspace, pieces, types);
}
