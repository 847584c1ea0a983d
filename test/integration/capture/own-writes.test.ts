// What a transaction sees of its own writes, and that nobody else sees them.
// SIFT_TEST_SEED and SIFT_TEST_STEPS give other and longer runs of the last test.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { ask, FORCED } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import { explain } from '../../../equiv/execution.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, mirrorLarge, refresh } from '../../support/mirrors.js';
import { Random } from '../differential/random.js';

const SEED = process.env.SIFT_TEST_SEED ?? '1';
const STEPS = Number(process.env.SIFT_TEST_STEPS ?? 120);

const db = await fileDatabase();
await db.serve('--no-refresh');
await mirrorLarge(db, 't', { definition: { rollups: ['n, count(*), sum(id)'] } });
await db.query(`CREATE TABLE parted (LIKE t) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (2001) WITH (fillfactor = 10);
  CREATE TABLE high PARTITION OF parted DEFAULT WITH (fillfactor = 10);
  INSERT INTO parted TABLE t; INSERT INTO parted SELECT id + 2000, n, label FROM t;

  -- A volatile function's queries advance the command counter in the middle of the statement that calls it.
  CREATE FUNCTION slowly(n int) RETURNS int LANGUAGE plpgsql AS $$BEGIN PERFORM FROM pg_am; RETURN n; END$$;
  CREATE FUNCTION tell() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN
    RAISE INFO '%', (SELECT (count(*), sum(n)) FROM t); RETURN false; END$$;
  CREATE FUNCTION telling() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM tell(); RETURN NEW; END$$;
  CREATE FUNCTION opening(id int) RETURNS int LANGUAGE plpgsql AS $$DECLARE c refcursor := 'c'; BEGIN
    OPEN c FOR SELECT count(*) + 0 * random() AS count FROM high; RETURN id; END$$`);
await add(db, 'parted');

// Sorted by name, the trigger comes before sift's, so its condition runs after a row is written and before it is logged.
await mirrorLarge(db, 'watched');
await db.query(`CREATE FUNCTION tell_watched() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN
    RAISE INFO '%', (SELECT (count(*), sum(n)) FROM watched); RETURN false; END$$;
  CREATE TRIGGER a AFTER INSERT OR UPDATE OR DELETE ON watched FOR EACH ROW WHEN (tell_watched()) EXECUTE FUNCTION telling()`);

const client = await db.connect(...FORCED);
beforeEach(() => client.query('BEGIN'));
afterEach(() => client.query('ROLLBACK'));

const GROUPS = 'SELECT n, count(*), sum(id) FROM t GROUP BY n';
const TOTALS = 'SELECT count(*), sum(id), sum(n), max(label COLLATE "C") FROM t';
const UNFINISHED = /unfinished statement or a cursor/;

/** Asks both plans in the open transaction, and says which engine ran. */
async function compared(sql: string) {
  const actual = await ask(client, { sql });
  const execution = await explain(client, { sql });
  await client.query('SET LOCAL sift.enabled = off');
  const expected = await ask(client, { sql });
  await client.query('SET LOCAL sift.enabled = on');
  expect(expected.kind, sql).toBe('rows');
  expect(difference(expected, actual, { sql }), sql).toBeUndefined();
  return execution;
}

async function expectPushedHere(sql: string) {
  const execution = await compared(sql);
  expect(execution.pushed, `${sql}\n${execution.why}`).toBe(true);
  return execution;
}

function copy(table: string, lines: readonly string[]) {
  return pipeline(Readable.from(lines), client.query(copyFrom(`COPY ${table} FROM STDIN`)));
}

/** What the work's functions tell, and how sift explains its declines meanwhile. The work is taken back. */
async function messagesOf(setting: string, work: () => Promise<unknown>) {
  const [told, warnings]: [string[], string[]] = [[], []];
  const listen = ({ severity, message = '' }: { severity?: string; message?: string }) =>
    (severity === 'INFO' ? told : warnings).push(message);
  client.on('notice', listen);
  await client.query(`SAVEPOINT messages; SET LOCAL ${setting}`);
  await work().finally(() => client.off('notice', listen));
  await client.query('ROLLBACK TO messages');
  return { told, warnings };
}

test.each([
  ['an insert', "INSERT INTO t VALUES (3001, 1, 'z'), (3002, NULL, '')"],
  ['updates of one row', 'UPDATE t SET n = 50 WHERE id = 5; UPDATE t SET n = 51 WHERE id = 5'],
  ['a row that comes and goes', "INSERT INTO t VALUES (3001, 1, 'z'); DELETE FROM t WHERE id IN (7, 3001)"],
  ['an upsert', "INSERT INTO t VALUES (6, 6, ''), (3003, 1, '') ON CONFLICT (id) DO UPDATE SET n = 60"],
  ['changes to whole pages', 'UPDATE t SET n = -n WHERE id < 160; DELETE FROM t WHERE id BETWEEN 300 AND 340'],
  ['a write that calls a function', 'UPDATE t SET n = slowly(n + 1) WHERE id < 60'],
  ['a WITH that writes', 'WITH gone AS (DELETE FROM t WHERE id < 9 RETURNING id) INSERT INTO t SELECT -id FROM gone'],
  [
    'savepoints',
    `SAVEPOINT a; UPDATE t SET n = 0 WHERE id BETWEEN 400 AND 440; ROLLBACK TO a;
     UPDATE t SET n = 99 WHERE id IN (420, 440); SAVEPOINT b; DELETE FROM t WHERE id = 420; RELEASE a`,
  ],
])('DuckDB answers after %s, and only the writer sees it', async (_, write) => {
  const before = await expectPushed(db, TOTALS);
  await client.query(write);
  await expectPushedHere('SELECT * FROM t');
  await expectPushedHere(TOTALS);
  expect((await expectPushedHere(GROUPS)).nodes.map((node) => node['Sift Sidecar'])).toContain('rollup');
  expect(await ask(client, { sql: TOTALS })).not.toMatchObject({ rows: before });
  expect(await expectPushed(db, TOTALS)).toEqual(before);
  await expectPushed(db, GROUPS);
});

test('DuckDB answers after COPY, and after a row has moved to another partition', async () => {
  await copy(
    'parted',
    Array.from({ length: 500 }, (_, index) => `${1800 + index}\t1\tcopied\n`),
  );
  await client.query('UPDATE parted SET id = 4001 - id WHERE id IN (3, 3000)');
  await expectPushedHere('SELECT * FROM parted');
});

test('a row at the address of one that was rolled back is not taken for it', async () => {
  const insert = async (n: number) =>
    (await client.query('INSERT INTO reused VALUES (0, $1) RETURNING ctid', [n])).rows;
  await mirrorLarge(db, 'reused');
  await client.query('SAVEPOINT s');
  const address = await insert(100);
  await expectPushedHere('SELECT max(n) FROM reused');
  await client.query('ROLLBACK TO s');
  await db.query('VACUUM (INDEX_CLEANUP on, TRUNCATE off) reused');
  expect(await insert(200)).toEqual(address);
  await expectPushedHere('SELECT max(n) FROM reused');
});

test('a procedure that writes and then reads is answered by DuckDB', async () => {
  const work = () =>
    client.query(`DO $$BEGIN FOR i IN 1..3 LOOP
      BEGIN UPDATE t SET n = n + 10 WHERE id = i; PERFORM tell(); PERFORM 1 / (i - 2);
      EXCEPTION WHEN division_by_zero THEN END;
    END LOOP; PERFORM tell(); END$$`);
  expect(await messagesOf('sift.on_decline = warn', work)).toEqual({
    told: ['(2000,9010)', '(2000,9020)', '(2000,9020)', '(2000,9020)'],
    warnings: [],
  });
});

test('an INSERT takes rows from DuckDB for the table that it reads', async () => {
  await client.query('SET LOCAL sift.on_decline = error; DELETE FROM t WHERE id = 1');
  const insert = 'INSERT INTO t SELECT max(id) + 1, count(*) FROM t RETURNING id, n';
  expect(await explain(client, { sql: insert })).toMatchObject({ fragments: 1 });
  expect((await client.query(insert)).rows).toEqual([{ id: 2002, n: 2000 }]);
});

test.for<[string, () => Promise<unknown>]>([
  ['a function', () => client.query('INSERT INTO t SELECT id, 1, tell() FROM generate_series(4000, 4003) id')],
  ['RETURNING', () => client.query('DELETE FROM t WHERE id < 4 RETURNING tell()')],
  ['a WITH', () => client.query('WITH w AS (UPDATE t SET n = 70 WHERE id < 4 RETURNING 1) SELECT tell() FROM w')],
  ["a trigger's condition", () => client.query('UPDATE watched SET n = 70 WHERE id < 4')],
  ['COPY', () => copy('watched', ['3001\t1\t\n', '3002\t2\t\n'])],
])('a query inside a write, from %s, takes the normal plan', async ([, work]) => {
  const expected = await messagesOf('sift.enabled = off', work);
  expect(expected.told.length).toBeGreaterThan(1);
  expect(await messagesOf('sift.on_decline = warn', work)).toEqual({
    told: expected.told,
    warnings: expected.told.map(() => expect.stringMatching(UNFINISHED)),
  });
});

test('a cursor that is opened inside a write sees the rows that reach its partition afterwards', async () => {
  await client.query('INSERT INTO parted VALUES (opening(5000))');
  expect((await client.query('FETCH c')).rows).toEqual([{ count: 2001 }]);
});

test('such a cursor also sees the rows that reach a small table, which could be sent whole', async () => {
  await client.query(`CREATE TABLE small AS SELECT 1 AS n;
    CREATE FUNCTION opening_small(n int) RETURNS int LANGUAGE plpgsql AS $$DECLARE c refcursor := 'c'; BEGIN
      OPEN c FOR SELECT count(*) + 0 * random() AS count FROM t JOIN small USING (n); RETURN n; END$$`);
  await client.query('INSERT INTO small VALUES (opening_small(2))');
  expect((await client.query('FETCH c')).rows).toEqual([{ count: 400 }]);
  await client.query('CLOSE c');
  await expectPushedHere('SELECT count(*) FROM t JOIN small USING (n)');
});

test.each(['', ' + 0 * random()'])('a cursor on count(*)%s sees the writes before it, and none after', async (rest) => {
  await client.query(`SET LOCAL sift.on_decline = error; DELETE FROM t WHERE id = 1;
    DECLARE c CURSOR FOR SELECT (count(*)${rest})::int AS count, sum(n)::int FROM t;
    DELETE FROM t WHERE id = 2; UPDATE t SET n = 1000 WHERE id BETWEEN 100 AND 160; INSERT INTO t VALUES (3001, 5)`);
  expect((await client.query('FETCH c')).rows).toEqual([{ count: 1999, sum: 8999 }]);
  await client.query('SET LOCAL sift.on_decline = fallback');
  expect((await compared(TOTALS)).why).toMatch(UNFINISHED);
  await client.query('CLOSE c');
  await expectPushedHere(TOTALS);
});

test.each([
  'TRUNCATE t; INSERT INTO t SELECT generate_series(1, 3000)',
  'ALTER TABLE t DISABLE TRIGGER ALL; DELETE FROM t WHERE id = 1; ALTER TABLE t ENABLE TRIGGER ALL',
  'ALTER TABLE t ALTER n TYPE bigint USING n + 1',
])('the normal plan answers after %s, until that is rolled back', async (change) => {
  await client.query(`DELETE FROM t WHERE id = 2; SAVEPOINT s; ${change}`);
  expect((await compared(TOTALS)).why).toMatch(/altered or locked by this transaction/);
  await client.query('ROLLBACK TO s');
  await expectPushedHere(TOTALS);
});

test(`both plans agree after each step of a transaction (seed ${SEED})`, { timeout: STEPS * 1000 }, async () => {
  const random = new Random(SEED);
  let lastId = 5000;
  const write = () => {
    const id = random.below(1900);
    const some = `WHERE id BETWEEN ${id} AND ${id + random.pick([0, 0, 3, 40])}`;
    lastId += 30;
    return random.pick([
      `INSERT INTO t SELECT id, slowly(id % 12) FROM generate_series(${lastId}, ${lastId + random.below(30)}) id`,
      `UPDATE t SET n = ${random.pick(['n + 1', 'slowly(n + 1)'])}, label = 'z${id}' ${some}`,
      `UPDATE t SET n = n + 1 WHERE id > ${lastId - 100}`,
      `DELETE FROM t ${some}`,
    ]);
  };
  const others = [
    () => client.query('SAVEPOINT s'),
    () => client.query('ROLLBACK TO s'),
    () => client.query(`${random.pick(['COMMIT', 'ROLLBACK'])}; BEGIN; SAVEPOINT s`),
    () => db.query('VACUUM (TRUNCATE off) t'),
    () => db.query(`INSERT INTO t VALUES (${-++lastId}, 3)`),
    () => refresh(db, 't', { compact: random.chance(0.3) }),
  ];
  await client.query('SAVEPOINT s');
  for (let step = 0; step < STEPS; step++) {
    await (random.chance(0.6) ? client.query(write()) : random.pick(others)());
    const sql = random.pick([GROUPS, TOTALS]);
    await expectPushedHere(sql);
    if (random.chance(0.3)) await expectPushed(db, sql);
  }
});
