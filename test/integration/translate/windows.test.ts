import { expect, test } from 'vitest';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();
await db.query('CREATE TABLE t AS SELECT n AS id, n % 3 AS k, md5(n::text) AS note FROM generate_series(1, 5000) n');
await db.accelerate();

test('all rows tie in a window with no keys, also after an input that has none', async () => {
  const hashes = Array.from({ length: 40 }, (_, n) => `max(id::int8 * id * ${1_000_003 + n})`);
  const rows = 'SELECT id FROM t WHERE id % 7 = 9 UNION ALL SELECT id FROM t WHERE id % 2500 = 0';
  for (let turn = 0; turn < 5; turn++) {
    // DuckDB's crash took large numbers left behind in its memory.
    await expectPushed(db, `SELECT ${hashes} FROM t WHERE id > ${turn}`);
    const sql = `SELECT rank() OVER (), dense_rank() OVER (), percent_rank() OVER (), cume_dist() OVER (), ${turn} FROM (${rows}) r`;
    expect(await expectPushed(db, sql)).toEqual(Array(2).fill(['1', '1', '0', '1', `${turn}`]));
  }
});

test.for(['ORDER BY k', 'PARTITION BY id % 2 ORDER BY k'])('calls over (%s) see ties in one order', async (window) => {
  // The second call reads a column that is computed after those which the first one reads.
  const sql = `SELECT count(*) FILTER (WHERE a <> b) FROM (
    SELECT row_number() OVER w AS a, count(nullif(length(note || note || note) + id + k, -1)) OVER (w ROWS UNBOUNDED PRECEDING) AS b
    FROM t WINDOW w AS (${window})) s`;
  expect(await expectPushed(db, sql)).toEqual([['0']]);
});

test.each(['k = 1', 'k = 9', "quote_ident(note) LIKE 'a%'", 'id IN (SELECT k FROM t)'])(
  'a page counts all its rows WHERE %s',
  async (condition) => {
    const page = `SELECT id, note, count(*) OVER () AS total FROM t WHERE ${condition}`;
    await expectPushed(db, `${page} ORDER BY id DESC LIMIT 5`, { ordered: true });
    await expectPushed(db, `SELECT * FROM (${page}) s WHERE id < 20`);
  },
);
