// Members of documents that are held as they were written, which DuckDB reads more loosely than PostgreSQL.
import { expect, test } from 'vitest';
import { expectSameError, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const PLAIN = [
  '{"a": "x", "m": {"a": 5}}',
  '{"b": 1}',
  '{"a": null}',
  '{"a": true}',
  '{"a" : 1.50}',
  '{"a": "1.0"}',
  '[1]',
  '7',
  null,
];
const TRICKY = [
  ...['1e2', '-0', '-0.0', '0', '1E+2', '123456789012345678901234567890', '0.10000000000000000001'].map(
    (n) => `{"a": ${n}}`,
  ),
  '{"a": 1, "a": 2}',
  '{"m": {"a": 1.0}, "a": 2.00}',
  '{"m": {"a": 1}, "m": {"b": 2}}',
  '{"a": { "z":1,  "b": [1, 2.0] }}',
  '{"a": "{\\"z\\": 1}"}',
  String.raw`{"a": 1, "\u0061": 2}`,
  String.raw`{"a": "\u00e9\n\ud83d\ude00\/"}`,
  String.raw`{"b": "\"a\": 3.0", "a": 4.0}`,
  String.raw`{"x\"a": 3.0, "a": 4.0}`,
];

const db = await fileDatabase();
for (const [name, texts] of Object.entries({ plain: PLAIN, tricky: TRICKY }))
  await db.query(
    `CREATE TABLE ${name} AS SELECT id, note, note::json AS raw FROM unnest($1::text[]) WITH ORDINALITY t (note, id)`,
    [texts],
  );
await db.accelerate();

const MEMBERS = [
  "raw ->> 'a'",
  "raw -> 'm' ->> 'a'",
  "raw #>> '{m,a}'",
  "note::jsonb ->> 'a'",
  "note::json #>> '{m,a}'",
];

test.each(MEMBERS)('%s', async (member) => {
  expect(await expectWhole(db, `SELECT id, ${member} AS member FROM plain`)).toBe(0);
  await expectWhole(db, `SELECT id, ${member} AS member FROM tricky`);
});

test.each([
  '{"a": 1,}',
  '{"a": NaN}',
  '{"a": 1',
  '',
  '{"a": 01}',
  '{"a": "\t"}',
  '{"a": 1} 2',
  '{"a": +1}',
  '{"a": .5}',
])('a cast of %j raises', async (text) => {
  await expectSameError(db, `SELECT count((left(note, 0) || '${text}')::jsonb ->> 'a') FROM plain`, '22P02');
});

test('objects are built with any keys', async () => {
  const members = `'note', note, 'id', id * 1.50, 'é"', id > 2, 'n', id::int, '', 'text'`;
  const sql = `SELECT jsonb_build_object(${members}) AS b, json_build_object(${members})::text AS j FROM tricky`;
  expect(await expectWhole(db, sql)).toBe(0);
});
