import { expect, test } from 'vitest';
import { OPTION_ENTRIES } from '../../../sync/options/registry.js';
import { expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { createLarge, filesOf, manifestOf, statusOf } from '../../support/mirrors.js';
import { eventually, pendingRequests, startWork } from './support.js';

const db = await fileDatabase();
await createLarge(db, 't');
const optionsOf = async (table: string) =>
  (await db.query('SELECT options::json FROM sift.definitions WHERE relation = $1::regclass', [table]))[0]?.options;

test('a migration adds, refreshes and drops a mirror, and a rollback undoes each', async () => {
  await db.serve('--no-refresh');
  const jobs = startWork(db, { intervalMs: 300 });
  await db.query("BEGIN; SELECT sift.add('t'); ROLLBACK");
  expect([await optionsOf('t'), await pendingRequests(db)]).toEqual([undefined, 0]);
  await db.query(`BEGIN; SELECT sift.add('t', '{"refreshSchedule": "1d"}');
    CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast; COMMIT`);
  await eventually(() => pendingRequests(db)).toBe(0);
  await expectPushed(db, 'SELECT n, count(*) FROM fast.t GROUP BY 1');

  // An open migration holds up neither another, nor the job.
  const other = await db.connect();
  await other.query("BEGIN; SELECT sift.refresh('t')");
  await db.query("DELETE FROM t WHERE id = 1; SELECT sift.refresh('t')");
  await eventually(() => pendingRequests(db)).toBe(0);
  expect(await statusOf(db, 't')).toMatchObject({ rows: 1999, logLength: 0 });
  await other.query("SELECT sift.drop('t'); ROLLBACK");
  expect(await optionsOf('t')).toEqual({ refreshSchedule: '1d' });

  await db.query("SELECT sift.drop('t')");
  await eventually(() => jobs.of('dropped').length).toBe(1);
  expect(await db.query("SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass")).toEqual([]);
  expect(filesOf(db)).toEqual([]);
  expect(jobs.of('failed')).toEqual([]);
});

test('a migration chooses the layout', async () => {
  await createLarge(db, 'shaped');
  const define = (options: object) => db.query("SELECT sift.add('shaped', $1)", [options]);
  await expect(define({ excludeColumns: ['lable'] })).rejects.toThrow('no column named "lable"');
  await expect(define({ where: 'nope > 1' })).rejects.toThrow('nope');
  for (const use of [{ sortBy: ['n'] }, { where: 'n > 1' }]) {
    await expect(define({ ...use, excludeColumns: ['n'] })).rejects.toThrow('n is an excluded column');
  }
  await define({ sortBy: ['n'], where: 'id > 500', excludeColumns: ['label'], rollups: ['n, count(*)'] });
  const jobs = startWork(db);
  await eventually(() => pendingRequests(db)).toBe(0);
  await jobs.stop();
  const manifest = await manifestOf(db, 'shaped');
  expect(manifest).toMatchObject({ order: [2], columns: [{ name: 'id' }, { name: 'n' }], base: [{ rows: 1500 }] });
  await expectPushed(db, 'SELECT n, count(*) FROM shaped WHERE id > 500 GROUP BY 1');

  await define({ sortBy: null, where: null, excludeColumns: null, rollups: null });
  expect(await optionsOf('shaped')).toEqual({});
  await db.query('DROP TABLE shaped');
  startWork(db, { intervalMs: 300 });
  await eventually(() => pendingRequests(db)).toBe(0);
});

test('a migration declares a search', async () => {
  const client = await db.connect();
  await client.query("BEGIN; CREATE TABLE posts AS SELECT 'running late' AS title");
  await client.query("SELECT sift.add('posts', $1)", [{ search: [{ column: 'title', weight: 1 }], stemmer: 'en' }]);
  expect((await client.query("SELECT FROM posts WHERE title @@> 'run'")).rowCount).toBe(1);
  await client.query('ROLLBACK');
});

test('mistakes fail the statement', async () => {
  await db.query('CREATE UNLOGGED TABLE scratch (id int); CREATE TABLE bad (id int)');
  await expect(db.query("SELECT sift.add('scratch')")).rejects.toThrow('cannot be mirrored');
  await expect(db.query("SELECT sift.refresh('bad')")).rejects.toThrow('is not mirrored');
  await expect(db.query(`SELECT sift.add('bad', '{"refreshAfter": "1"}')`)).rejects.toThrow('must be a JSON number');
  const define = (options: object) => db.query("SELECT sift.add('bad', $1)", [options]);
  await expect(define({ refreshSchedule: 'often' })).rejects.toThrow(
    /"refreshSchedule" must be an interval.*not "often"/,
  );
  const field = { column: 'title', weight: 1 };
  await expect(define({ search: [field, field] })).rejects.toThrow('each column once');
  await expect(define({ sortBy: ['id', 'id'] })).rejects.toThrow('each once');
  await expect(define({ refresh_after: 1 })).rejects.toMatchObject({ hint: expect.stringContaining('refreshAfter') });
  expect(await optionsOf('bad')).toBeUndefined();
});

test('SQL and TypeScript judge the values of every option alike', async () => {
  const values = [
    ...[-1, 0, 0.5, 1, 3, 4, 4.5, 1000, 1000.5, 2 ** 17, 2 ** 17 + 1, 2 ** 53 - 1, 2 ** 53],
    ...[
      '',
      'en',
      'EN',
      '30',
      '0s',
      '0.5s',
      '0.5m',
      '1s',
      ' 1.5 Hours ',
      '2MIN',
      '5\u00a0m',
      '٥m',
      '5 parsecs',
      '1d 2h',
    ],
    ...['@daily', '@sometimes', '* * *', '*/5 * * * *', '0 3 * JAN-mar MON#2', '0 0 0 L * ?', 'H(0-9) * * * 5L'],
    ...['run it once every day', '* * * * * * *'],
    ...[[], ['a', 'b'], [1], [null], [['a']], [{ column: 'a' }], [{ column: 1, weight: 1 }]],
    ...[-1, 0, 10_000, 10_001, '1', null].map((weight) => [{ column: 'a', weight }]),
  ];
  for (const [name, { type }] of OPTION_ENTRIES) {
    const rows = await db.query<{ value: unknown }>(
      `SELECT value FROM jsonb_array_elements($2) AS value, sift.known_options()
       WHERE name = $1 AND CASE jsonb_typeof(value) WHEN json_type THEN sift.option_accepts(name, value) END`,
      [name, JSON.stringify(values)],
    );
    const valid = values.filter((value) => type.schema.safeParse(value).success);
    expect(valid, `add a value that ${name} takes`).not.toEqual([]);
    expect(
      rows.map(({ value }) => value),
      name,
    ).toEqual(valid);
  }
});

test('a value that SQL cannot judge stops no job, and `sift status` names it', async () => {
  await createLarge(db, 'odd');
  await db.query(`SELECT sift.add('odd', '{"refreshSchedule": "61 * * * *", "purgeWithin": "7d"}')`);
  const jobs = startWork(db, { intervalMs: 300 });
  await eventually(() => pendingRequests(db)).toBe(0);
  await db.query('DELETE FROM odd WHERE id = 1');
  await eventually(() => statusOf(db, 'odd')).toMatchObject({ rows: 1999, logLength: 0, problem: undefined });
  expect(jobs.of('failed')).toEqual([]);
  const status = await db.sift('status');
  expect(status).toMatch(/public.odd +--purge-within 7d/);
  expect(status).toMatch(/problem +options: public.odd .* refreshSchedule must be an interval.*not "61 \* \* \* \*"/);
  await db.query(`SELECT sift.add('odd', '{"refreshSchedule": null}')`);
  expect((await statusOf(db, 'odd'))?.optionFaults).toEqual([]);
});

test('a role needs a grant and must own the table, and may set only what holds no SQL', async () => {
  const role = await createRole(db, 'migrator');
  await db.query(`CREATE TABLE own (id int); ALTER TABLE own OWNER TO ${role}`);
  const migrator = await db.connect(`ROLE ${role}`);
  for (const name of ['add', 'refresh', 'drop']) {
    await expect(migrator.query(`SELECT sift.${name}('own')`)).rejects.toThrow('permission denied for function');
    await db.query(`GRANT EXECUTE ON FUNCTION sift.${name} TO ${role}`);
    await expect(migrator.query(`SELECT sift.${name}('t')`)).rejects.toThrow('must be owner');
  }
  await expect(migrator.query(`SELECT sift.add('own', '{"logLimit": 8}')`)).rejects.toThrow('only a superuser');
  await migrator.query(`SELECT sift.add('own', '{"purgeWithin": "6h"}'), sift.add('own', '{"refreshAfter": 5}')`);
  expect(await optionsOf('own')).toEqual({ purgeWithin: '6h', refreshAfter: 5 });
});
