// Writers, rollbacks, VACUUM and refreshes at once, while readers compare both plans under one snapshot.
// SIFT_TEST_SEED and SIFT_TEST_READS give other and longer runs.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import type pg from 'pg';
import { expect, test } from 'vitest';
import { ask, FORCED } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import { explain } from '../../../equiv/execution.js';
import { sqlState } from '../../../sync/database/errors.js';
import { fileDatabase } from '../../support/database.js';
import { add, createLarge, refresh } from '../../support/mirrors.js';

const SEED = Number(process.env.SIFT_TEST_SEED ?? 1);
const READS = Number(process.env.SIFT_TEST_READS ?? 100);
const MIN_REFRESHES = 12;
/** Of one writer's making or another's; never of sift's. */
const CONFLICTS = ['40P01', '40001'];

const db = await fileDatabase();
await db.serve('--no-refresh');
await createLarge(db, 'plain', 4000);
await db.query(`ALTER TABLE plain DROP CONSTRAINT plain_pkey; CREATE INDEX ON plain (id);
  CREATE TABLE parted (LIKE plain) PARTITION BY HASH (id);
  CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 10);
  CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 10);
  INSERT INTO parted TABLE plain`);
const TABLES = ['plain', 'parted'];
for (const name of TABLES) await add(db, name);

const table = fc.constantFrom(...TABLES);
const write = fc
  .tuple(table, fc.noBias(fc.integer({ min: 1, max: 4000 })), fc.constantFrom(0, 0, 0, 2, 30), fc.nat(4))
  .map(([name, id, more, kind]) => {
    const some = `WHERE id BETWEEN ${id} AND ${id + more}`;
    return [
      `INSERT INTO ${name} SELECT id, 1, 'new ${id}' FROM generate_series(${id}, ${id + more}) AS id`,
      `DELETE FROM ${name} ${some}`,
      `UPDATE ${name} SET n = n + 1 ${some}`,
      `UPDATE ${name} SET id = 4001 - id, label = label || '.' ${some}`,
      `SAVEPOINT s; UPDATE ${name} SET n = -1 ${some}; ROLLBACK TO s`,
    ][kind];
  });
const transaction = fc
  .tuple(fc.array(write, { minLength: 1, maxLength: 3 }), fc.constantFrom('COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK'))
  .map(([writes, end]) => ({ writes, end }));
const query = table.chain((name) =>
  fc.constantFrom(
    `SELECT n, count(*), sum(id), count(DISTINCT label) FROM ${name} GROUP BY n`,
    `SELECT count(*), sum(id), sum(n) FROM ${name}`,
    'SELECT count(*), sum(a.n + b.n) FROM plain a JOIN parted b USING (id)',
  ),
);

test(`both plans agree under every snapshot (seed ${SEED})`, { timeout: 60_000 + READS * 600 }, async () => {
  const counts = { reads: 0, pushed: 0, pushedAfterWrites: 0, transactions: 0, refreshes: 0, built: 0, folded: 0 };
  let failed = false;
  let actors = 0;
  const repeat = async <T>(choices: fc.Arbitrary<T>, act: (choice: T) => Promise<unknown>) => {
    const script = fc.sample(choices, { seed: SEED * 100 + actors++, numRuns: 3000 });
    try {
      for (let step = 0; !failed && (counts.reads < READS || counts.refreshes < MIN_REFRESHES); step++) {
        await act(script[step % script.length] as T);
      }
    } catch (error) {
      failed = true;
      throw error;
    }
  };

  const [writers, readers] = [
    [await db.connect(...FORCED), await db.connect(), await db.connect()],
    [await db.connect(...FORCED), await db.connect(...FORCED)],
  ];
  const compare = async (client: pg.Client, sql: string) => {
    const actual = await ask(client, { sql });
    const { pushed } = await explain(client, { sql });
    await client.query('SET LOCAL sift.enabled = off');
    const expected = await ask(client, { sql });
    expect(expected.kind).toBe('rows');
    expect(difference(expected, actual, { sql }), sql).toBeUndefined();
    return pushed;
  };
  const writing = writers.map((client, index) =>
    repeat(fc.tuple(transaction, query), async ([{ writes, end }, sql]) => {
      // The first writer also reads what it has written, and needs one snapshot for both plans.
      const reads = index === 0;
      try {
        for (const statement of [reads ? 'BEGIN ISOLATION LEVEL REPEATABLE READ' : 'BEGIN', ...writes]) {
          await client.query(statement as string).then(() => sleep(10));
        }
        if (reads && (await compare(client, sql))) counts.pushedAfterWrites++;
        await client.query(end).then(() => sleep(10));
        counts.transactions++;
      } catch (error) {
        if (!CONFLICTS.includes(sqlState(error) ?? '')) throw error;
        await client.query('ROLLBACK');
      }
    }),
  );
  const reading = readers.map((client) =>
    repeat(fc.tuple(query, fc.constantFrom(0, 0, 0, 0, 0, 300)), async ([sql, idle]) => {
      await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await sleep(idle);
      if (await compare(client, sql)) counts.pushed++;
      await client.query('COMMIT');
      counts.reads++;
    }),
  );
  const refreshing = [0, 1].map(() =>
    repeat(fc.tuple(table, fc.constantFrom(false, false, false, true)), async ([name, compact]) => {
      const { built, folded } = await refresh(db, name, { compact });
      counts.built += built;
      counts.folded += folded;
      counts.refreshes++;
    }),
  );
  const vacuuming = repeat(table, (name) => db.query(`VACUUM (TRUNCATE off) ${name}`).then(() => sleep(100)));
  await Promise.all([...writing, ...reading, ...refreshing, vacuuming]);

  if (process.env.SIFT_TEST_READS) console.log(counts);
  expect(counts.pushed / counts.reads).toBeGreaterThanOrEqual(0.95);
  expect(Math.min(counts.transactions, counts.pushedAfterWrites, counts.built, counts.folded)).toBeGreaterThan(0);
});
