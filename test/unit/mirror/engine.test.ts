import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { duck, quote, type Sql } from '../../../kernels/sql.js';
import { print } from '../../../kernels/storage.js';
import type { Rows } from '../../../kernels/value.js';
import { type EngineOptions, openEngine } from '../../../mirror/engine.js';
import { FORMAT } from '../../../mirror/manifest.js';
import { openRelation } from '../../../mirror/relation.js';
import { ingest, Workspace } from '../../../mirror/workspace.js';
import { writePart } from '../../../sync/refresh/file.js';

const INT = { oid: 23, name: 'int4' };
const TEXT = { oid: 25, name: 'text' };

function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "sift [it's] a=b "));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

async function openWorkspace(options?: EngineOptions, dataDir = temporaryFolder()) {
  const engine = await openEngine(dataDir, options);
  const workspace = await Workspace.open(engine);
  onTestFinished(() => workspace.close().then(() => engine.close()));
  return workspace;
}

async function select({ connection }: Workspace, sql: string) {
  return (await connection.runAndReadAll(sql)).getRows().flat();
}

async function read(workspace: Workspace, { from, values }: Rows) {
  // As bytes, since the Node API drops a string's leading U+FEFF.
  const items = values.map((value) => `encode(${print(value).text})`);
  const result = await workspace.connection.runAndReadAll(`SELECT ${items} FROM ${from.text}`);
  return result
    .getRowsJS()
    .flat()
    .map((bytes) => bytes && Buffer.from(bytes as Uint8Array).toString());
}

/** Rows at offsets 1 to 3 of pages 0 and 1. */
function writeSixRows(workspace: Workspace) {
  return writePart(workspace, 'mirrors/1-1-a/1', Infinity, async (catalog) => {
    await workspace.connection.run(`CREATE TABLE ${catalog}.rows AS
      SELECT n // 3 * 65536 + n % 3 + 1 AS address, n::INTEGER AS c0 FROM range(6) AS numbers (n)`);
    return [{ kind: 'native' }];
  });
}

test.each([
  ['nothing', '', []],
  ['NULLs alone', '\n\n', [null, null]],
  ['NULLs and empty strings', '\n""\na\n\n', [null, '', 'a', null]],
  ['line ends and quotes', '"a\nb"\n"\r"\n"\r\n"\n""""\n', ['a\nb', '\r', '\r\n', '"']],
  ['what other dialects treat specially', '\ufeffa\n#b\n \n\\N\n\\\n\t\n', ['\ufeffa', '#b', ' ', '\\N', '\\', '\t']],
  ['five megabytes', `"${'x\n'.repeat(2_500_000)}"\nend\n`, ['x\n'.repeat(2_500_000), 'end']],
])('ingest keeps %s', async (_, csv, values) => {
  const workspace = await openWorkspace();
  expect(await read(workspace, await ingest(workspace, Buffer.from(csv), [TEXT]))).toEqual(values);
});

test('a value that does not fit changes the encoding of its own column', async () => {
  const workspace = await openWorkspace();
  const rows = await ingest(workspace, Buffer.from('1,0044-03-15 BC\n,\n'), [INT, { oid: 1082, name: 'date' }]);
  expect(rows.values.map(({ encoding }) => encoding.kind)).toEqual(['native', 'text']);
  expect(await read(workspace, rows)).toEqual(['1', '0044-03-15 BC', null, null]);
});

test.each([
  ['integers and NULLs', { oid: 20, name: 'int8' }, ['-9223372036854775808', null, '9007199254740993', null]],
  ['a NaN among decimals', { oid: 1700, name: 'numeric', typmod: (8 << 16) + 2 + 4 }, ['-0.05', 'NaN', null]],
  ['38 digits', { oid: 1700, name: 'numeric' }, [`${'9'.repeat(20)}.${'9'.repeat(18)}`, `0.${'0'.repeat(17)}1`]],
])('ingest keeps %s', async (_, type, values) => {
  const workspace = await openWorkspace();
  const csv = Buffer.from(values.map((value) => `${value ?? ''}\n`).join(''));
  expect(await read(workspace, await ingest(workspace, csv, [type]))).toEqual(values);
});

test('release leaves no table and no file, and a deleted data directory comes back', async () => {
  const workspace = await openWorkspace();
  rmSync(workspace.engine.dataDir, { recursive: true });
  await ingest(workspace, Buffer.from('1\n'), [INT]);
  await workspace.release();
  expect(await select(workspace, 'SELECT table_name FROM duckdb_tables()')).toEqual([]);
  expect(readdirSync(workspace.engine.dataDir, { recursive: true })).toHaveLength(2);
  expect(statSync(workspace.engine.dataDir).mode & 0o777).toBe(0o700);
});

test('DuckDB reaches only the data directory, and its time zone can be set', async () => {
  const workspace = await openWorkspace();
  const outside = join(temporaryFolder(), 'outside.csv');
  await expect(select(workspace, `COPY (SELECT 1) TO '${outside.replaceAll("'", "''")}'`)).rejects.toThrow(
    'Permission',
  );
  expect(await select(workspace, "SELECT current_setting('autoinstall_known_extensions')")).toEqual([false]);
  await select(workspace, "SET TimeZone = 'Asia/Kolkata'");
});

test('a data directory is made private unless it holds other things, and the spools of dead processes go', async () => {
  const [own, shared] = [temporaryFolder(), temporaryFolder()];
  const stale = join(own, 'spool', `${hostname().replace(/\W/g, '-')}.${2 ** 30}.0`);
  mkdirSync(stale, { recursive: true });
  writeFileSync(join(shared, 'notes'), '');
  for (const folder of [own, shared]) {
    chmodSync(folder, 0o755);
    await openWorkspace({}, folder);
  }
  expect([own, shared, join(shared, 'spool')].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o755, 0o700,
  ]);
  expect(existsSync(stale)).toBe(false);
});

test('a file stays attached while it is held, and is detached once idle', async () => {
  const workspace = await openWorkspace({ idleMs: 20 });
  const [held, idle] = [await writeSixRows(workspace), await writeSixRows(workspace)];
  await workspace.attach(idle.file);
  await workspace.release();
  const catalog = await workspace.attach(held.file);
  const attached = () => select(workspace, 'SELECT database_name FROM duckdb_databases() WHERE readonly');
  await expect.poll(attached, { timeout: 10_000 }).toEqual([catalog]);
  expect(await select(workspace, `SELECT count(*) FROM ${await workspace.attach(idle.file)}.rows`)).toEqual([6n]);
});

test("a large file has an index, which is let go once it takes much of DuckDB's memory", async () => {
  const dataDir = temporaryFolder();
  const writer = await openWorkspace({}, dataDir);
  const { file } = await writePart(writer, 'mirrors/1/1', 5000, async (catalog) => {
    await select(
      writer,
      `CREATE TABLE ${catalog}.rows AS SELECT n // 100 * 65536 + n % 100 + 1 AS address FROM range(500000) t(n)`,
    );
    return [];
  });
  const workspace = await openWorkspace({ memoryLimit: '20MB', idleMs: 2000 }, dataDir);
  const indexBytes = async () =>
    Number((await select(workspace, "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'ART_INDEX'"))[0]);
  const addresses = Array.from({ length: 250 }, (_, page) => 20 * page * 65536 + 1);
  const count = async () =>
    select(workspace, `SELECT count(*) FROM ${await workspace.attach(file)}.rows WHERE address IN (${addresses})`);
  expect(await count()).toEqual([250n]);
  expect(await indexBytes()).toBeGreaterThan(5e6);
  // The file is in use again and again, so it is never idle for long enough to be detached for that.
  const afterUse = () =>
    workspace
      .attach(file)
      .then(() => workspace.release())
      .then(indexBytes);
  await expect.poll(afterUse, { timeout: 10_000 }).toBe(0);
  expect(await count()).toEqual([250n]);
});

test.each([
  ['nothing', '', false, '012345'],
  ['addresses past its last', '65540\n131072\n', false, '012345'],
  ['a row', '2\n', true, '02345'],
  ['many addresses', Array.from({ length: 200 }, (_, index) => `${index + 3}\n`).join(''), true, '01345'],
  ['a page and a row', '0\n65539\n', true, '34'],
])('a part that has lost %s', async (_, removed, joins, values) => {
  const workspace = await openWorkspace();
  const columns = [{ name: 'n', number: 1, facts: 'c', form: '23' }];
  const manifest = JSON.stringify({
    format: FORMAT,
    facts: 'f',
    columns,
    attributes: 1,
    base: [await writeSixRows(workspace)],
    writtenAt: 0,
  });
  const leaves = [{ oid: 1, mirror: { manifest, facts: 'f', columnFacts: ['c'] }, removed: 0 }];
  const { rows } = await openRelation(
    workspace,
    { name: 't', columns: [{ name: 'n', type: INT }], leaves },
    { attachments: [Buffer.from(removed)] },
  );
  expect(rows.from.text).toMatch(joins ? /ANTI JOIN/ : /^\w+\.rows$/);
  expect((await read(workspace, rows)).toSorted().join('')).toBe(values);
});

test('a COPY that raises while it writes comes back', async () => {
  const workspace = await openWorkspace();
  await workspace.connection.run('CREATE TEMP TABLE t AS SELECT i, md5(i::VARCHAR) s FROM range(400000) r(i)');
  for (let row = 200_000; row < 400_000; row += 7919) {
    const copy = `COPY (SELECT s, CASE WHEN i = ${row} THEN 'x'::INT END FROM t) TO ${quote(workspace.spoolPath()).text}`;
    await expect(workspace.connection.run(`${copy} (FORMAT csv, USE_TMP_FILE false)`)).rejects.toThrow(/Conversion/);
  }
});

test('a table that a compiled run holds outlasts the cache, and goes with its last holder', async () => {
  const workspace = await openWorkspace();
  const create = async (start: Sql, table: Sql) => workspace.run(duck`${start} AS SELECT 7`).then(() => table);
  const table = await workspace.cachedTable(['seven'], create);
  expect(await workspace.cachedTable(['seven'], create)).toBe(table);
  const held = workspace.shareTables();
  await workspace.release();
  workspace.caches.clear();
  // Drops take turns with this statement, so any that was asked for is done.
  await workspace.engine.isAlive();
  expect(await select(workspace, `FROM ${table.text}`)).toEqual([7]);

  for (const lease of held.leases) lease.release();
  await workspace.engine.isAlive();
  await expect(select(workspace, `FROM ${table.text}`)).rejects.toThrow('does not exist');
});
