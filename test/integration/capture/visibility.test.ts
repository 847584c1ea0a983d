// What a query sees of transactions that are open, rolled back or in conflict, and of maintenance.
import { expect, test } from 'vitest';
import { ask, FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge, refresh } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');
await mirrorLarge(db, 't');
const sql = 'SELECT count(*), sum(id), sum(n) FROM t';
const WRITES = "INSERT INTO t VALUES (9000, 5, ''); UPDATE t SET n = n + 100 WHERE id = 1; DELETE FROM t WHERE id = 2";

test('a transaction alone sees its changes, and a rollback leaves nothing of them', async () => {
  expect(await expectPushed(db, sql)).toEqual([['2000', '2001000', '9000']]);
  const writer = await db.connect(...FORCED);
  await writer.query(`BEGIN; ${WRITES}; SAVEPOINT s; DELETE FROM t WHERE id > 1000; ROLLBACK TO s`);
  expect(await ask(writer, { sql })).toMatchObject({ rows: [['2000', '2009998', '9103']] });
  expect(await expectPushed(db, sql)).toEqual([['2000', '2001000', '9000']]);
  await writer.query('ROLLBACK');
  expect((await explain(writer, { sql })).pushed).toBe(true);
  await refresh(db, 't');
  expect(await expectPushed(db, sql)).toEqual([['2000', '2001000', '9000']]);
});

test('a prepared transaction shows once it commits, though a refresh came between', async () => {
  await db.query(`BEGIN; ${WRITES}; PREPARE TRANSACTION '${db.name}'`);
  await db.query('UPDATE t SET n = n WHERE id = 50');
  await refresh(db, 't');
  const before = await expectPushed(db, sql).finally(() => db.query(`COMMIT PREPARED '${db.name}'`));
  expect(await expectPushed(db, sql)).not.toEqual(before);
});

test('updates stay HOT, and count once after their chain is pruned', async () => {
  const client = await db.connect();
  await client.query("BEGIN; UPDATE t SET label = 'hot' WHERE id = 70; UPDATE t SET n = 700 WHERE id = 70");
  const { rows } = await client.query("SELECT pg_stat_get_xact_tuples_hot_updated('t'::regclass) AS hot");
  await client.query('COMMIT');
  expect(rows).toEqual([{ hot: '2' }]);
  const before = await expectPushed(db, sql);
  await db.query('VACUUM t');
  expect(await expectPushed(db, sql)).toEqual(before);
});

test.each(['VACUUM (FREEZE, ANALYZE) t', 'REINDEX TABLE t', 'SELECT FROM t WHERE id < 99 FOR UPDATE'])(
  '%s changes no answer and needs no refresh',
  async (statement) => {
    const before = await expectPushed(db, sql);
    await db.query(statement);
    expect(await expectPushed(db, sql)).toEqual(before);
  },
);

test("what a user's triggers and a cascade change, add or cancel is what shows", async () => {
  await mirrorLarge(db, 'audit');
  await db.query(`ALTER TABLE audit ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE NOT VALID;
    CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      IF NEW.id = 21 THEN RETURN NULL; END IF;
      UPDATE audit SET n = -1 WHERE id = NEW.id; NEW.n := NEW.n * 2; RETURN NEW; END$$;
    CREATE TRIGGER z BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
    UPDATE t SET n = 500 WHERE id IN (21, 22); DELETE FROM t WHERE id = 23`);
  const both = 'SELECT id, t.n, audit.n FROM audit LEFT JOIN t USING (id) WHERE id BETWEEN 21 AND 23 ORDER BY 1';
  expect((await expectPushed(db, both)).join(' ')).toBe('21,1,1 22,1000,-1');
});

test.each(['n', 'n + 0 * random()'])(
  'a scrolling cursor on %s keeps the snapshot it was declared with',
  async (key) => {
    const query = `SELECT ${key}, count(*) FROM t GROUP BY n ORDER BY n`;
    const client = await db.connect(...FORCED, 'sift.on_decline = error');
    await client.query(`BEGIN; DECLARE c SCROLL CURSOR FOR ${query};
    SET LOCAL sift.enabled = off; DECLARE normal SCROLL CURSOR FOR ${query}`);
    await db.query('DELETE FROM t WHERE id IN (SELECT max(id) FROM t GROUP BY n)');
    await refresh(db, 't', { compact: true });
    for (const move of ['NEXT', 'LAST', 'PRIOR', 'BACKWARD 3', 'ABSOLUTE 2', 'ALL', 'BACKWARD ALL']) {
      const { rows } = await client.query(`FETCH ${move} normal`);
      expect((await client.query(`FETCH ${move} c`)).rows, move).toEqual(rows);
    }
    await client.query('COMMIT');
    expect((await explain(client, { sql: `DECLARE c SCROLL CURSOR FOR ${query}` })).pushed).toBe(true);
  },
);
