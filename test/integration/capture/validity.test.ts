// DDL is never blocked, answers are right at once, and the next refresh makes them fast again.
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import {
  add,
  BUILT,
  createLarge,
  FOLDED,
  logOf,
  mirrorLarge,
  refresh,
  statusOf,
  UNCHANGED,
} from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
const owner = await createRole(db, 'owner');
await db.query(`GRANT CREATE ON SCHEMA public TO ${owner}`);
await mirrorLarge(db, 't');
await db.query(`ALTER TABLE t OWNER TO ${owner}`);
const asOwner = await db.connect(`ROLE ${owner}`);

test.each([
  ['TRUNCATE', "TRUNCATE t; INSERT INTO t SELECT id, 1, 'new' FROM generate_series(1, 2100) AS id", /TRUNCATE/],
  ['VACUUM FULL', 'VACUUM FULL t', /rewrite/],
  ['CLUSTER', 'CLUSTER t USING t_pkey', /rewrite/],
  ['a change of type', 'ALTER TABLE t ALTER n TYPE bigint USING n + 1', /rewrite/],
  [
    'a write while triggers are disabled',
    'ALTER TABLE t DISABLE TRIGGER ALL; UPDATE t SET n = 77 WHERE id = 1; ALTER TABLE t ENABLE TRIGGER ALL',
    /triggers/,
  ],
  [
    'the same with the trigger restored exactly',
    `ALTER TABLE t DISABLE TRIGGER sift_capture_delete; DELETE FROM t WHERE id = 2;
     ALTER TABLE t ENABLE ALWAYS TRIGGER sift_capture_delete`,
    /triggers/,
  ],
  ['a dropped trigger', 'DROP TRIGGER sift_capture_update ON t; UPDATE t SET n = 78 WHERE id = 3', /triggers/],
])('%s', async (_, ddl, reason) => {
  await asOwner.query(ddl);
  await expectDeclined(db, 'SELECT * FROM t', reason);
  expect((await statusOf(db, 't'))?.problem).toBeDefined();
  expect(await refresh(db, 't')).toEqual(BUILT);
  await expectPushed(db, 'SELECT * FROM t');
  expect((await statusOf(db, 't'))?.problem).toBeUndefined();
});

test('a renamed table, and queries that avoid a new column, need no refresh', async () => {
  await asOwner.query('ALTER TABLE t RENAME TO renamed');
  expect(await refresh(db, 'renamed')).toEqual(UNCHANGED);
  await asOwner.query('ALTER TABLE renamed ADD later text; UPDATE renamed SET n = 0 WHERE id = 4');
  await expectPushed(db, 'SELECT sum(n) FROM renamed');
});

test('an owner who is no superuser drops the table, and its log goes too', async () => {
  const log = await logOf(db, 'renamed');
  await asOwner.query('DROP TABLE renamed');
  expect(await db.query('SELECT to_regclass($1) AS log', [log])).toEqual([{ log: null }]);
});

test('a snapshot from before a TRUNCATE sees what the heap shows it', async () => {
  await mirrorLarge(db, 'emptied');
  const reader = await db.connect(...FORCED);
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await db.query('TRUNCATE emptied; INSERT INTO emptied SELECT generate_series(1, 3000)');
  await refresh(db, 'emptied');
  expect((await reader.query('SELECT count(*) FROM emptied')).rows).toEqual([{ count: '0' }]);
  await reader.query('COMMIT');
});

test('a reader that holds its lock notices a trigger that was disabled meanwhile', async () => {
  await mirrorLarge(db, 'held');
  const reader = await db.connect(...FORCED);
  await reader.query('BEGIN');
  expect((await explain(reader, { sql: 'SELECT count(*) FROM held' })).pushed).toBe(true);
  await db.query('ALTER TABLE held DISABLE TRIGGER ALL; DELETE FROM held WHERE id = 1');
  expect((await reader.query('SELECT count(*) FROM held')).rows).toEqual([{ count: '1999' }]);
  await reader.query('COMMIT');
});

test('renaming the label of an enum is noticed, inside arrays, ranges and domains too', async () => {
  await createLarge(db, 'moods');
  await db.query(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE moodrange AS RANGE (subtype = mood);
    CREATE DOMAIN moodlist AS mood[];
    ALTER TABLE moods ADD plain mood DEFAULT 'sad', ADD list moodlist DEFAULT '{sad}',
      ADD span moodrange DEFAULT '[sad,glad]', ADD spans moodmultirange DEFAULT '{[sad,glad]}'`);
  await add(db, 'moods');
  await db.query("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'");
  for (const column of ['plain', 'list', 'span', 'spans']) {
    await expectDeclined(db, `SELECT ${column} FROM moods`, `column "${column}"`);
  }
  expect(await refresh(db, 'moods')).toEqual(FOLDED);
  await expectPushed(db, 'SELECT * FROM moods');
});

test('a trigger that a tool has copied to another table outlives its log harmlessly', async () => {
  await mirrorLarge(db, 'model');
  await createLarge(db, 'imitation');
  for (const { sql } of await db.query(
    "SELECT pg_get_triggerdef(oid) AS sql FROM pg_trigger WHERE tgrelid = 'model'::regclass",
  )) {
    await db.query(sql.replace('public.model', 'imitation'));
  }
  await db.query('DELETE FROM imitation WHERE id = 1');
  await expectPushed(db, 'SELECT count(*) FROM model');
  await db.query('DROP TABLE model; DELETE FROM imitation WHERE id = 2');
  await add(db, 'imitation');
  expect(await expectPushed(db, 'SELECT count(*) FROM imitation')).toEqual([['1998']]);
});

test('a table that becomes unlogged stops being captured', async () => {
  await mirrorLarge(db, 'fickle');
  await db.query('ALTER TABLE fickle SET UNLOGGED');
  await refresh(db, 'fickle');
  expect((await statusOf(db, 'fickle'))?.problem).toMatch(/unlogged/);
  expect(await db.query("SELECT FROM pg_trigger WHERE tgrelid = 'fickle'::regclass")).toEqual([]);
});
