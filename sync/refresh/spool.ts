// Copies chunks of CSV from PostgreSQL to files, without looking at a single row.
import { appendFileSync, closeSync, openSync } from 'node:fs';
import pg from 'pg';
import { type CsvSource, csvHeader } from '../../mirror/csv.js';
import type { SyncSession } from '../database/session.js';
import type { LeafTask } from './task.js';

const FILE_HEADER_BYTES = 19;
/**
 * Each row starts with a field count and a length. The stream's trailer is shorter than that, and so is never taken for
 * a row.
 */
const ROW_HEADER_BYTES = 6;

export interface ValueSink {
  begin(length: number): void;
  write(piece: Buffer): void;
}

/** Passes each value in a binary COPY of one bytea column to the sink, without COPY's headers. */
export async function unframe(data: AsyncIterable<Buffer>, sink: ValueSink): Promise<void> {
  let header: Buffer = Buffer.alloc(0);
  let headerBytes = FILE_HEADER_BYTES + ROW_HEADER_BYTES;
  let valueBytes = 0;
  for await (let rest of data) {
    while (rest.length > 0) {
      const piece = rest.subarray(0, valueBytes || headerBytes - header.length);
      rest = rest.subarray(piece.length);
      if (valueBytes > 0) {
        valueBytes -= piece.length;
        sink.write(piece);
        continue;
      }
      header = Buffer.concat([header, piece]);
      if (header.length === headerBytes) {
        valueBytes = header.readUInt32BE(headerBytes - 4);
        sink.begin(valueBytes);
        [header, headerBytes] = [Buffer.alloc(0), ROW_HEADER_BYTES];
      }
    }
  }
}

export interface SpoolFile {
  readonly path: string;
  longestChunk: number;
}

/** The heap pages from `first` up to, but not including, `stop`. */
export interface PageRange {
  readonly first: number;
  readonly stop: number;
}

/**
 * Writes rows to CSV files: those on a range of pages, or those that the log has added. It writes the described columns
 * of the rows that meet the mirror's --where, and makes no file if there are none.
 */
export async function spoolRows(task: LeafTask, session: SyncSession, rows: PageRange | 'added'): Promise<SpoolFile[]> {
  const { leaf, layout, description } = task;
  const numbers = description.columns.map(({ number }) => number);
  const wanted = `${pg.escapeLiteral(layout.condition ?? '')}, '{${numbers}}'`;
  const call =
    rows === 'added'
      ? `sift.read_added(${leaf.oid}::oid, ${wanted})`
      : `sift.read_pages(${leaf.oid}::oid, ${rows.first}, ${rows.stop}, ${wanted})`;
  const files: SpoolFile[] = [];
  let open: { readonly file: SpoolFile; readonly descriptor: number; bytes: number } | undefined;
  const close = (): void => {
    if (open) closeSync(open.descriptor);
    open = undefined;
  };
  const write = (piece: Buffer | string): void => open && appendFileSync(open.descriptor, piece);
  const begin = (length: number): void => {
    if (!open || open.bytes >= task.sizes.spoolFileBytes) {
      close();
      const file = { path: task.workspace.spoolPath(), longestChunk: 0 };
      open = { file, descriptor: openSync(file.path, 'w'), bytes: 0 };
      files.push(file);
      write(csvHeader(task.description.columns.length + 1));
    }
    open.bytes += length;
    open.file.longestChunk = Math.max(open.file.longestChunk, length);
  };
  await session
    .copyOut(`COPY (SELECT ${call}) TO STDOUT (FORMAT binary)`, (data) => unframe(data, { begin, write }))
    .finally(close);
  return files;
}

export function sourceOf({ description }: LeafTask, files: readonly SpoolFile[]): CsvSource {
  return {
    files: files.map(({ path }) => path),
    longestLine: files.reduce((most, { longestChunk }) => Math.max(most, longestChunk), 0),
    fromHeap: true,
    types: description.columns.map(({ type }) => type),
  };
}
