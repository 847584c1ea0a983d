import type pg from 'pg';
import { expect, test } from 'vitest';
import { ask, FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { createLarge, refresh } from '../../support/mirrors.js';

const db = await fileDatabase();
const [alice, bob] = [await createRole(db, 'alice'), await createRole(db, 'bob')];
const stranger = await createRole(db, 'stranger');
await createLarge(db, 't');
await db.query(`CREATE TABLE notes AS SELECT CASE WHEN n % 4 = 0 THEN '${alice}' ELSE '${bob}' END AS owner,
    TIMESTAMPTZ '2024-01-01 23:00+00' AS written FROM generate_series(1, 4000) n;
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON notes USING (owner = current_user);
  GRANT SELECT ON notes TO ${alice}, ${bob}`);
await db.accelerate();

async function isCached(client: pg.Client, sql: string) {
  return (await explain(client, { sql })).nodes.some((node) => node['Sift Cached']);
}

/** The first value of the answer, which the cache must then hold. */
async function cachedValue(client: pg.Client, sql: string) {
  const answer = await ask(client, { sql });
  expect(await isCached(client, sql), sql).toBe(true);
  return answer.kind === 'rows' ? answer.rows[0]?.[0] : answer.message;
}

test("a role never gets another's answer", async () => {
  const sql = 'SELECT count(*) FROM notes';
  const client = await db.connect(...FORCED);
  for (const [role, count] of [
    ['NONE', '4000'],
    [alice, '1000'],
    [bob, '3000'],
    [alice, '1000'],
  ]) {
    await client.query(`SET ROLE ${role}`);
    expect(await cachedValue(client, sql)).toBe(count);
  }
  await client.query(`SET ROLE ${stranger}`);
  expect(await ask(client, { sql })).toMatchObject({ code: '42501' });
});

test("a session never gets another zone's answer", async () => {
  const sql = 'SELECT written::date FROM notes GROUP BY 1';
  for (const [zone, day] of [
    ['UTC', '2024-01-01'],
    ['Asia/Tokyo', '2024-01-02'],
    ['America/Lima', '2024-01-01'],
  ])
    expect(await cachedValue(await db.session(...FORCED, `TimeZone = '${zone}'`), sql)).toBe(day);
});

test('a zone that is named as an abbreviation follows the setting that defines it', async () => {
  const sql = "SELECT (written AT TIME ZONE 'IST')::text FROM notes GROUP BY 1";
  const client = await db.connect(...FORCED);
  expect(await cachedValue(client, sql)).toBe('2024-01-02 01:00:00');
  await client.query("SET timezone_abbreviations = 'India'");
  expect(await cachedValue(client, sql)).toBe('2024-01-02 04:30:00');
});

test("a snapshot never gets another's answer, across writes and refreshes", async () => {
  const sql = 'SELECT sum(n) FROM t';
  const snapshots: [pg.Client, string][] = [];
  const steps = [
    ['SELECT', '9000'],
    ['UPDATE t SET n = 2 WHERE id = 1', '9001'],
    ['UPDATE t SET n = 3 WHERE id = 1', '9002'],
    ['refresh', '9002'],
    ['DELETE FROM t WHERE id = 9', '8993'],
  ] as const;
  for (const [step, sum] of steps) {
    await (step === 'refresh' ? refresh(db, 't') : db.query(step));
    const client = await db.connect(...FORCED);
    await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
    snapshots.push([client, sum]);
    for (const [each, expected] of snapshots) expect(await cachedValue(each, sql), step).toBe(expected);
  }
});

test('sift.result_cache = off neither reads nor fills the cache', async () => {
  const sql = 'SELECT max(n) FROM t';
  const [on, off] = [await db.session(...FORCED), await db.session(...FORCED, 'sift.result_cache = off')];
  const found = [];
  for (const client of [off, on, on, off]) found.push(await isCached(client, sql));
  expect(found).toEqual([false, false, true, false]);
});
