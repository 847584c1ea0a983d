// Partitions, inheritance, and small tables that have no mirror.
import { expect, onTestFinished, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { expectDeclined, expectPushed, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, createLarge, mirrorLarge, refresh, statusOf } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await db.query(`
  CREATE TABLE events (id int, n int, label text) PARTITION BY RANGE (id);
  CREATE TABLE first PARTITION OF events FOR VALUES FROM (0) TO (2000) WITH (fillfactor = 10);
  CREATE TABLE nested PARTITION OF events FOR VALUES FROM (2000) TO (4000) PARTITION BY LIST (n);
  CREATE TABLE reordered (label text, gone int, n int, id int) WITH (fillfactor = 10);
  ALTER TABLE reordered DROP gone;
  ALTER TABLE nested ATTACH PARTITION reordered DEFAULT;
  INSERT INTO events SELECT id, id % 7, 'row ' || id FROM generate_series(0, 3999) AS id`);
await add(db, 'events');

test('a row that moves between partitions is counted once, under any name', async () => {
  await db.query('UPDATE events SET id = 3999 - id WHERE id IN (1, 2500)');
  for (const name of ['events', 'first', 'nested', 'reordered']) {
    await expectPushed(db, `SELECT id, n, label FROM ${name}`);
  }
  expect(await expectSame(db, 'SELECT count(*) FROM ONLY events')).toEqual([['0']]);
  expect(await refresh(db, 'events')).toEqual({ built: 0, folded: 2, unchanged: 0 });
  await expectPushed(db, 'SELECT * FROM events');
});

test('a new partition is sent whole while it is small, and costs the refresh one leaf', async () => {
  await db.query(`CREATE TABLE young PARTITION OF events FOR VALUES FROM (4000) TO (9000) WITH (fillfactor = 10);
    INSERT INTO events VALUES (4000, 1, 'young')`);
  await expectPushed(db, 'SELECT * FROM events');
  await db.query('INSERT INTO events SELECT generate_series(4001, 8000)');
  await expectDeclined(db, 'SELECT count(*) FROM events', /young has no mirror/);
  expect(await refresh(db, 'events')).toEqual({ built: 1, folded: 0, unchanged: 2 });
  await expectPushed(db, 'SELECT * FROM events');
});

test('a locked partition that the normal plan prunes blocks nobody', async () => {
  const migration = await db.connect();
  await migration.query('BEGIN; LOCK TABLE young');
  const settings = ["lock_timeout = '5s'"];
  await expectPushed(db, 'SELECT count(*) FROM events WHERE id < 100', { settings });
  await migration.query('ROLLBACK');
});

test('a partition that is pruned, while planning or at the start of a run, need not be able to serve', async () => {
  const client = await db.connect(...FORCED, 'plan_cache_mode = force_generic_plan');
  for (const each of [client, await db.session()]) {
    await each.query('PREPARE q (int) AS SELECT count(*) FROM events WHERE id < $1');
  }
  onTestFinished(() => client.end());
  await client.query('BEGIN; LOCK young IN SHARE ROW EXCLUSIVE MODE');
  for (const [sql, pushed] of [
    ['EXECUTE q (100)', true],
    ['EXECUTE q (3000)', true],
    ['EXECUTE q (-5)', true],
    ['EXECUTE q (4500)', false],
    ["SELECT count(*) FROM events WHERE id < length(current_setting('jit')) * 0 + 7", true],
    ['SELECT count(*) + 0 * random() AS count FROM events WHERE id < 9', true],
    ['SELECT count(*) FROM events a JOIN events b ON a.id + 2000 = b.id WHERE a.id < 5 AND b.id < 4000', true],
  ] as const) {
    expect((await client.query(sql)).rows, sql).toEqual(await db.query(sql));
    expect(await explain(client, { sql }), sql).toMatchObject({ pushed });
  }
});

test('a detached partition leaves the mirror, and brings its later writes back', async () => {
  await db.query('DELETE FROM young WHERE id = 4001; ALTER TABLE events DETACH PARTITION young');
  await db.query('DELETE FROM young WHERE id = 4002');
  await expectPushed(db, 'SELECT count(*) FROM events');
  await db.query('ALTER TABLE events ATTACH PARTITION young FOR VALUES FROM (4000) TO (9000)');
  await expectDeclined(db, 'SELECT count(*) FROM events', /young/);
  expect(await refresh(db, 'events')).toEqual({ built: 1, folded: 0, unchanged: 2 });
  await expectPushed(db, 'SELECT count(*) FROM events');
});

test("a dropped partition's entries leave the log", async () => {
  await db.query('DELETE FROM young WHERE id = 4003; DROP TABLE young');
  await expectPushed(db, 'SELECT count(*) FROM events');
  await refresh(db, 'events');
  expect(await statusOf(db, 'events')).toMatchObject({ leaves: 2, rows: 4000, logLength: 0, problem: undefined });
});

test("a mirrored table that is attached passes to its parent's mirror, and back when detached", async () => {
  await mirrorLarge(db, 'joiner');
  await db.query(
    'UPDATE joiner SET id = -id; ALTER TABLE events ATTACH PARTITION joiner FOR VALUES FROM (-5000) TO (0)',
  );
  await expectPushed(db, 'SELECT * FROM events');
  await refresh(db, 'events');
  await refresh(db, 'joiner');
  expect(await statusOf(db, 'joiner')).toMatchObject({ logLength: 0, problem: expect.stringMatching(/partition of/) });
  await expectPushed(db, 'SELECT * FROM events');
  await db.query('ALTER TABLE events DETACH PARTITION joiner');
  await refresh(db, 'joiner');
  await expectPushed(db, 'SELECT * FROM joiner');
});

test('an inheritance parent is read with its children, which are mirrors of their own', async () => {
  await mirrorLarge(db, 'parent');
  await db.query(`CREATE TABLE child (own text, label text, n int, id int NOT NULL) WITH (fillfactor = 10);
    INSERT INTO child SELECT 'own', 'child', 1, generate_series(1, 2000); ALTER TABLE child INHERIT parent`);
  await expectPushed(db, 'SELECT * FROM ONLY parent');
  await expectDeclined(db, 'SELECT * FROM parent', /child has no mirror/);
  await add(db, 'child');
  await db.query('UPDATE parent SET n = 99 WHERE id = 5');
  await (await db.connect()).query('CREATE TEMP TABLE theirs () INHERITS (parent); INSERT INTO theirs VALUES (1)');
  expect(await expectPushed(db, 'SELECT * FROM parent')).toHaveLength(4000);
});

test('small tables without a mirror are sent along, but never catalogs or large ones', async () => {
  await db.query(`CREATE TABLE names AS SELECT n, 'name ' || n AS name FROM generate_series(0, 9) AS n;
    CREATE MATERIALIZED VIEW viewed AS TABLE names`);
  await createLarge(db, 'unmirrored');
  const join = (table: string) => `SELECT name, count(*) FROM events JOIN ${table} USING (n) GROUP BY 1`;
  await expectPushed(db, join('names'));
  await expectPushed(db, join('viewed'));
  await expectDeclined(db, 'SELECT count(*) FROM events JOIN unmirrored USING (id)', /unmirrored/);
  await expectDeclined(db, 'SELECT count(*) FROM events JOIN pg_am ON amname::text = label', /pg_am/);

  const client = await db.connect(...FORCED);
  await client.query('BEGIN; CREATE TEMP TABLE mine AS TABLE names; DELETE FROM mine WHERE n > 0');
  expect((await client.query(join('mine'))).rows).toEqual([{ name: 'name 0', count: '572' }]);
  expect((await explain(client, { sql: join('mine') })).pushed).toBe(true);
  await client.query('ROLLBACK');
});
