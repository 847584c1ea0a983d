import { expect, test, vi } from 'vitest';
import { createRole, fileDatabase } from '../../support/database.js';
import { columnsOf, connectUnloaded, nameTable } from './support.js';

const db = await fileDatabase();
const owner = await createRole(db, 'owner');
const reader = await createRole(db, 'reader');
await db.query(`GRANT CREATE ON SCHEMA public TO ${owner}; GRANT CREATE ON DATABASE ${db.name} TO ${owner}`);

/** A session of the heap tables' owner, who has no rights on the foreign tables, and the warnings that it gets. */
async function migrator() {
  const client = await connectUnloaded(db, 'session_replication_role = replica', `ROLE ${owner}`);
  const warnings: (string | undefined)[] = [];
  client.on('notice', ({ severity, message }) => severity === 'WARNING' && warnings.push(message));
  return { client, warnings };
}

async function createNamed(table: string, ddl: string) {
  const session = await migrator();
  await session.client.query(ddl);
  await nameTable(db, table);
  return session;
}

async function expectInStep(foreign: string, heap: string) {
  expect(await columnsOf(db, foreign)).toEqual(await columnsOf(db, heap));
  expect(await db.query(`SELECT * FROM ${foreign}`)).toEqual(await db.query(`SELECT * FROM ${heap}`));
}

async function untilWaiting(count: number) {
  const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
  await vi.waitFor(async () => expect(await db.query(waiting)).toHaveLength(count), { timeout: 10_000, interval: 10 });
}

test('columns and names follow, and grants stay', async () => {
  const { client, warnings } = await createNamed('t', "CREATE TABLE t AS SELECT 1 AS a, 'x'::text AS b, 2 AS c");
  await db.query(`GRANT SELECT (a) ON fast.t TO ${reader}; GRANT REFERENCES ON fast.t TO ${reader}`);
  for (const change of [
    'ADD d date DEFAULT current_date',
    'ALTER a TYPE numeric(5,1)',
    'ALTER b TYPE varchar(4) COLLATE "C"',
    'DROP c, ADD c int',
    'RENAME a TO "A a"',
    'DROP b',
  ]) {
    await client.query(`ALTER TABLE t ${change}`);
    await expectInStep('fast.t', 'public.t');
  }

  await client.query(
    'ALTER TABLE t RENAME TO u; CREATE SCHEMA s; ALTER TABLE u SET SCHEMA s; ALTER SCHEMA s RENAME TO r',
  );
  await expectInStep('fast.u', 'r.u');
  const kept =
    "SELECT has_column_privilege($1, 'fast.u', 'A a', 'SELECT') AND has_table_privilege($1, 'fast.u', 'REFERENCES') AS kept";
  expect(await db.query(kept, [reader])).toEqual([{ kept: true }]);
  expect(warnings).toEqual([]);
});

test('DDL on a parent reaches the foreign table of a partition', async () => {
  const ddl = 'CREATE TABLE p (k int, v int) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p DEFAULT';
  const { client } = await createNamed('p1', ddl);
  await client.query('INSERT INTO p VALUES (1, 2); ALTER TABLE p RENAME v TO w; ALTER TABLE p ADD x text');
  await expectInStep('fast.p1', 'public.p1');
});

test('a type can be dropped once the heap table is done with it', async () => {
  const types = ['e1', 'e2', 'e3'].map((name) => `CREATE TYPE ${name} AS ENUM ('x');`).join('');
  const { client, warnings } = await createNamed('m', `${types} CREATE TABLE m (id int, a e1, b e2, c e3)`);
  await client.query('ALTER TABLE m DROP a; DROP TYPE e1; ALTER TABLE m ALTER b TYPE text; DROP TYPE e2');
  await expectInStep('fast.m', 'public.m');

  await client.query('DROP TABLE m; DROP TYPE e3');
  await expect(db.query('SELECT id FROM fast.m')).rejects.toThrow('stands for table public.m, which does not exist');
  await client.query("CREATE TABLE m AS SELECT 'again' AS b, 2 AS id");
  await expectInStep('fast.m', 'public.m');
  expect(warnings).toEqual([]);
});

test('a foreign table that cannot follow warns, and refuses only the stale column', async () => {
  const { client, warnings } = await createNamed('stale', 'CREATE TABLE stale AS SELECT 1 AS id, 2 AS n');
  await db.query('CREATE VIEW in_the_way AS SELECT n FROM fast.stale');
  await client.query('ALTER TABLE stale ALTER n TYPE text');
  expect(warnings).toEqual([expect.stringContaining('fast.stale could not follow')]);

  await expect(db.query('SELECT sum(n) FROM fast.stale')).rejects.toThrow(
    '"n" of foreign table "stale" no longer matches',
  );
  expect(await db.query('SELECT id FROM fast.stale')).toEqual([{ id: 1 }]);
  await db.query('DROP VIEW in_the_way; SELECT sift.follow_heap_tables()');
  await expectInStep('fast.stale', 'public.stale');
});

test("a foreign table never has one table's name and another's rows", async () => {
  const { client } = await createNamed('live', 'CREATE TABLE live AS SELECT 1 AS version');
  await db.query('CREATE TABLE fast.retired ()');
  await client.query(
    'CREATE TABLE next AS SELECT 2 AS version; ALTER TABLE live RENAME TO retired; ALTER TABLE next RENAME TO live',
  );
  expect(await db.query('SELECT * FROM fast.live')).toEqual([{ version: 2 }]);
});

test("DDL that is refused changes nothing, and does not wait for the foreign table's readers", async () => {
  await createNamed('kept', 'CREATE TABLE kept (id int)');
  const holder = await db.connect();
  await holder.query('BEGIN; SELECT FROM fast.kept');
  const outsider = await db.connect("lock_timeout = '2s'", `ROLE ${reader}`);
  await expect(outsider.query('ALTER TABLE kept RENAME TO taken')).rejects.toThrow('must be owner');
  await holder.end();
  await expectInStep('fast.kept', 'public.kept');
});

test('a reader that queues behind a migration neither blocks it nor fails', async () => {
  const { client, warnings } = await createNamed(
    'busy',
    "CREATE TYPE e AS ENUM ('x'); CREATE TABLE busy AS SELECT 'x'::e AS v",
  );
  await client.query('BEGIN; ALTER TABLE busy ALTER v SET NOT NULL');
  const reading = (await db.connect()).query('SELECT v FROM fast.busy');
  await untilWaiting(1);
  await client.query('ALTER TABLE busy ALTER v TYPE text; DROP TYPE e; COMMIT');
  expect((await reading).rows).toEqual([{ v: 'x' }]);
  expect(warnings).toEqual([]);
});

test('a migration that waits for a reader of the heap table keeps the foreign table in step', async () => {
  const { client, warnings } = await createNamed('read', 'CREATE TABLE read AS SELECT 1 AS n');
  const holder = await db.connect();
  await holder.query('BEGIN; SELECT FROM read');
  const altering = client.query('ALTER TABLE read ALTER n TYPE text');
  await untilWaiting(1);
  const reading = (await db.connect()).query('SELECT n FROM fast.read');
  await untilWaiting(2);
  await holder.query('COMMIT');
  await altering;
  expect((await reading).rows).toHaveLength(1);
  expect(warnings).toEqual([]);
  await expectInStep('fast.read', 'public.read');
});

test('the refresher makes a foreign table follow that could not at the time', async () => {
  const { client, warnings } = await createNamed('late', 'CREATE TABLE late AS SELECT 1 AS n');
  await db.query('CREATE VIEW for_now AS SELECT n FROM fast.late');
  await client.query('ALTER TABLE late ALTER n TYPE text');
  expect(warnings).toHaveLength(1);
  await db.query('DROP VIEW for_now');
  const server = await db.serve();
  await expect.poll(() => columnsOf(db, 'fast.late'), { timeout: 30_000 }).toEqual(['n text']);
  await server.stop();
});

test('a transaction that uses both names does not deadlock with DDL', async () => {
  const { client } = await createNamed('shared', 'CREATE TABLE shared (id int)');
  const mixed = await db.connect();
  await mixed.query('BEGIN; INSERT INTO shared VALUES (1)');
  const altering = client.query('ALTER TABLE shared ADD note text');
  await untilWaiting(1);
  expect((await mixed.query('SELECT id FROM fast.shared')).rows).toEqual([{ id: 1 }]);
  await mixed.query('COMMIT');
  await altering;
  await db.query('SELECT sift.follow_heap_tables()');
  await expectInStep('fast.shared', 'public.shared');
});
