// Kernels whose work depends on a constant template or pattern, tried on many of those.
import { expect, test } from 'vitest';
import { expectSameError, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { Random } from '../differential/random.js';

const db = await fileDatabase();
await db.query(`CREATE TABLE amounts AS SELECT n, n::numeric(12, 2) AS price, trunc(n)::int AS whole
    FROM unnest('{0,0.001,-0.001,0.005,-0.05,0.5,-0.5,1,-1,9.995,10,12.3,-99.96,100,1000.1,-1234.567,999999.999,NULL}'::numeric[]) n;
  CREATE TABLE lines AS SELECT concat(a, b, c) AS s FROM unnest('{"",a,b,1,"a,b",é}'::text[]) a,
    unnest('{"",a,",",12," "}'::text[]) b, unnest('{"",ab,","}'::text[]) c UNION ALL SELECT NULL`);
await db.accelerate();

const numbered = (exprs: readonly string[]) => exprs.map((expr, index) => `${expr} AS c${index}`);

test('to_char of numbers', async () => {
  const random = new Random('pictures');
  const digits = (least: number, most: number) => random.some(least, most, () => random.pick(['9', '9', '0'])).join('');
  const picture = () =>
    random.pick(['', 'FM']) +
    random.pick(['', '', '$']) +
    random.some(1, 3, () => digits(1, 3)).join(',') +
    random.pick(['', `.${digits(1, 3)}`]) +
    random.pick(['', '', '%']);
  for (let turn = 0; turn < 24; turn++) {
    const calls = Array.from({ length: 3 }, () => `to_char(${random.pick(['n', 'price', 'whole'])}, '${picture()}')`);
    await expectWhole(db, `SELECT n, ${numbered(calls)} FROM amounts`);
  }
  expect(await expectWhole(db, "SELECT to_char(n, 'FM9,999,990.00') FROM amounts")).toBe(0);
});

test('texts are taken apart and put together without a lookup', async () => {
  const patterns = ['[0-9]+', '^(a?)(.*)$', ',([a-z]*)', 'x', '[, ]'];
  const calls = [
    ...patterns.flatMap((pattern) => [
      `substring(s FROM '${pattern}')`,
      `regexp_match(s, '${pattern}')`,
      `regexp_substr(s, '${pattern}')`,
    ]),
    ...['[, ]', 'a', '[0-9]+'].flatMap((pattern) => [
      `regexp_split_to_array(s, '${pattern}')`,
      `regexp_count(s, '${pattern}')`,
    ]),
    ...["','", "''", 'NULL', 'left(s, 1)'].map((separator) => `string_to_array(s, ${separator})`),
    "array_to_string(string_to_array(s, ',') || NULL::text, '+', '?')",
    "format('%s and %1$s, %s%% %s', s, length(s), 'plain')",
    "concat(s, '-', length(s))",
  ];
  expect(await expectWhole(db, `SELECT s, ${numbered(calls)} FROM lines`)).toBe(0);
});

test.each([
  "regexp_matches(s, '([a-z])', 'g')",
  "regexp_matches(s, '(a)(.?)')",
  "regexp_split_to_table(s, ',')",
  "string_to_table(s, ',')",
])('%s gives rows', async (call) => {
  expect(await expectWhole(db, `SELECT s, f.* FROM lines, ${call} WITH ORDINALITY AS f`)).toBe(0);
});

test('a fill mode in mixed case is only text', async () => {
  await expectWhole(db, "SELECT n, to_char(whole, 'Fm999') FROM amounts");
});

test.each(["format('%s', n, 1 / whole)", "jsonb_build_object('a', 1 / whole, 'a', 2)"])(
  '%s raises for a value that it drops',
  async (call) => {
    await expectSameError(db, `SELECT count(${call}) FROM amounts`, '22012');
  },
);
