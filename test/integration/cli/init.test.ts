import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../../tools/sandbox/cluster.js';
import { runSift } from '../../../tools/sandbox/command.js';
import { Database } from '../../../tools/sandbox/database.js';
import { createRole, testDatabase } from '../../support/database.js';

const OPTIONS = 'SELECT srvoptions, umoptions FROM pg_foreign_server s JOIN pg_user_mapping ON umserver = s.oid';

async function preloadAtLogin(db: Database, role?: string) {
  const url = new URL(db.url);
  if (role) [url.username, url.password] = [role, 'secret'];
  const client = new pg.Client(url.href);
  await client.connect();
  const { rows } = await client
    .query(`SELECT current_setting('session_preload_libraries') AS list,
      EXISTS (SELECT FROM pg_settings WHERE name = 'sift.min_cost') AS loaded`)
    .finally(() => client.end());
  return rows[0].list.replace('euc2004_sjis2004', rows[0].loaded ? 'the shim' : 'nothing');
}

test('a second init changes nothing, and SIFT_PORT moves the port alone', async () => {
  const db = await testDatabase();
  const [first] = await db.query(OPTIONS);
  expect(first).toEqual({
    srvoptions: ['host=127.0.0.1', `port=${db.port}`],
    umoptions: [expect.stringMatching(/^salt=[0-9a-f]{32}$/)],
  });

  expect((await runSift(['init'], { ...db.env, SIFT_PORT: '' })).code).toBe(0);
  expect(await db.query(OPTIONS)).toEqual([first]);
  expect(await preloadAtLogin(db)).toBe('the shim');

  await runSift(['init'], { ...db.env, SIFT_PORT: String(db.port + 1) });
  expect(await db.query(OPTIONS)).toEqual([{ ...first, srvoptions: ['host=127.0.0.1', `port=${db.port + 1}`] }]);
});

test("the database's own preload list is extended", async () => {
  const db = await testDatabase({ init: false });
  await db.query(`ALTER DATABASE ${db.name} SET session_preload_libraries = auto_explain, '$libdir/plpgsql'`);
  await db.sift('init');
  expect(await preloadAtLogin(db)).toBe('auto_explain, "$libdir/plpgsql", the shim');
});

test('--role limits the preload, and a role with its own list is named', async () => {
  const db = await testDatabase({ init: false });
  const analyst = await createRole(db, 'analyst', "LOGIN SUPERUSER PASSWORD 'secret'");
  const app = await createRole(db, 'app', "LOGIN SUPERUSER PASSWORD 'secret'");
  await db.query(`ALTER ROLE ${app} SET session_preload_libraries = auto_explain`);

  await db.sift('init', '--role', analyst.toUpperCase());
  expect(await preloadAtLogin(db, analyst)).toBe('the shim');
  expect(await preloadAtLogin(db)).toBe('');

  expect((await db.trySift('init')).stderr).toContain(app);
  await db.sift('init', '--role', app);
  expect(await preloadAtLogin(db, app)).toBe('auto_explain, the shim');
  expect(await db.trySift('init', '--role', 'nobody_here')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no role'),
  });
});

test("init stops for standbys, and keeps the libraries of the server's configuration", async () => {
  const cluster = await startCluster({ settings: { session_preload_libraries: 'auto_explain' } });
  onTestFinished(cluster.stop);
  const db = await Database.create(cluster.address, { init: false });
  await db.query("SELECT pg_create_physical_replication_slot('standby')");

  const refused = await db.trySift('init');
  expect(refused.code).toBe(1);
  expect(refused.stderr).toContain('--standbys-ready');
  expect(await db.query("SELECT FROM pg_extension WHERE extname = 'sift_fdw'")).toEqual([]);

  await db.sift('init', '--standbys-ready');
  expect(await preloadAtLogin(db)).toBe('auto_explain, the shim');
  await db.close();
});

test("a role's own library path is named, and then extended", async () => {
  const db = await testDatabase({ init: false });
  const app = await createRole(db, 'app', "LOGIN SUPERUSER PASSWORD 'secret'");
  await db.query(`ALTER ROLE ${app} SET dynamic_library_path = '/opt/lib:$libdir'`);
  expect((await db.trySift('init')).stderr).toContain(app);
  expect(await preloadAtLogin(db, app)).toBe('nothing');
  await db.sift('init', '--role', app);
  expect(await preloadAtLogin(db, app)).toBe('the shim');
});

test("a role whose library path lacks PostgreSQL's own folder can still log in", async () => {
  const db = await testDatabase({ init: false });
  const app = await createRole(db, 'app', "LOGIN SUPERUSER PASSWORD 'secret'");
  await db.query(`ALTER ROLE ${app} SET dynamic_library_path = '/opt/lib'`);
  await db.sift('init');
  expect(await preloadAtLogin(db, app)).toBe('the shim');
});
