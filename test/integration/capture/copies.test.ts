// Dumps, publications and clones.
import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { collectGarbage } from '../../../sync/files/garbage.js';
import { expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase, testDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  createLarge,
  filesOf,
  manifestOf,
  mirrorLarge,
  refresh,
  statusOf,
  targetOf,
} from '../../support/mirrors.js';
import { runProgram, runScript } from '../../support/programs.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await mirrorLarge(db, '"Odd name"', { definition: { logLimit: 100 } });
await mirrorLarge(db, 't');
await db.query('DELETE FROM t WHERE id = 1');

const run = (program: string, args: string[]) => runProgram(db, program, args);

async function restore(...options: string[]) {
  const copy = await testDatabase({ init: false });
  runScript(copy, run('pg_dump', [...options, db.url]));
  return copy;
}

test('a dump of one table restores where sift is absent', async () => {
  const copy = await restore('--table=t');
  expect(await copy.query('SELECT count(*) FROM t')).toEqual([{ count: '1999' }]);
});

test('a full restore keeps the definitions alone, and cannot touch the files of the original', async () => {
  const copy = await restore();
  expect(await copy.query('SELECT relation::regclass::text, options FROM sift.definitions ORDER BY 2')).toEqual(
    expect.arrayContaining([
      { relation: '"Odd name"', options: '{"logLimit": 100}' },
      { relation: 't', options: '{}' },
    ]),
  );
  expect(await copy.query('TABLE sift.manifests')).toEqual([]);
  expect(await copy.query("SELECT FROM pg_class WHERE relname LIKE 'sift_log%'")).toEqual([]);

  const original = filesOf(db);
  const sharing = { url: copy.url, dataDir: db.dataDir };
  expect(await refresh(sharing, 't')).toEqual(BUILT);
  await collectGarbage(targetOf(sharing));
  expect(filesOf(db)).toEqual(expect.arrayContaining(original));
});

test('a parallel restore of an archive rebuilds by itself once it is served', async () => {
  await db.query('CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast');
  const copy = await testDatabase({ init: false });
  const archive = join(db.cluster.folder, `${copy.name}.dump`);
  run('pg_dump', ['--format=custom', `--file=${archive}`, db.url]);
  run('pg_restore', ['--exit-on-error', '--jobs=2', `--dbname=${copy.url}`, archive]);
  const plain = await restore('--schema=public', '--clean', '--if-exists');
  expect(await plain.query("SELECT FROM pg_extension WHERE extname = 'sift_fdw'")).toEqual([]);
  await db.query('DROP SCHEMA fast CASCADE');

  await copy.sift('init');
  await copy.serve();
  const valid = () => copy.query('SELECT FROM sift.status WHERE problem IS NULL');
  await expect.poll(valid, { timeout: 30_000 }).toHaveLength(2);
  await expectPushed(copy, 'SELECT count(*) FROM fast.t');
});

test('a dump that leaves out a mirrored table restores', async () => {
  const copy = await restore('--exclude-table=t');
  expect(await copy.query('SELECT relation::regclass::text FROM sift.definitions')).toEqual([
    { relation: '"Odd name"' },
  ]);
});

test('a role that is no superuser can dump the database', async () => {
  const role = await createRole(db, 'backup', "LOGIN PASSWORD 'backup'");
  await db.query(`GRANT SELECT ON ALL TABLES IN SCHEMA public TO ${role}`);
  const url = Object.assign(new URL(db.url), { username: role, password: 'backup' });
  const dump = run('pg_dump', [url.href]);
  expect(dump).toContain('row 2000');
  expect(dump).not.toContain('logLimit');
});

test('a role that is no superuser can restore data, which defines no mirror', async () => {
  const copy = await testDatabase();
  const role = await createRole(copy, 'owner');
  await copy.query(`CREATE TABLE t (id int, n int, label text); ALTER TABLE t OWNER TO ${role}`);
  const dump = run('pg_dump', ['--data-only', '--exclude-table="Odd name"', db.url]);
  expect(dump).toContain('public.t\t{}');
  runScript(copy, `SET ROLE ${role};\n${dump}`);
  expect(await copy.query('TABLE sift.definitions UNION ALL SELECT 0, options FROM sift.dumped_definitions')).toEqual(
    [],
  );
});

test("a template clone does not take the original's manifests for its own", async () => {
  const original = await testDatabase();
  const setup = new pg.Client(original.url);
  await setup.connect();
  await setup.query('CREATE TABLE t AS SELECT 1 AS id').finally(() => setup.end());
  await original.sift('add', 't');
  const clone = { url: `${original.url}_clone`, dataDir: original.dataDir };
  await db.query(`CREATE DATABASE ${original.name}_clone TEMPLATE ${original.name}`);
  expect((await statusOf(clone, 't'))?.problem).toBeDefined();
  expect(await refresh(clone, 't')).toEqual(BUILT);
  expect(filesOf(original)).toHaveLength(2);
  await db.query(`DROP DATABASE ${original.name}_clone WITH (FORCE)`);
});

test("a publication of all tables holds none of sift's state", async () => {
  await db.query('ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION everything FOR ALL TABLES');
  expect(await db.query('SELECT DISTINCT schemaname FROM pg_publication_tables')).toEqual([{ schemaname: 'public' }]);
  await db.query('DELETE FROM t WHERE id = 2');
  await refresh(db, 't');
  await expectPushed(db, 'SELECT count(*) FROM t');
  await db.query('DROP PUBLICATION everything');
});

test('dropping the extension takes the triggers and logs along', async () => {
  const other = await testDatabase();
  await mirrorLarge(other, 't');
  await other.query('DROP SERVER sift CASCADE; DROP EXTENSION sift_fdw; DELETE FROM t');
  expect(await other.query("SELECT FROM pg_class WHERE relname LIKE 'sift_log%'")).toEqual([]);
  expect(await other.query("SELECT FROM pg_trigger WHERE tgname LIKE 'sift%'")).toEqual([]);
});

test('a layout survives a restore that renumbers the columns, even right after a rename', async () => {
  const original = await testDatabase();
  await createLarge(original, 't');
  await original.query('ALTER TABLE t ADD secret text, ADD rank int DEFAULT 1, ADD place int, DROP label');
  await add(original, 't', { layout: { sortBy: 'place', where: 'n > 4 AND rank = 1', excludeColumns: 'secret' } });
  await original.query('ALTER TABLE t RENAME secret TO hidden; ALTER TABLE t RENAME place TO spot');
  const copy = await testDatabase({ init: false });
  runScript(copy, run('pg_dump', [original.url]));
  await refresh(copy, 't');
  expect(await manifestOf(copy, 't')).toMatchObject({
    columns: [{ name: 'id' }, { name: 'n' }, { name: 'rank' }, { name: 'spot' }],
    order: [5],
    base: [{ rows: 1000 }],
  });

  // A dump of version 0.1.0 could hold a name that was out of date. The column is not guessed at.
  const stale = { layout: { boundTo: 'elsewhere', excluded: [{ name: 'secret', number: 4 }] } };
  await copy.query("INSERT INTO sift.dumped_definitions VALUES ('public.t', $1)", [stale]);
  await expect(refresh(copy, 't')).rejects.toThrow('without its excluded column secret');
  expect(await copy.query("SELECT sift.describe_leaf('t') -> 'columns' AS columns")).toEqual([{ columns: [] }]);
});

test("what refers to a foreign table's columns restores, whichever table comes first", async () => {
  const original = await testDatabase();
  await original.query(`
    CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE people (id int, mood mood, gone int);
    SELECT sift.add('people'); CREATE SCHEMA a; CREATE SCHEMA z;
    IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO a; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO z;
    COMMENT ON COLUMN a.people.mood IS 'noted'; GRANT UPDATE (mood) ON a.people TO PUBLIC;
    CREATE FUNCTION a.moods() RETURNS bigint BEGIN ATOMIC SELECT count(mood) FROM a.people; END;
    CREATE VIEW z.in_the_way AS SELECT gone FROM z.people; ALTER TABLE people DROP gone;
    CREATE TABLE dropped (mood mood); CREATE FOREIGN TABLE a.waiting (mood mood) SERVER sift
      OPTIONS (schema_name 'public', table_name 'to_come')`);
  const schema = (url: string) => run('pg_dump', ['--schema-only', '--restrict-key=same', url]);
  const copy = await testDatabase({ init: false });
  runScript(copy, run('pg_dump', [original.url]));
  expect(schema(copy.url)).toBe(schema(original.url));
  expect(schema(copy.url)).toMatch(/a\.waiting \(\s+mood public\.mood/);
});
