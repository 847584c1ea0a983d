import { beforeAll, expect, test } from 'vitest';
import { createRole, fileDatabase } from '../../support/database.js';
import { columnsOf } from './support.js';

const db = await fileDatabase();
const ODD = `"Odd ""name"" 'x'"`;

beforeAll(async () => {
  await db.query(`
    CREATE SCHEMA types; CREATE TYPE types.mood AS ENUM ('up'); CREATE DOMAIN types.code AS varchar(3) NOT NULL;
    CREATE TABLE a (id int, name varchar(9) COLLATE "de-x-icu", mood types.mood[], code types.code, pad bpchar, bits "bit");
    CREATE TABLE ${ODD} ("select" int);
    INSERT INTO ${ODD} VALUES (7);
    CREATE TABLE parted (id int) PARTITION BY LIST (id);
    CREATE TABLE part PARTITION OF parted DEFAULT;
    CREATE TABLE unmirrored (id int)`);
  await db.sift('add', 'a', ODD, 'parted');
});

async function importInto(schema: string, clause = '') {
  await db.query(
    `CREATE SCHEMA IF NOT EXISTS ${schema}; IMPORT FOREIGN SCHEMA public ${clause} FROM SERVER sift INTO ${schema}`,
  );
  const rows = await db.query('SELECT relname FROM pg_class WHERE relnamespace = $1::regnamespace ORDER BY 1', [
    schema,
  ]);
  return rows.map((row) => row.relname);
}

test('the mirrored tables arrive with their types and collations', async () => {
  expect(await importInto('every')).toEqual([`Odd "name" 'x'`, 'a', 'parted']);
  expect(await columnsOf(db, 'every.a')).toEqual(await columnsOf(db, 'public.a'));
  expect(await columnsOf(db, 'every.a')).toContain('name character varying(9) "de-x-icu"');
  expect(await db.query(`SELECT * FROM every.${ODD}`)).toEqual([{ select: 7 }]);
});

test('LIMIT TO and EXCEPT choose, and importing again adds the rest', async () => {
  expect(await importInto('few', `EXCEPT (a, ${ODD})`)).toEqual(['parted']);
  expect(await importInto('few', 'LIMIT TO (A, a, part)')).toEqual(['a', 'part', 'parted']);
  expect(await importInto('few')).toHaveLength(4);
});

test('a role that may use the server may import', async () => {
  const role = await createRole(db, 'importer');
  await db.query(`GRANT USAGE ON FOREIGN SERVER sift TO ${role}; CREATE SCHEMA own AUTHORIZATION ${role}`);
  const client = await db.connect(`ROLE ${role}`);
  await client.query('IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO own');
  await expect(client.query('SELECT id FROM own.a')).rejects.toThrow('permission denied for table a');
});

test.each([
  [
    'IMPORT FOREIGN SCHEMA public LIMIT TO (unmirrored) FROM SERVER sift INTO types',
    'public.unmirrored is not mirrored',
  ],
  ['IMPORT FOREIGN SCHEMA public LIMIT TO (nothing) FROM SERVER sift INTO types', 'public.nothing does not exist'],
  ['IMPORT FOREIGN SCHEMA nowhere FROM SERVER sift INTO types', 'schema "nowhere" does not exist'],
  ['IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO public', 'into itself'],
  ["IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO types OPTIONS (x 'y')", 'invalid option "x"'],
  ["ALTER SERVER sift OPTIONS (ADD password 'x')", 'invalid option "password"'],
  ["ALTER SERVER sift OPTIONS (SET port '80x')", 'port must be a number'],
  ["ALTER SERVER sift OPTIONS (SET port '70000')", 'port must be a number'],
  ["CREATE FOREIGN TABLE f () SERVER sift OPTIONS (table_name 'a')", 'option "schema_name" is required'],
])('%s is refused', async (sql, message) => {
  await expect(db.query(sql)).rejects.toThrow(message);
});
