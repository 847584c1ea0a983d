// The server's notes on filters, as a refresh finds them.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { WISHES } from '../../../mirror/layout.js';
import { addToNotes, editionOfNotes, type Filter, patternOf, readNotes } from '../../../sidecars/filters.js';

const DAY_MS = 24 * 3600_000;

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'sift-notes-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

const scan = (ms: number, filters: Filter[], at = Date.now()) =>
  patternOf({ access: 'alone', filters, rows: 1e6, at }, ms);
const byTenant = (ms: number) => scan(ms, [{ kind: 'equal', column: 'tenant', values: 1 }]);

test('notes begin with the first filter, and get a new edition only when most of their time is new', () => {
  const folder = newFolder();
  expect(addToNotes(folder, [scan(100, [])])).toBe(false);
  expect(editionOfNotes(folder)).toBeUndefined();
  const editions = [100, 100, 50, 100, 100].map((ms) => addToNotes(folder, [byTenant(ms)]) && editionOfNotes(folder));
  expect(editions.map((edition) => editions.indexOf(edition))).toEqual([0, 0, 0, 3, 3]);
  expect(readdirSync(join(folder, WISHES))).toHaveLength(1);
});

test("an old range's bounds are dropped, though the notes are still being written", () => {
  const folder = newFolder();
  const since = (low: string, days: number) =>
    scan(1, [{ kind: 'range', column: 'day', low }], Date.now() - days * DAY_MS);
  addToNotes(folder, [since('2024-01-01', 8), since('2024-01-03', 6)]);
  addToNotes(folder, [byTenant(1)]);
  expect(JSON.stringify(readNotes(folder)).match(/2024-01-\d\d/g)).toEqual(['2024-01-03']);
});
