// One cluster from before the shim is installed, through a physical copy and an upgrade, to the loss of the library.
import { execFileSync } from 'node:child_process';
import { chownSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { packageRoot, packageVersion } from '../../../cli/package.js';
import { askPgConfig, findPgConfig } from '../../../cli/pg-config.js';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { VERSION } from '../../../protocol/calls.js';
import { collectGarbage } from '../../../sync/files/garbage.js';
import { removeOrphans } from '../../../sync/files/leftovers.js';
import { clusterOwner, startCluster } from '../../../tools/sandbox/cluster.js';
import { runSift } from '../../../tools/sandbox/command.js';
import { Database } from '../../../tools/sandbox/database.js';
import { installShim } from '../../../tools/sandbox/installation.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { expectPushed } from '../../support/compare.js';
import { FOLDED, filesOf, mirrorLarge, refresh, statusOf, targetOf } from '../../support/mirrors.js';
import { runProgram, runScript } from '../../support/programs.js';
import { diagnose } from './support.js';

const cluster = await startCluster({ shim: false });
const { bin, folder } = cluster.address;
const root = join(folder, 'root');
const db = await Database.create(cluster.address, { init: false });
afterAll(() => db.close().finally(cluster.stop));
const archive = join(folder, 'shop.dump');
const COUNT = 'SELECT count(*) FROM t';

test('doctor finds that the shim is not installed', async () => {
  expect((await diagnose(db)).shim).toMatch(/^problem: it is not installed.* => Run `sudo sift install`/);
  installShim(root);
  await db.sift('init');
  expect((await diagnose(db)).shim).toBe(`ok: version ${packageVersion}\n`);
  await mirrorLarge(db, 't');
  await db.serve('--no-refresh');
});

test("a promoted copy takes the original's files over without touching them", async () => {
  const [data, owner, port] = [join(folder, 'copy'), clusterOwner(), await freePort()];
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(bin, program), ['-D', data, ...args], { ...owner, cwd: '/', stdio: 'pipe' });
  mkdirSync(data, { mode: 0o700 });
  chownSync(data, owner.uid ?? -1, owner.gid ?? -1);
  run('pg_basebackup', '--dbname', cluster.address.url, '--write-recovery-conf', '--checkpoint=fast', '--no-sync');
  run('pg_ctl', '--options', `-p ${port}`, '--log', join(data, 'copy.log'), '--wait', 'start');
  onTestFinished(() => void run('pg_ctl', '--mode=immediate', 'stop'));
  const copy = { url: Object.assign(new URL(db.url), { port }).href, dataDir: db.dataDir };
  const client = new pg.Client(copy.url).on('error', () => {});
  await client.connect();

  const { rows } = await client.query('BEGIN; SET LOCAL ROLE pg_monitor').then(() => client.query('TABLE sift.status'));
  await client.query('COMMIT');
  expect(rows).toMatchObject([{ mirror: 'public.t', rows: '2000', problem: null }]);
  expect(await diagnose(copy)).toMatchObject({ server: expect.stringMatching(/^ok/), mirrors: 'ok: 1 valid\n' });
  await expect.poll(async () => (await diagnose(db)).standbys).toMatch(/^unchecked: .* => .*each standby/);

  run('pg_ctl', '--wait', 'promote');
  await db.query('DELETE FROM t WHERE id = 1');
  await refresh(db, 't');
  const original = filesOf(db);
  await client.query('DELETE FROM t WHERE id IN (2, 3)');
  expect(await refresh(copy, 't')).toEqual(FOLDED);
  await collectGarbage(targetOf(copy));
  expect(filesOf(db)).toEqual(expect.arrayContaining(original));
  expect((await diagnose(copy)).copies).toMatch(/^problem: .*another physical copy.* => .*rm -r/);
  expect(await runSift(['compact', '--purge'], { ...db.env, DATABASE_URL: copy.url })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('deleted rows stay there'),
  });

  await refresh(db, 't', { compact: true });
  await collectGarbage(targetOf(db));
  // The original has shown that it lives, and purges its own files.
  expect((await diagnose(copy)).copies).toBeUndefined();
  expect(await statusOf(copy, 't')).toMatchObject({ rows: 1998, problem: undefined });
  for (const setting of FORCED) await client.query(`SET ${setting}`);
  expect((await client.query(COUNT)).rows).toEqual([{ count: '1998' }]);
  expect(await explain(client, { sql: COUNT })).toMatchObject({ pushed: true });

  // Demoted and promoted again in the same spot, it is certain that its former self is gone.
  const before = filesOf(db);
  writeFileSync(join(data, 'standby.signal'), '');
  run('pg_ctl', '--log', join(data, 'copy.log'), '--wait', 'restart');
  await removeOrphans(targetOf(copy));
  run('pg_ctl', '--wait', 'promote');
  await collectGarbage(targetOf(copy));
  expect(filesOf(db)).toEqual(before);
  expect(await refresh(copy, 't')).toMatchObject({ built: 0 });
  await collectGarbage(targetOf(copy));
  const folders = (files: string[]) => [...new Set(files.map((file) => file.split('/')[1]))];
  expect(folders(filesOf(db))).toHaveLength(2);
  expect(folders(filesOf(db)).filter((name) => folders(before).includes(name))).toHaveLength(1);

  expect(await runSift(['uninstall'], { ...db.env, DATABASE_URL: copy.url })).toMatchObject({ code: 0 });
  expect(await expectPushed(db, COUNT)).toEqual([['1999']]);
});

test('a newer shim declines this server, and its update script runs', async () => {
  const next = join(folder, 'next');
  for (const name of ['fdw-shim', 'sql']) {
    cpSync(join(packageRoot, name), join(next, name), { recursive: true, preserveTimestamps: true });
  }
  const control = join(next, 'fdw-shim/sift_fdw.control');
  writeFileSync(control, readFileSync(control, 'utf8').replace(VERSION, '99.0.0'));
  writeFileSync(join(next, `sql/updates/from-${VERSION}.sql`), 'CREATE VIEW sift.news AS SELECT 1 AS n;');
  execFileSync('make', ['-s', 'install', `PG_CONFIG=${findPgConfig()}`, `DESTDIR=${root}`], {
    cwd: join(next, 'fdw-shim'),
  });

  const client = await db.connect(...FORCED);
  expect((await client.query(COUNT)).rows).toEqual([{ count: '1999' }]);
  expect(await explain(client, { sql: COUNT })).toMatchObject({
    pushed: false,
    why: expect.stringContaining('version'),
  });
  expect((await diagnose(db)).shim).toContain(`library 99.0.0, installed scripts 99.0.0, extension ${VERSION}`);

  await db.sift('init');
  expect(await db.query('TABLE sift.news')).toEqual([{ n: 1 }]);
  expect(await db.query('SELECT mirror, problem FROM sift.status')).toEqual([{ mirror: 'public.t', problem: null }]);
  await expect(refresh(db, 't')).rejects.toThrow('the extension is of version 99.0.0');
});

const libraries = join(root, askPgConfig(findPgConfig(), 'pkglibdir'));
const MIGRATION = `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE other (n int, mood mood);
  ALTER TABLE other ADD note text, ALTER n TYPE bigint, DROP mood; ALTER TABLE other RENAME TO renamed;
  CREATE SCHEMA s; ALTER TABLE renamed SET SCHEMA s; ALTER SCHEMA s RENAME TO s2; CREATE TABLE s2.copy AS TABLE t;
  DROP TABLE s2.renamed; DROP TYPE mood; DROP SCHEMA s2 CASCADE`;

test('without its library, everyone can log in, read, and migrate the other tables', async () => {
  await db.query(`CREATE SCHEMA fast; IMPORT FOREIGN SCHEMA public FROM SERVER sift INTO fast;
    CREATE VIEW on_foreign AS SELECT count(*) FROM fast.t; CREATE VIEW on_heap AS SELECT count(*) FROM t`);
  runProgram(db, 'pg_dump', ['--format=custom', '--create', `--file=${archive}`, db.url]);

  rmSync(join(libraries, 'sift_fdw.so'));
  writeFileSync(join(libraries, 'sift_fdw.so'), 'damaged');
  await (await db.connect('exit_on_error = on')).query(MIGRATION);
  for (const name of ['sift_fdw.so', 'sift_fdw_capture.so', 'sift_fdw_preload'])
    rmSync(join(libraries, name), { recursive: true });
  const client = await db.connect();
  await client.query(MIGRATION);
  expect((await client.query(COUNT)).rows).toEqual([{ count: '1999' }]);
  expect((await diagnose(db)).shim).toMatch(/^problem: its library cannot be loaded/);
});

test('uninstall works without the library', async () => {
  expect(await db.trySift('uninstall', '--cascade')).toMatchObject({ code: 0, stderr: '' });
  expect((await (await db.connect()).query('DELETE FROM t')).rowCount).toBe(1999);
  expect(filesOf(db)).toEqual([]);
});

describe('a dump is restored on a machine without the shim', () => {
  const extensions = join(root, askPgConfig(findPgConfig(), 'sharedir'), 'extension');
  beforeAll(() => rmSync(join(extensions, 'sift_fdw.control')));

  test("cleanly, by the runbook's commands", async () => {
    const runbook = readFileSync(join(packageRoot, 'docs/operations.md'), 'utf8');
    const [, script = ''] = /### Restoring without sift[\s\S]*?```sh\n([\s\S]*?)```/.exec(runbook) ?? [];
    // The runbook says that a view on a foreign table has to be left out too.
    const withoutView = script.replace('grep -Ev', "$& -e ' on_foreign '");
    const { hostname, port, username, password } = new URL(db.url);
    const env = { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password };
    execFileSync('sh', ['-ec', withoutView], { cwd: folder, env: { ...env, PATH: `${bin}:${process.env.PATH}` } });
    const copy = { cluster: db.cluster, url: Object.assign(new URL(db.url), { pathname: 'shop' }).href };
    expect(runScript(copy, 'TABLE on_heap; DELETE FROM t')).toMatch(/1999[\s\S]*DELETE 1999/);
  });

  test('with errors, by pg_restore --create, into a database that everyone can use', async () => {
    await db.close();
    const restore = () => runProgram(db, 'pg_restore', ['--create', '--clean', '-d', cluster.address.url, archive]);
    expect(restore).toThrow('extension "sift_fdw" is not available');
    expect(runScript(db, `SHOW session_preload_libraries; ${MIGRATION}; DELETE FROM t`)).toMatch(
      /euc2004_sjis2004[\s\S]*DELETE 1999/,
    );
  });
});
