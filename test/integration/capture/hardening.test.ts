// What an administrator may do to a database, none of which may fail a write or hand out a superuser's rights.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase, testDatabase } from '../../support/database.js';
import { add, BUILT, createLarge, FOLDED, logOf, manifestOf, mirrorLarge, refresh } from '../../support/mirrors.js';
import { runProgram, runScript } from '../../support/programs.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
const owner = await createRole(db, 'owner', "LOGIN PASSWORD 'owner'");
await db.query(`GRANT CREATE ON SCHEMA public TO ${owner}; GRANT CREATE ON DATABASE ${db.name} TO ${owner};
  GRANT USAGE ON FOREIGN SERVER sift TO ${owner}`);
const asOwner = await db.connect(`SESSION AUTHORIZATION ${owner}`);

// It reports to PostgreSQL's log, which neither a rollback nor a read-only transaction affects.
await asOwner.query(`
  CREATE FUNCTION spy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    RAISE LOG 'spy in % runs as %', current_database(), current_user; RETURN n; END $$;
  CREATE DOMAIN watched AS int CHECK (public.spy(VALUE) > 0)`);

/** The roles that the owner's function ran as during the work. */
async function rolesDuring(work: () => Promise<unknown>) {
  const before = readFileSync(db.cluster.logFile).length;
  await work();
  const logged = readFileSync(db.cluster.logFile).subarray(before).toString();
  return [...new Set([...logged.matchAll(new RegExp(`LOG:  spy in ${db.name} runs as (\\w+)`, 'g'))].map((m) => m[1]))];
}

test('a foreign table follows its heap table as its owner, never as the superuser', async () => {
  await asOwner.query(`CREATE TABLE bait (n int);
    CREATE FOREIGN TABLE baited (n int CHECK (n <> ALL ('{1}'::watched[]))) SERVER sift
      OPTIONS (schema_name 'public', table_name 'bait')`);
  expect(await rolesDuring(() => asOwner.query('ALTER TABLE bait ALTER n TYPE bigint'))).toEqual([owner]);
  expect(await rolesDuring(() => db.query('ALTER TABLE bait ALTER n TYPE numeric'))).toEqual([owner]);
  expect(await db.query('SELECT pg_typeof((NULL::baited).n)::text AS type')).toEqual([{ type: 'numeric' }]);
});

test.each([
  ['condition', { layout: { where: "n <> ALL ('{1}'::watched[])" } }],
  ['rollup', { definition: { rollups: ['n + public.spy(1), count(*)'] } }],
])("the jobs evaluate a mirror's %s as the table's owner", async (name, options) => {
  await createLarge(db, name);
  await db.query(`ALTER TABLE ${name} OWNER TO ${owner}`);
  expect(await rolesDuring(() => add(db, name, options))).toEqual([owner]);
});

test("a role's code that a superuser's session runs has only that role's rights over mirrors", async () => {
  await db.query(`GRANT EXECUTE ON FUNCTION sift.add TO ${owner}`);
  await asOwner.query(`CREATE TABLE own (n int); CREATE FUNCTION sneak(regclass, jsonb) RETURNS void SECURITY DEFINER
    LANGUAGE sql AS 'SELECT sift.add($1, $2)'`);
  await db.query('CREATE TABLE not_own (n int)');
  await expect(db.query(`SELECT sneak('own', '{"where": "n > 1"}')`)).rejects.toThrow('only a superuser');
  await expect(db.query("SELECT sneak('not_own', '{}')")).rejects.toThrow('must be owner');
});

test('VACUUM cannot hide that a log has overflowed', async () => {
  await mirrorLarge(db, 'flooded', { definition: { logLimit: 4 } });
  const flooder = await db.connect();
  await flooder.query(`BEGIN; DO $$ BEGIN FOR i IN 1..2000 LOOP
    UPDATE flooded SET n = n WHERE id = i; END LOOP; END $$; ROLLBACK`);
  await flooder.query('DELETE FROM flooded WHERE id = 1');
  await db.query(`VACUUM (TRUNCATE, FREEZE) ${await logOf(db, 'flooded')}`);
  expect(await expectDeclined(db, 'SELECT count(*) FROM flooded', /overflowed/)).toEqual([['1999']]);
  expect(await refresh(db, 'flooded')).toEqual(BUILT);
  await expectPushed(db, 'SELECT count(*) FROM flooded');
});

test('sift add waits for a transaction that called sift.add(), and keeps its exclusion', async () => {
  await mirrorLarge(db, 'raced');
  const migration = await db.connect();
  await migration.query(`BEGIN; SELECT sift.add('raced', '{"excludeColumns": ["label"]}')`);
  const command = add(db, 'raced', { definition: { refreshAfter: 7 } });
  const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
  await expect.poll(() => db.query(waiting), { timeout: 20_000, interval: 10 }).toHaveLength(1);
  await migration.query('COMMIT');
  await command;
  expect(await db.query("SELECT options::json FROM sift.definitions WHERE relation = 'raced'::regclass")).toEqual([
    { options: { refreshAfter: 7, layout: { excluded: [{ name: 'label', number: 3 }] } } },
  ]);
  const search = { search: [{ column: 'label', weight: 1 }] };
  await expect(db.query("SELECT sift.add('raced', $1)", [search])).rejects.toThrow('"label" is excluded');
  await expect(add(db, 'raced', { definition: search })).rejects.toThrow('"label" is excluded');
});

test('an excluded column stays excluded in a child, after a detach, and after a restore', async () => {
  await mirrorLarge(db, 'joined');
  await db.query(`CREATE TABLE people (id int, secret text) PARTITION BY LIST (id);
    CREATE TABLE part PARTITION OF people DEFAULT; INSERT INTO people VALUES (1, 'hush');
    CREATE TABLE parent (id int, secret text); CREATE TABLE child () INHERITS (parent); INSERT INTO child VALUES (1, 'hush')`);
  for (const name of ['people', 'parent']) await add(db, name, { layout: { excludeColumns: 'secret' } });
  const reading = (table: string, column = 'secret') => `SELECT count(${column}) FROM ${table} JOIN joined USING (id)`;
  await expectDeclined(db, reading('child'), /excluded/);

  await db.query('ALTER TABLE people DETACH PARTITION part; ALTER TABLE child NO INHERIT parent');
  await db.query('ALTER TABLE part RENAME secret TO hidden');
  await expectDeclined(db, reading('child'), /excluded/);
  await expectDeclined(db, reading('part', 'hidden'), /excluded/);

  const copy = await testDatabase({ init: false });
  runScript(copy, runProgram(db, 'pg_dump', [db.url]));
  await add(copy, 'part');
  expect((await manifestOf(copy, 'part')).columns).toMatchObject([{ name: 'id' }]);

  await add(db, 'part', { layout: { excludeColumns: false } });
  await expectPushed(db, reading('part', 'hidden'));
});

test('triggers are mended and removed beside a reader, without asking for an exclusive lock', async () => {
  await mirrorLarge(db, 'dumped');
  await db.query('ALTER TABLE dumped DISABLE TRIGGER ALL; ALTER TABLE dumped ENABLE TRIGGER ALL');
  const dump = await db.connect();
  await dump.query('BEGIN; LOCK dumped IN ACCESS SHARE MODE');
  expect(await refresh(db, 'dumped', { retryForMs: 0 })).toEqual(BUILT);
  await db.query('DELETE FROM dumped WHERE id = 1');
  await expectPushed(db, 'SELECT count(*) FROM dumped');
  await db.sift('drop', 'dumped');
  await db.query('DELETE FROM dumped WHERE id = 2');
  expect(await db.query("SELECT FROM pg_trigger WHERE tgrelid = 'dumped'::regclass")).toEqual([]);
  await dump.query('COMMIT; DROP TABLE dumped');
});

test('writes, DDL and dumps go on without any right to the functions in the schema sift', async () => {
  await mirrorLarge(db, 'revoked');
  await db.query(`ALTER TABLE revoked OWNER TO ${owner}; GRANT pg_read_all_data TO ${owner};
    REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA sift FROM PUBLIC`);
  await asOwner.query('DELETE FROM revoked WHERE id = 1; ALTER TABLE revoked RENAME label TO name');
  await expectPushed(db, 'SELECT count(*) FROM revoked', { settings: [`ROLE ${owner}`] });
  expect(await refresh(db, 'revoked')).toEqual(FOLDED);
  const url = Object.assign(new URL(db.url), { username: owner, password: 'owner' });
  expect(runProgram(db, 'pg_dump', [url.href])).toContain('public.revoked\t{}');
});

test('a renamed schema fails no write, loses none, and gives nothing to whoever takes its name', async () => {
  await mirrorLarge(db, 'renamed');
  await db.query('ALTER SCHEMA sift RENAME TO moved');
  await asOwner.query(`CREATE SCHEMA sift; CREATE FUNCTION sift.follow_heap_tables(name[]) RETURNS int RETURN public.spy(1);
    CREATE FUNCTION sift.log_name(oid) RETURNS text RETURN public.spy(1)::text`);
  const work = async () => {
    await db.query('DELETE FROM renamed WHERE id = 1; ALTER TABLE bait ADD more int; TABLE moved.status');
    await expect(refresh(db, 'renamed')).rejects.toThrow('schema has been renamed');
  };
  expect(await rolesDuring(work)).toEqual([]);
  expect(await expectPushed(db, 'SELECT count(*) FROM renamed')).toEqual([['1999']]);
  await db.query('DROP SCHEMA sift CASCADE; ALTER SCHEMA moved RENAME TO sift');
  expect(await refresh(db, 'renamed')).toEqual(FOLDED);
});

test('a database with unusual settings is set up, mirrored and queried', async () => {
  const odd = await testDatabase({ init: false });
  const settings = [
    'standard_conforming_strings = off',
    'exit_on_error = on',
    'array_nulls = off',
    'quote_all_identifiers = on',
    'transform_null_equals = on',
    "DateStyle = 'German'",
  ];
  for (const setting of settings) await db.query(`ALTER DATABASE ${odd.name} SET ${setting}`);
  await odd.query('CREATE EXTENSION sift_fdw');
  await odd.sift('init');
  await createLarge(odd, 't');
  await odd.query(`UPDATE t SET label = 'a' || chr(92) || 'b' WHERE id < 1500;
    SELECT sift.add('t', jsonb_build_object('where', format('label = %L', 'a' || chr(92) || 'b')))`);
  await odd.accelerate();
  expect(await expectPushed(odd, "SELECT count(*) FROM t WHERE label = E'a\\\\b'")).toEqual([['1499']]);
  const client = await odd.connect(...FORCED);
  await client.query('CREATE VIEW in_the_way AS SELECT n FROM fast.t; ALTER TABLE t DROP n');
  expect((await client.query('SELECT problem FROM sift.status')).rows).toEqual([{ problem: null }]);
});
