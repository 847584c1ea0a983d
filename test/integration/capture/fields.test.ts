// The row writer's shortcuts against PostgreSQL's own output functions.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fileDatabase } from '../../support/database.js';

const db = await fileDatabase();

function sample(arbitrary: fc.Arbitrary<unknown>, ...examples: string[]) {
  return [...examples, ...fc.sample(arbitrary, { seed: 7, numRuns: 3000 }).map(String)];
}

const numbers = fc
  .tuple(fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n }), fc.nat(30), fc.integer({ min: -80, max: 280 }))
  .map(([digits, dropped, exponent]) => `${digits / 10n ** BigInt(dropped)}e${exponent % (dropped % 2 ? 300 : 9)}`);
const dates = fc.integer({ min: 0, max: 6_000_000 }).map((day) => `J${day}`);
const strings = fc.string({ unit: fc.constantFrom('a', ' ', ',', '"', '\n', '\r', '\\', 'é', '𝄞'), maxLength: 6 });

test.each([
  ['numeric', sample(numbers, '0', '0.000', '-0.00001', '10000', '1e255', '1e-63', 'NaN', 'Infinity', '-Infinity')],
  ['date', sample(dates, 'infinity', '-infinity', '0001-01-01', '0001-12-31 BC', '9999-12-31', '10000-01-01')],
  ['int2', sample(fc.integer({ min: -32768, max: 32767 }), '-32768')],
  ['int4', sample(fc.integer(), '-2147483648')],
  ['int8', sample(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), '-9223372036854775808')],
  ['text', sample(strings, '', 'compressible '.repeat(100_000))],
  ['char(6)', sample(strings, '')],
])('%s', async (type, values) => {
  await db.query(`DROP TABLE IF EXISTS t; CREATE TABLE t (v ${type})`);
  await db.query(`INSERT INTO t SELECT unnest($1::text[])::${type}`, [[...values, null]]);
  const chunks = await db.query("SELECT sift.read_pages('t', 0, 1000000) AS chunk");
  const rows = await db.query(
    'SELECT ((ctid::text::point)[0] * 65536 + (ctid::text::point)[1])::bigint AS address, v::text FROM t ORDER BY 1',
  );
  const field = (text: string | null) =>
    text !== null && /^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : (text ?? '');
  expect(Buffer.concat(chunks.map(({ chunk }) => chunk)).toString()).toBe(
    rows.map(({ address, v }) => `${address},${field(v)}\n`).join(''),
  );
});
