import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../../cli/package.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { createRole, testDatabase } from '../../support/database.js';
import { add, filesOf } from '../../support/mirrors.js';

const CATALOGS = [
  'class',
  'proc',
  'trigger',
  'event_trigger',
  'namespace',
  'type',
  'depend',
  'foreign_server',
  'user_mapping',
];

/** Other test files have roles with a library path of their own, for which `sift init` makes settings too. */
async function census(db: Database) {
  const counts = CATALOGS.map((name) => `(SELECT count(*) FROM pg_${name}) AS ${name}_rows`);
  return db.query(`SELECT ${counts}, ARRAY(SELECT setconfig::text FROM pg_db_role_setting
    WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (setrole = 0 OR starts_with(setrole::regrole::text, current_database())) ORDER BY 1) AS settings`);
}

async function installed() {
  const db = await testDatabase({ init: false });
  const role = await createRole(db, 'reports');
  await db.query(`CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE t1 PARTITION OF t DEFAULT;
    INSERT INTO t VALUES (1); CREATE SCHEMA fast; CREATE VIEW innocent AS TABLE t;
    ALTER ROLE ${role} IN DATABASE ${db.name} SET session_preload_libraries = auto_explain, '$libdir/plpgsql'`);
  const before = await census(db);
  await db.sift('init');
  await db.query(
    `ALTER ROLE ${role} IN DATABASE ${db.name} SET session_preload_libraries = auto_explain, sift_fdw, '$libdir/plpgsql'`,
  );
  await add(db, 't');
  await db.query(`IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast;
    CREATE VIEW report AS TABLE fast.t; CREATE MATERIALIZED VIEW summary AS TABLE report`);
  return { db, before };
}

test('uninstall asks before dropping views, and then leaves nothing', async () => {
  const { db, before } = await installed();
  await db.query(`ALTER DATABASE ${db.name} SET sift.transparent = on`);
  const untouched = await census(db);
  expect(await db.trySift('uninstall')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /with it:\n {2}materialized view public.summary\n {2}view public.report\n.*--cascade/,
    ),
  });
  expect(await census(db)).toEqual(untouched);
  expect(filesOf(db)).not.toEqual([]);

  expect(await db.sift('uninstall', '--cascade')).toContain('Dropped view public.report');
  expect(await census(db)).toEqual(before);
  expect(readdirSync(db.dataDir)).toEqual([]);
  expect(await db.query('INSERT INTO t VALUES (2); TABLE innocent')).toHaveLength(2);
  expect(await db.sift('uninstall')).toContain('sift is gone');
});

test("the runbook's plain SQL does the same", async () => {
  const { db, before } = await installed();
  const runbook = readFileSync(join(packageRoot, 'docs/operations.md'), 'utf8');
  const [, input] = /## Removing sift[\s\S]*?```sql\n([\s\S]*?)```/.exec(runbook) ?? [];
  const run = () =>
    execFileSync(join(db.cluster.bin, 'psql'), ['--no-psqlrc', '--set=ON_ERROR_STOP=1', db.url], {
      input,
      stdio: 'pipe',
    });
  expect(run).toThrow(/view report depends on foreign table fast.t/);
  expect(await db.query('TABLE report')).toEqual([{ n: 1 }]);
  await db.query('DROP VIEW report CASCADE');
  run();
  expect(await census(db)).toEqual(before);
});
