// Long lists of constants reach DuckDB as data, and must give the answers that they give when written out.
import { expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { expectPushed, expectSame, expectSameError } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

/** For each type, a value that depends on `i`, and values that are held differently or are hard to quote. */
const TYPES: Record<string, [string, string[]]> = {
  int2: ['i', ['-32768']],
  int8: ['i * 10000000000', ['-9223372036854775808']],
  numeric: ['i / 8.0', ['0.50', '123456789012345.000001', 'NaN']],
  float8: ['i / 7.0', ['NaN', '-Infinity', '0', '-0']],
  text: ["'row ' || i", ['', 'NULL', `a"b\\c'd,{e}`, '\ufeffé😀\n\u0001', ' ']],
  'char(8)': ["'c' || i", ['', 'c1  ']],
  uuid: ['md5(i::text)', []],
  date: ["date '2020-01-01' + i", ['infinity', '0044-03-15 BC']],
  timestamptz: ["timestamptz '2020-01-01' + i * interval '61.5 s'", ['-infinity']],
  time: ["time '00:00' + i * interval '1.5 s'", ['24:00']],
  interval: ["i * interval '1 day -1.5 s'", ['1 mon', '30 days', '-1 year']],
  money: ['i * 10.25', ['-0.01']],
  jsonb: ["jsonb_build_object('a', i)", ['1.0', '"x\\"y"', 'null']],
  mood: ["(ARRAY['sad', 'ok'])[i % 2 + 1]", ['so so']],
};

const quoted = (text: string | null) => (text === null ? 'NULL' : `'${text.replaceAll("'", "''")}'`);
const many = (count: number, item: (index: number) => unknown) => Array.from({ length: count }, (_, i) => item(i));
const columnOf = (type: string) => `c_${type.replace(/\W/g, '')}`;

const db = await fileDatabase();
await db.query(`CREATE TYPE mood AS ENUM ('sad', 'ok', 'so so');
  CREATE TABLE t AS SELECT i AS id, i % 10 AS n, nullif(i, 3) AS k,
    ${Object.entries(TYPES).map(([type, [value]]) => `CASE WHEN i <> 3 THEN (${value})::${type} END AS ${columnOf(type)}`)}
  FROM generate_series(0, 999) i;
  INSERT INTO t (id, c_text, c_interval) VALUES ${TYPES.text?.[1].map((text, i) => `(${-1 - i}, ${quoted(text)}, '30 days')`)};
  INSERT INTO t (id, c_float8) VALUES (-10, 'NaN'), (-11, '-0')`);
await db.accelerate();

test.each(Object.entries(TYPES))('lists of %s', async (type, [value, odd]) => {
  const rows = await db.query(`SELECT (${value})::${type}::text AS text FROM generate_series(0, 599, 2) i`);
  const usual: string[] = rows.map(({ text }) => text);
  const column = columnOf(type);
  const tests = `SELECT id, ${column} = ANY ($1::${type}[]), ${column} <> ALL ($1::${type}[]) FROM t`;
  const values = (texts: (string | null)[]) => `(VALUES ${texts.map((text, i) => `(${i}, ${quoted(text)}::${type})`)})`;
  for (const texts of [usual, ...odd.map((_, last) => [null, ...usual, ...odd.slice(0, last + 1)])]) {
    await expectPushed(db, tests, { params: [texts] });
  }
  await expectPushed(db, `SELECT id FROM t WHERE ${column} IN (${usual.map(quoted)})`);
  for (const texts of [
    [null, ...usual],
    [...usual, ...odd],
  ]) {
    await expectPushed(db, `SELECT id, v.* FROM t JOIN ${values(texts)} v (i, x) ON i = id`);
  }
});

const IDS = many(300, (i) => 2 * i);

test('NULLs follow three-valued logic', async () => {
  const counts = `SELECT count(*) FILTER (WHERE k = ANY ($1)), count(*) FILTER (WHERE k <> ALL ($1)),
    count(*) FILTER (WHERE (k = ANY ($1)) IS NULL) FROM t WHERE id >= 0`;
  expect(await expectPushed(db, counts, { params: [IDS] })).toEqual([['300', '699', '1']]);
  expect(await expectPushed(db, counts, { params: [[...IDS, null]] })).toEqual([['300', '0', '700']]);
  expect(await expectPushed(db, counts, { params: [IDS.map(() => null)] })).toEqual([['0', '0', '1000']]);
});

test.each([
  'SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.id AND a.k + b.n = ANY ($1)',
  'SELECT a.id, b.id FROM t a FULL JOIN t b ON a.id = b.id AND a.k = ANY ($1) AND b.n <> ALL ($1)',
  'SELECT id, (SELECT count(*) FROM t b WHERE b.id = a.n AND a.k = ANY ($1)) FROM t a',
  'SELECT k = ANY ($1), count(*) FROM t GROUP BY ROLLUP (1) HAVING count(*)::int <> ALL ($1)',
  'SELECT id, count(*) FILTER (WHERE k = ANY ($1)) OVER (PARTITION BY n = ANY ($1) ORDER BY id) FROM t',
  'SELECT id, CASE WHEN n <> 0 THEN id / n = ANY ($1) END FROM t',
  'SELECT id, (k = ANY ($1)) = ANY (ARRAY[n > 4, id > 500]) FROM t',
  'SELECT id, c_int2 = ANY ($1::int8[]), c_numeric = ANY ($1::int8[]) FROM t',
  'SELECT id, ord, k < ALL ($1) FROM t JOIN unnest($1::int[]) WITH ORDINALITY u (id, ord) USING (id)',
  'SELECT id FROM t WHERE ARRAY[k] && $1',
])('%s', async (sql) => {
  await expectPushed(db, sql, { params: [IDS] });
});

test('dates are compared with instants in the time zone of the session', async () => {
  const days = many(300, (i) => new Date(Date.UTC(2020, 0, i, 5)).toISOString());
  const options = { params: [days], settings: ["TimeZone = 'America/New_York'"] };
  expect(await expectPushed(db, 'SELECT id FROM t WHERE c_date = ANY ($1::timestamptz[])', options)).toHaveLength(67);
});

test('errors are those of PostgreSQL', async () => {
  await expectSameError(db, 'SELECT count(*) FROM t WHERE id / n = ANY ($1)', '22012', { params: [IDS] });
  await expectSameError(db, `SELECT sum(id / x) FROM t, (VALUES ${IDS.map((id) => `(${id})`)}) v (x)`, '22012');
  const wide = [...IDS, `1${'0'.repeat(30)}`, `0.${'0'.repeat(20)}1`];
  await expectSame(db, 'SELECT id FROM t WHERE c_numeric = ANY ($1)', { params: [wide] });
});

test('DuckDB gets one string for a list, and one for each column of VALUES', async () => {
  const session = await db.session(...FORCED);
  const sql = `SELECT count(*) FROM t JOIN (VALUES ${many(5000, (i) => `(${i}, ${i}::int8)`)}) v (a, b) ON a = id AND b = k
    WHERE id IN (${many(10_000, (i) => 2 * i)})`;
  expect(await expectPushed(db, sql)).toEqual([['500']]);
  const { rows } = await session.query(`EXPLAIN (VERBOSE, FORMAT JSON) ${sql}`);
  const shown = JSON.stringify(rows);
  expect(shown.match(/from_json\(/g)).toHaveLength(3);
  expect(shown.match(/CAST\(/g)?.length).toBeLessThan(20);
});

test('large queries at once each get their own answer, and one that is too large is declined', async () => {
  const answers = [1, 1, 2, 3].map(async (step) => {
    const session = await db.connect(...FORCED, 'sift.on_decline = error');
    return (
      await session.query(
        `SELECT count(*)::int FROM t, (VALUES ${many(1000, (i) => `(${step * i})`)}) v (x) WHERE x = id`,
      )
    ).rows;
  });
  expect((await Promise.all(answers)).flat()).toEqual([1000, 1000, 500, 334].map((count) => ({ count })));
  const session = await db.session(...FORCED, 'sift.on_decline = error');
  const huge = session.query('SELECT count(*) FROM t WHERE id = ANY ($1)', [many(200_000, (i) => i)]);
  await expect(huge).rejects.toThrow('too large to translate');
});
