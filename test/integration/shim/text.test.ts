import { beforeAll, expect, test } from 'vitest';
import type { Database } from '../../../tools/sandbox/database.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase, testDatabase } from '../../support/database.js';

const db = await fileDatabase();

beforeAll(() =>
  db.query(`
    CREATE TYPE mood AS ENUM ('up');
    CREATE DOMAIN code AS varchar(3);
    CREATE TYPE pair AS (a int);
    CREATE TYPE pairs AS RANGE (subtype = pair);
    CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`),
);

/** How the shim describes a column of this type to the server. */
async function describeType(definition: string, database: Database = db) {
  const [{ tree }] = await database.query(`
    DROP TABLE IF EXISTS probe; CREATE TABLE probe (c ${definition}); SELECT sift.tree('SELECT c FROM probe')::json AS tree`);
  return tree.targets[0].expr.type;
}

test.each([
  ['int', { oid: 23, name: 'int4' }],
  ['code', { name: 'varchar', typmod: 7, collation: { provider: 'icu', locale: 'en-US', order: 'linguistic' } }],
  ['mood[]', { name: 'public._mood', element: { name: 'public.mood', enum: true } }],
  ['numeric(5,2)[]', { name: '_numeric', element: { name: 'numeric', typmod: (5 << 16) + 2 + 4 } }],
  ['text COLLATE "C"', { collation: { order: 'bytes', provider: 'libc', locale: 'C', deterministic: true } }],
  ['text COLLATE nocase', { collation: { order: 'linguistic', deterministic: false } }],
])('%s is described', async (definition, expected) => {
  const type = await describeType(definition);
  expect(type).toMatchObject(expected);
  expect(type.local).toBeUndefined();
});

test.each(['regtype', 'regclass[]', 'aclitem', 'pair[]', 'pairs', 'xml'])(
  '%s stays in PostgreSQL',
  async (definition) => {
    expect(await describeType(definition)).toMatchObject({ local: true });
  },
);

test("the default collation is the database's", async () => {
  const type = await describeType('text', await testDatabase({ locale: 'c' }));
  expect(type.collation).toEqual({ oid: 100, order: 'bytes', deterministic: true, provider: 'libc', locale: 'C' });
});

test("live rows cross unharmed under a session's own formats, which stay in force", async () => {
  await db.query('CREATE TABLE live (t text, at timestamptz, d date, span interval, f float8, b bytea, list text[])');
  await db.accelerate();
  await db.query(String.raw`
    INSERT INTO live SELECT t, '2024-03-02 01:02:03+00', '2024-03-02', '-1 day +2 hours', 0.1::float8 + 0.2, '\x5c00', ARRAY[t, NULL]
    FROM unnest(ARRAY['', NULL, 'a,b', '"', E'line\r\nbreak', ' padded ', '\.', '\N']) t`);
  const settings = [
    "DateStyle = 'SQL, DMY'",
    'IntervalStyle = sql_standard',
    "TimeZone = 'Asia/Kolkata'",
    'extra_float_digits = -3',
    'bytea_output = escape',
    'array_nulls = off',
  ];
  const rows = await expectPushed(db, 'SELECT * FROM live', { settings });
  expect(rows).toHaveLength(8);
  expect(rows[0]?.[1]).toBe('02/03/2024 06:32:03 IST');
});
