// The history on disk: a line of JSON for each shape. It is never synced, since losing it loses nothing that matters.
import { readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makePrivateFolder } from '../../mirror/layout.js';
import { type ShapeRecord, shapeRecord } from './record.js';

export const SHAPES_KEPT = 200;
const LONGEST_LINE: number = 128 * 1024;
const LONGEST_FILE: number = SHAPES_KEPT * LONGEST_LINE;

/** Records never change, so only those of the shapes that ran since the last save are written out anew. */
const lines: WeakMap<ShapeRecord, string> = new WeakMap();

function parseLine(line: string): readonly ShapeRecord[] {
  try {
    return [shapeRecord.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}

/** A file that is missing or unreadable has no shapes, and a damaged line costs one. */
export async function readRecords(path: string): Promise<readonly ShapeRecord[]> {
  try {
    if ((await stat(path)).size > LONGEST_FILE) return [];
    return (await readFile(path, 'utf8')).split('\n').slice(0, SHAPES_KEPT).flatMap(parseLine);
  } catch {
    return [];
  }
}

/** A shape with very large reports keeps fewer of them. */
function lineOf(record: ShapeRecord): string {
  const line = `${JSON.stringify(record)}\n`;
  if (Buffer.byteLength(line) <= LONGEST_LINE) return line;
  const { runs, profiled } = record;
  if (runs.length > 0) return lineOf({ ...record, runs: runs.slice(Math.ceil(runs.length / 2)) });
  return profiled ? lineOf({ ...record, profiled: undefined }) : '';
}

/** Each line is made as it is written, so queries are answered in between. */
function* linesOf(records: readonly ShapeRecord[]): Iterable<string> {
  for (const record of records) {
    const line = lines.get(record) ?? lineOf(record);
    lines.set(record, line);
    yield line;
  }
}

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
