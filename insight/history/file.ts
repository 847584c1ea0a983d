// Reads and writes the history file, which has a line of JSON for each shape. It is never synced to disk, since the
// history is only for diagnosis.
import { readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makePrivateFolder } from '../../mirror/layout.js';
import { type ShapeRecord, shapeRecord } from './record.js';

export const SHAPES_KEPT = 200;
const LONGEST_LINE: number = 128 * 1024;
const LONGEST_FILE: number = SHAPES_KEPT * LONGEST_LINE;

/** Records are immutable, so their JSON is cached. A save then serialises only the shapes that ran since the last. */
const lines: WeakMap<ShapeRecord, string> = new WeakMap();

function parseLine(line: string): readonly ShapeRecord[] {
  try {
    return [shapeRecord.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}

/** Never throws. A missing or unreadable file gives no records, and a damaged line loses only that shape. */
export async function readRecords(path: string): Promise<readonly ShapeRecord[]> {
  try {
    if ((await stat(path)).size > LONGEST_FILE) return [];
    return (await readFile(path, 'utf8')).split('\n').slice(0, SHAPES_KEPT).flatMap(parseLine);
  } catch {
    return [];
  }
}

/**
 * Serialises a record. If the line is too long, it drops the older runs, then the profile, and then the whole record.
 */
function lineOf(record: ShapeRecord): string {
  const line = `${JSON.stringify(record)}\n`;
  if (Buffer.byteLength(line) <= LONGEST_LINE) return line;
  const { runs, profiled } = record;
  if (runs.length > 0) return lineOf({ ...record, runs: runs.slice(Math.ceil(runs.length / 2)) });
  return profiled ? lineOf({ ...record, profiled: undefined }) : '';
}

/** Serialises lazily, so that the server can answer queries between the writes. */
function* linesOf(records: readonly ShapeRecord[]): Iterable<string> {
  for (const record of records) {
    const line = lines.get(record) ?? lineOf(record);
    lines.set(record, line);
    yield line;
  }
}

/** Writes to a temporary file and renames it, so that a reader never sees half a file. */
export async function replaceFile(path: string, pieces: Iterable<string>): Promise<void> {
  const draft = `${path}.new`;
  makePrivateFolder(dirname(path));
  try {
    await writeFile(draft, pieces, { mode: 0o600 });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

export function writeRecords(path: string, records: readonly ShapeRecord[]): Promise<void> {
  return replaceFile(path, linesOf(records));
}
