import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, expect, test } from 'vitest';
import { askPgConfig } from '../../cli/pg-config.js';
import { startCluster } from '../../sandbox/cluster.js';
import { runSift } from '../../sandbox/command.js';
import { Database } from '../../sandbox/database.js';

const cluster = await startCluster({ shim: false });
const db = await Database.create(cluster.address, { init: false });
afterAll(async () => {
  await db.close();
  await cluster.stop();
});

// The cluster's own copy reports the cluster's own folders.
const pgConfig = join(cluster.address.bin, 'pg_config');

async function installFails(config: string, env: NodeJS.ProcessEnv = {}) {
  const { code, stderr } = await runSift(['install', '--pg-config', config], { ...db.env, ...env });
  expect(code).toBe(1);
  return stderr;
}

test('install names what is missing', async () => {
  expect(await installFails(join(cluster.address.folder, 'none'))).toContain('apt install postgresql-server-dev-15');
  expect(await installFails(pgConfig, { CC: 'no-such-compiler' })).toMatch(
    /no-such-compiler\nInstall make and a C compiler/,
  );

  const other = join(cluster.address.folder, 'other');
  mkdirSync(other);
  writeFileSync(join(other, 'pg_config'), '#!/bin/sh\necho PostgreSQL 16.4\n', { mode: 0o755 });
  expect(await installFails(join(other, 'pg_config'))).toContain('needs PostgreSQL 15, and found PostgreSQL 16.4');
});

test('init needs the shim; a lost library has a way back in', { timeout: 240_000 }, async () => {
  expect((await db.trySift('init')).stderr).toMatch(/not installed.*\nRun `sudo sift install`/);
  // Unoptimised, to spare the suite's time.
  const installed = await runSift(['install', '--pg-config', pgConfig], { ...db.env, COPT: '-O0' });
  expect(installed).toMatchObject({ code: 0, stderr: '' });
  await db.sift('init');
  await db.query('CREATE TABLE t (id int)');
  await db.sift('add', 't');

  const library = join(askPgConfig(pgConfig, 'pkglibdir'), 'sift_fdw.so');
  expect(library.startsWith(cluster.address.folder) && existsSync(library)).toBe(true);
  rmSync(library);
  expect((await db.trySift('status')).stderr).toContain("PGOPTIONS='-c session_preload_libraries='");

  const rescue = new pg.Client({ connectionString: db.url, options: '-c session_preload_libraries=' });
  await rescue.connect();
  await rescue.query(`ALTER DATABASE ${db.name} RESET session_preload_libraries; DROP EXTENSION sift_fdw CASCADE`);
  await rescue.end();
  const { rowCount } = await (await db.connect()).query('INSERT INTO t VALUES (1)');
  expect(rowCount).toBe(1);
});
