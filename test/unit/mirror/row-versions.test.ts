// The server's table of live rows, with a map in place of the heap.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { duck } from '../../../kernels/sql.js';
import { print } from '../../../kernels/storage.js';
import { at, type Encoding, NATIVE, type Rows } from '../../../kernels/value.js';
import { openEngine } from '../../../mirror/engine.js';
import { openLiveRows } from '../../../mirror/live-rows.js';
import { type ReadRows, UnfitRows, versionRows } from '../../../mirror/row-versions.js';
import { Workspace } from '../../../mirror/workspace.js';
import type { PgType } from '../../../protocol/type.js';

/** What one snapshot sees: an address, an xmin and a value for each row. */
type Snapshot = readonly (readonly [number, number, string])[];

async function setUp(type: PgType = { oid: 25, name: 'text' }, encoding: Encoding = NATIVE) {
  const folder = mkdtempSync(join(tmpdir(), 'sift-versions-'));
  const engine = await openEngine(folder);
  const workspace = await Workspace.open(engine);
  onTestFinished(async () => {
    await workspace.close();
    await engine.close();
    rmSync(folder, { recursive: true });
  });
  const asked: number[] = [];
  const open = (snapshot: Snapshot, scope = 'epoch') => {
    const read: ReadRows = async (_, addresses) => {
      asked.push(...addresses);
      const rows = snapshot.filter(([address]) => addresses.includes(address));
      return Buffer.from(rows.map(([address, , value]) => `${address},"${value}"\n`).join(''));
    };
    const names = { addresses: snapshot.map(([address]) => address), xmins: snapshot.map(([, xmin]) => xmin) };
    const leaf = { oid: 1, scope, columnFacts: ['facts'], ...names };
    return versionRows(workspace, 't', [{ name: 'x', type, encoding }], [leaf], read);
  };
  const valuesOf = async (rows: Rows | undefined) =>
    rows &&
    (await workspace.query(duck`SELECT ${print(at(rows.values, 0))} FROM ${rows.from} ORDER BY address`)).flat();
  return { workspace, asked, open, valuesOf };
}

test('a query asks only for the rows that no earlier one has seen', async () => {
  const { asked, open, valuesOf } = await setUp();
  await open([
    [1, 10, 'a'],
    [2, 10, 'b'],
  ]);
  expect(
    await valuesOf(
      await open([
        [2, 10, 'b'],
        [3, 11, 'two\nlines'],
      ]),
    ),
  ).toEqual(['b', 'two\nlines']);
  expect(asked).toEqual([1, 2, 3]);
});

test('a snapshot keeps its rows while others add theirs, at the same addresses too', async () => {
  const { open, valuesOf } = await setUp();
  const old = await open([[1, 10, 'old']]);
  expect(
    await valuesOf(
      await open([
        [1, 12, 'new'],
        [2, 11, 'late'],
      ]),
    ),
  ).toEqual(['new', 'late']);
  expect(await valuesOf(old)).toEqual(['old']);
  expect(await valuesOf(await open([[1, 10, 'old']]))).toEqual(['old']);
});

test('an xid that is used again after a crash names another row', async () => {
  const { open, valuesOf } = await setUp();
  await open([[1, 10, 'lost']]);
  expect(await valuesOf(await open([[1, 10, 'written again']], 'next epoch'))).toEqual(['written again']);
});

test.for([
  [{ oid: 1700, name: 'numeric' }, { kind: 'decimal', precision: 11, scale: 2, display: 2 }, '1.25', '1.255'],
  [{ oid: 1082, name: 'date' }, NATIVE, '2024-01-01', 'infinity'],
] as const)('a value that does not fit is never stored: %j', async ([type, encoding, fitting, odd]) => {
  const { open, valuesOf } = await setUp(type, encoding);
  await expect(
    open([
      [1, 10, fitting],
      [2, 10, odd],
    ]),
  ).rejects.toThrow(UnfitRows);
  expect(await valuesOf(await open([[1, 10, fitting]]))).toEqual([fitting]);
});

test('no statement runs after rows that were appended in the background have failed to fit', async () => {
  const { workspace, open, valuesOf } = await setUp({ oid: 1082, name: 'date' });
  await workspace.overlappingAppends(async () => {
    const rows = await open([[1, 10, 'infinity']]);
    await expect(valuesOf(rows)).rejects.toThrow(UnfitRows);
    await expect(valuesOf(rows)).rejects.toThrow(UnfitRows);
  });
});

test('many rows at once get the entries of their addresses', async () => {
  const { open, valuesOf } = await setUp();
  const many: Snapshot = Array.from({ length: 5000 }, (_, row) => [row + 1, 10, `a value that is not short, ${row}`]);
  await open(many);
  const some = many.filter(([address]) => address % 2049 === 1);
  const rows = await open(some);
  expect(await valuesOf(rows)).toEqual(some.map(([, , value]) => value));
  expect(rows.lines()).toEqual(some.map(([address, , value]) => [String(address), value]));
});

test('runs that fetch the same rows at once each see them once', async () => {
  const { open, valuesOf } = await setUp();
  const [both, one] = await Promise.all([
    open([
      [1, 10, 'a'],
      [2, 10, 'b'],
    ]),
    open([[2, 10, 'b']]),
  ]);
  expect([await valuesOf(both), await valuesOf(one)]).toEqual([['a', 'b'], ['b']]);
});

test('the server stops fetching rows that are few but huge', async () => {
  const { workspace } = await setUp();
  const megabytes = Buffer.alloc(16 * 2 ** 20, 'x');
  const fetched = new Set<number>();
  // Each row takes a megabyte, and an answer is cut off at the size that was asked for.
  const readHeap: ReadRows = async ({ bytes }, addresses) => {
    const length = Math.min(addresses.length * 2 ** 20, bytes);
    if (length < bytes) for (const address of addresses) fetched.add(address);
    return megabytes.subarray(0, length);
  };
  const versions = Buffer.from(Array.from({ length: 512 }, (_, row) => `${row + 1},10\n`).join(''));
  const columns = [{ name: 'x', type: { oid: 25, name: 'text' } }];
  const state = { name: 't', columns, leaves: [{ oid: 1, versions: 0, epoch: 'epoch' }] };
  await expect(openLiveRows(workspace, state, [], { attachments: [versions], readHeap })).rejects.toThrow(
    'the live rows of t exceed 256 MB',
  );
  expect(fetched.size).toBe(264);
});
