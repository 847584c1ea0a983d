// The server's password opens every mirrored row, so only superusers may learn it.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { readPassword } from '../../../cli/endpoint.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { expectDeclined, expectPushed } from '../../support/compare.js';
import { createRole, fileDatabase, testDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';

const db = await fileDatabase({ init: false });
await db.query(`ALTER DATABASE ${db.name} SET log_statement = 'all'`);
await db.sift('init');
await mirrorLarge(db, 't');
const server = await db.serve('--no-refresh');
const password = await readPassword(await db.session());
const SQL = 'SELECT sum(n) FROM t';

const dump = () => execFileSync(join(db.cluster.bin, 'pg_dump'), [db.url], { encoding: 'utf8' });

/** Whether the database's server lets a client in with this password. */
async function opens({ port }: Database, secret: string) {
  const client = new pg.Client({ host: '127.0.0.1', port, user: 'sift', password: secret }).on('error', () => {});
  try {
    await client.connect();
    return true;
  } catch (error) {
    expect(error).toMatchObject({ code: '28P01' });
    return false;
  } finally {
    await client.end();
  }
}

test('no dump, log or option holds it, and no grant gives it', async () => {
  expect(await opens(db, password)).toBe(true);
  await expectPushed(db, SQL);
  const log = readFileSync(db.cluster.logFile, 'utf8');
  expect(log).toContain('SELECT sift.password()');
  expect(log + dump() + server.output()).not.toContain(password);

  const role = await createRole(db, 'reader', 'IN ROLE pg_read_all_data, pg_monitor');
  await db.query(`GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA sift TO ${role}`);
  const reader = await db.connect(`ROLE ${role}`);
  const { rows } = await reader.query('SELECT option_value FROM pg_user_mapping, pg_options_to_table(umoptions)');
  expect(rows).toHaveLength(1);
  expect(await opens(db, rows[0].option_value)).toBe(false);
  await expect(readPassword(reader)).rejects.toThrow('must be superuser');
  await db.query(`DROP OWNED BY ${role}`);
});

test('a restored dump has another password, and the one in a dump of 0.1.0 opens nothing', async () => {
  const old = '0123456789abcdef'.repeat(4);
  const copy = await testDatabase({ init: false });
  const restore = ['--no-psqlrc', '--set=ON_ERROR_STOP=1', copy.url];
  execFileSync(join(db.cluster.bin, 'psql'), restore, { input: dump(), stdio: 'pipe' });
  expect(await readPassword(await copy.session())).not.toBe(password);

  await copy.query(`DROP USER MAPPING FOR PUBLIC SERVER sift;
    CREATE USER MAPPING FOR PUBLIC SERVER sift OPTIONS (password '${old}')`);
  expect((await copy.trySift('serve')).stderr).toContain('Run `sift init`');
  await copy.sift('init');
  expect(JSON.stringify(await copy.query('SELECT umoptions FROM pg_user_mapping'))).not.toContain(old);
  await copy.serve('--no-refresh');
  expect(await opens(copy, old)).toBe(false);
  expect(await opens(copy, await readPassword(await copy.session()))).toBe(true);
});

test('dropping the user mapping, init and a restart change it', async () => {
  await db.query('DROP USER MAPPING FOR PUBLIC SERVER sift');
  await expectDeclined(db, SQL, /run sift init/);
  await db.sift('init');
  await server.stop();
  await db.serve('--no-refresh');
  expect(await opens(db, password)).toBe(false);
  await expectPushed(db, SQL);
});
