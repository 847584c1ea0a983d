import { expect, test } from 'vitest';
import { mirrorOptions } from '../../../sync/options/definition.js';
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

test('mistakes fail the statement, or stop only their own mirror', async () => {
  await db.query('CREATE UNLOGGED TABLE scratch (id int); CREATE TABLE bad (id int); CREATE TABLE good (id int)');
  await expect(db.query("SELECT sift.add('scratch')")).rejects.toThrow('cannot be mirrored');
  await expect(db.query("SELECT sift.refresh('bad')")).rejects.toThrow('is not mirrored');
  await expect(db.query(`SELECT sift.add('bad', '{"refreshAfter": "1"}')`)).rejects.toThrow('must be a JSON number');
  for (const field of [
    'title',
    { column: 'title' },
    { column: 'title', weight: '1' },
    { column: 'title', weight: -1 },
  ]) {
    await expect(db.query("SELECT sift.add('bad', $1)", [{ search: [field] }])).rejects.toThrow('"search" or');
  }
  const misspelt = await db.query(`SELECT sift.add('bad', '{"refresh_after": 1}')`).catch((error) => error);
  expect(misspelt.hint.match(/\w+(?=[,.])/g).sort(), 'sift.check_options must know every option').toEqual(
    Object.keys(mirrorOptions.shape)
      .flatMap((name) => (name === 'layout' ? ['sortBy', 'where', 'excludeColumns'] : name))
      .sort(),
  );

  await db.query(`SELECT sift.add('bad', '{"refreshSchedule": "often"}'), sift.add('good')`);
  const jobs = startWork(db);
  await eventually(() => jobs.of('refreshed').map(({ table }) => table)).toEqual(['public.good']);
  await eventually(() => jobs.of('failed')[0]?.message).toContain('refreshSchedule');
  expect((await statusOf(db, 'bad'))?.problem).toContain('must be an interval');
  await db.query(`SELECT sift.add('bad', '{"refreshSchedule": null}')`);
  await eventually(() => pendingRequests(db)).toBe(0);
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
