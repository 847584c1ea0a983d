import { spawnSync } from 'node:child_process';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { SIFT_ENTRY } from '../../../tools/sandbox/command.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, mirrorLarge, refresh } from '../../support/mirrors.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');
await db.query(`DELETE FROM t WHERE id <= 10; UPDATE t SET n = 100 WHERE id = 11;
  CREATE TABLE "T" AS SELECT 1 AS "A", 2 AS a, 3 AS "A_2", 4 AS "it's ""odd""; --", 5 AS address, 6 AS c0;
  CREATE SCHEMA temp; CREATE TABLE temp."a.b" AS SELECT 'here' AS place;
  CREATE TABLE stale AS SELECT 1 AS n;
  CREATE TABLE kinds AS SELECT 1.50::numeric(5, 2) AS price, 'NaN'::numeric AS odd, '2024-03-01 12:00+02'::timestamptz AS at,
    'infinity'::timestamptz AS never, '1 mon 2 days 03:00'::interval AS span, 'ab'::char(4) AS code, '{"a": 1.50}'::jsonb AS doc,
    12.34::money AS cash, ARRAY[1, NULL] AS list, 0.1::float4 AS tenth, NULL::interval AS nothing`);
await refresh(db, 't');
for (const name of ['"T"', 'temp."a.b"', 'stale', 'kinds']) await add(db, name);
await db.query('TRUNCATE stale; DELETE FROM t WHERE id = 12');

function duck(input: string, ...args: string[]) {
  return spawnSync(process.execPath, [SIFT_ENTRY, 'duck', ...args], { env: db.env, input, encoding: 'utf8' });
}

test('it shows generations less their removed rows, beside a running server, and cannot write', async () => {
  await db.serve('--no-refresh');
  await expectPushed(db, 'SELECT sum(n) FROM t');
  const [, catalog] = / AS (\w+) \(READ_ONLY\)/.exec(duck('', '--script').stdout) ?? [];
  const sql = `SELECT count(*) AS rows, max(n) AS most, numeric_divide('1', '4') AS q FROM t; FROM kinds; DELETE FROM ${catalog}.rows`;
  const { status, stdout, stderr } = duck('', sql);
  expect(stdout.split('\n').map((line) => line.split(/ {2,}/).join('|'))).toEqual([
    'rows|most|q',
    '1990|100|0.25000000000000000000',
    'price|odd|at|never|span|code|doc|cash|list|tenth|nothing',
    '1.50|NaN|2024-03-01 10:00:00+00|infinity|1 month 2 days 03:00:00|ab|{"a":1.50}|12.34|[1, NULL]|0.1|NULL',
    '',
  ]);
  expect(stderr).toMatch(/public.stale is left out[\s\S]*public.t lacks the changes[\s\S]*read-only/);
  expect(status).toBe(1);
});

test('it reads statements from standard input, up to the first error', () => {
  expect(duck('SELECT \'a;\nb\' AS x;\n-- a comment\nSELECT place\nFROM temp_2."a.b"')).toMatchObject({
    status: 0,
    stdout: 'x\na;\nb\nplace\nhere\n',
  });
  expect(duck('FROM nowhere;\nSELECT 1;\n')).toMatchObject({ status: 1, stdout: '' });
});

test('the script works in a DuckDB that knows nothing of sift', async () => {
  const { stdout, stderr } = duck('', '--script');
  expect(stderr).toContain('table "T" is "T_2" here');
  const connection = await (await DuckDBInstance.create()).connect();
  await connection.run(stdout);
  const rows = async (sql: string) => (await connection.runAndReadAll(sql)).getRowObjectsJson();
  expect(await rows('FROM public."T_2"')).toEqual([{ A_3: 1, a: 2, A_2: 3, 'it\'s "odd"; --': 4, address: 5, c0: 6 }]);
  expect(await rows('SELECT count(*)::int AS n FROM public.t')).toEqual([{ n: 1990 }]);
  expect(await rows("SELECT typeof(COLUMNS(['at', 'span', 'doc'])) FROM kinds")).toEqual([
    { at: 'TIMESTAMP WITH TIME ZONE', span: 'INTERVAL', doc: 'JSON' },
  ]);
});
