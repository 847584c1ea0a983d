// psql is the oracle: with the same string, variables and files, sift reaches the same session, or none.
import { execFile, execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, chownSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { connectAsPsql } from '../../../connect/connect.js';
import { clusterOwner, startCluster } from '../../../tools/sandbox/cluster.js';
import { runSift, startServing } from '../../../tools/sandbox/command.js';
import { Database } from '../../../tools/sandbox/database.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { expectPushed } from '../../support/compare.js';
import { testDatabase } from '../../support/database.js';
import { createLarge } from '../../support/mirrors.js';

// A relative folder for the socket is inside the cluster's own.
const cluster = await startCluster({ settings: { unix_socket_directories: '.' } });
const db = await Database.create(cluster.address, { init: false });
afterAll(() => db.close().finally(cluster.stop));
afterEach(() => vi.unstubAllEnvs());
const { folder, bin } = cluster.address;
const { port, password } = new URL(db.url);
const [data, home, closed] = [join(folder, 'data'), join(folder, 'home'), await freePort()];
mkdirSync(home);

function file(name: string, text: string, mode = 0o600) {
  writeFileSync(join(home, name), text, { mode });
  return join(home, name);
}

function certificate(path: string, name: string) {
  const kind = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`.split(' ');
  execFileSync('openssl', ['req', '-x509', ...kind, '-keyout', `${path}.key`, '-out', `${path}.crt`], {
    stdio: 'pipe',
  });
  chmodSync(`${path}.crt`, 0o644);
  return `${path}.crt`;
}

const root = certificate(join(data, 'server'), '127.0.0.1');
chownSync(join(data, 'server.key'), clusterOwner().uid ?? -1, clusterOwner().gid ?? -1);
const stranger = certificate(join(home, 'stranger'), '127.0.0.1');
const holder = certificate(join(data, 'holder'), 'holder');
appendFileSync(join(data, 'postgresql.conf'), `ssl = on\nssl_ca_file = '${holder}'\n`);
writeFileSync(
  join(data, 'pg_hba.conf'),
  `hostssl all holder all cert\nhostssl all clear all reject\nhostnossl all secure all reject
   host all all all scram-sha-256\nlocal all all scram-sha-256\n`,
);
await db.query('CREATE DATABASE "a+b #/é"');
await db.query(`SET password_encryption = 'scram-sha-256'; ALTER ROLE postgres PASSWORD '${password}';
  CREATE ROLE holder LOGIN; CREATE ROLE clear LOGIN PASSWORD 'p'; CREATE ROLE secure LOGIN PASSWORD 'p';
  CREATE ROLE odd LOGIN PASSWORD 'it''s:a #?\\'; SELECT pg_reload_conf()`);
await vi.waitFor(async () => expect(await db.query('SHOW ssl')).toEqual([{ ssl: 'on' }]));

file(
  '.pg_service.conf',
  `# two services\r\n[other]\r\ndbname=template1\r\n\r\n [shop]\r\nhost=127.0.0.1\r\nport=${port}\r\nuser=postgres\r
   dbname=${db.name}\r\ndbname=template1\r\n[spaced]\nhost=127.0.0.1\nport=${port}\ndbname = postgres\n`,
);
file('pg_service.conf', `[system]\nhost=127.0.0.1\nport=${port}\nuser=odd\npassword=it's:a #?\\\ndbname=postgres\n`);
file('.pgpass', `*:*:template0:postgres:wrong\n*:${port}:*:postgres:${password}\n`);
const passfile = file('passwords', `127.0.0.1:*:*:odd:it's\\:a #?\\\\\r\n`);

const WHO = `SELECT concat_ws(' ', current_user, current_database(),
  CASE WHEN inet_client_addr() IS NULL THEN 'socket' WHEN ssl THEN 'tls' ELSE 'clear' END,
  nullif(current_setting('TimeZone'), 'UTC')) AS who FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
const BASE = { HOME: home, PGSYSCONFDIR: home };
const at = `127.0.0.1:${port}`;
const pairs = `host=127.0.0.1 port=${port} dbname=postgres`;
const url = `postgres://postgres@${at}/postgres`;
const REFUSED = 'refused';

async function viaSift(connectionString: string, env: Record<string, string>) {
  for (const name of Object.keys(process.env)) if (/^PG[A-Z]/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({ ...BASE, ...env })) vi.stubEnv(name, value);
  const client = await connectAsPsql({ connectionString });
  return (await client.query(WHO).finally(() => client.end())).rows[0].who;
}

test.each<[string, string, Record<string, string>, string]>([
  ['a service', '', { PGSERVICE: 'shop' }, `postgres ${db.name} tls`],
  ['a service before variables', '', { PGSERVICE: 'shop', PGDATABASE: 'postgres' }, `postgres ${db.name} tls`],
  ['a string before a service', 'postgres:///postgres?service=shop', { PGSERVICE: 'other' }, 'postgres postgres tls'],
  ['an empty value before a service', "service=shop dbname=''", {}, 'postgres postgres tls'],
  ["the system's service file", 'service=system', {}, 'odd postgres tls'],
  ['a service that is missing', url, { PGSERVICE: 'shpo' }, REFUSED],
  ['a service file that is missing', 'service=system', { PGSERVICEFILE: join(home, 'none') }, REFUSED],
  ['a service with spaces around =', 'service=spaced user=postgres', {}, REFUSED],
  [
    'variables that fill in a URL',
    'postgres://127.0.0.1',
    { PGPORT: port, PGUSER: 'postgres' },
    'postgres postgres tls',
  ],
  ['quoted pairs', `${pairs}\tuser = odd password='it\\'s:a #?\\\\'`, {}, 'odd postgres tls'],
  ['an unclosed quote', `${pairs} user='postgres`, {}, REFUSED],
  ['odd characters in a URL', `postgresql://odd:it's:a%20#?%5C@${at}/a+b%20#%2F%C3%A9`, {}, 'odd a+b #/é tls'],
  ['parameters before the path', `${url}?dbname=a+b%20%23/é`, {}, 'postgres a+b #/é tls'],
  ['a mistyped parameter', `${url}?dbnmae=template1`, {}, REFUSED],
  ['a socket as a parameter', `postgres:///?host=${data}&port=${port}&user=postgres`, {}, 'postgres postgres socket'],
  [
    'a socket as the host, where sslmode does not count',
    `postgres://postgres@${encodeURIComponent(data)}:${port}?sslmode=require`,
    {},
    'postgres postgres socket',
  ],
  ['hostaddr', `host=${data} user=postgres port=${port}`, { PGHOSTADDR: '127.0.0.1' }, 'postgres postgres tls'],
  ['a list of hosts', `postgres://postgres@127.0.0.1:${closed},${at}`, {}, 'postgres postgres tls'],
  [
    'no next host after a refused login',
    `host=127.0.0.1,${data} port=${port} user=secure password=p dbname=postgres sslmode=disable`,
    {},
    REFUSED,
  ],
  ['a primary', `${url}?target_session_attrs=read-write`, {}, 'postgres postgres tls'],
  ['a standby, where there is none', url, { PGTARGETSESSIONATTRS: 'standby' }, REFUSED],
  ['a standby if there is one', `${url}?target_session_attrs=prefer-standby`, {}, 'postgres postgres tls'],
  ['options', `${url}?options=-c%20TimeZone%3DAsia/Tokyo`, {}, 'postgres postgres tls Asia/Tokyo'],
  ['PGTZ', url, { PGTZ: 'Asia/Tokyo' }, 'postgres postgres tls Asia/Tokyo'],
  ['passfile', `${pairs} user=odd passfile=${passfile}`, {}, 'odd postgres tls'],
  ['a password file that others can read', url, { PGPASSFILE: file('open', `*:*:*:*:${password}\n`, 0o644) }, REFUSED],
  ['disable', `${url}?sslmode=disable`, {}, 'postgres postgres clear'],
  ['allow', url, { PGSSLMODE: 'allow' }, 'postgres postgres clear'],
  ['allow, where TLS is needed', `${pairs} user=secure password=p sslmode=allow`, {}, 'secure postgres tls'],
  ['prefer, where TLS is refused', `${pairs} user=clear password=p`, {}, 'clear postgres clear'],
  ['require, with a self-signed certificate', `${url}?sslmode=require`, {}, 'postgres postgres tls'],
  ['require, where TLS is refused', `${pairs} user=clear password=p`, { PGREQUIRESSL: '1' }, REFUSED],
  ['require, with another root', `${url}?ssl=true`, { PGSSLROOTCERT: stranger }, REFUSED],
  ['verify-ca without a root', `${url}?sslmode=verify-ca`, {}, REFUSED],
  ['verify-ca', `${url}?host=db&hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=${root}`, {}, 'postgres postgres tls'],
  ['verify-full', `${url}?sslmode=verify-full&sslrootcert=${root}`, {}, 'postgres postgres tls'],
  [
    'verify-full of another name',
    `${url}?host=db&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=${root}`,
    {},
    REFUSED,
  ],
  [
    'a client certificate',
    `${pairs} user=holder sslcert=${holder} sslkey=${data}/holder.key`,
    {},
    'holder postgres tls',
  ],
  ['channel binding', `${url}?channel_binding=require`, {}, 'postgres postgres tls'],
  ['channel binding without TLS', `${url}?channel_binding=require&sslmode=disable`, {}, REFUSED],
  [
    'channel binding without a password',
    `${pairs} user=holder sslcert=${holder} sslkey=${data}/holder.key sslmode=require channel_binding=require`,
    {},
    REFUSED,
  ],
])('%s', async (_name, string, env, expected) => {
  const args = ['--no-psqlrc', '--no-password', '-At', '-c', WHO, ...(string ? [string] : [])];
  const psql = await promisify(execFile)(join(bin, 'psql'), args, { env: { ...BASE, ...env } }).then(
    ({ stdout }) => stdout.trim(),
    () => REFUSED,
  );
  const sift = await viaSift(string, env).catch(() => REFUSED);
  expect({ psql, sift }).toEqual({ psql: expected, sift: expected });
});

test.each<[string, Record<string, string>, RegExp]>([
  [url, { PGREQUIREPEER: 'postgres' }, /requirepeer asks for something that sift cannot do/],
  [`${url}?gssencmode=require`, {}, /gssencmode asks for/],
  [`postgres://postgres@${at}`, { PGCLUSTER: '15/main' }, /does not read PGCLUSTER/],
  [
    `postgres://postgres:se@cret@${at}`,
    {},
    /^the URL's host or port is malformed; in a user name or a password, write/,
  ],
  [`${pairs} user=odd`, {}, /asks for a password, and none is given or found in .*\.pgpass/],
  [`${pairs} user=secure password=wrong`, {}, /password authentication failed/],
])('says why it refuses, case %#', async (string, env, message) => {
  await expect(viaSift(string, env)).rejects.toThrow(message);
});

test('the commands, the jobs and equiv all follow the service', async () => {
  const variables = { DATABASE_URL: '', PGSERVICE: 'shop', PGDATABASE: 'postgres' };
  const env = { ...db.env, ...BASE, ...variables, PGSSLMODE: 'verify-ca', PGSSLROOTCERT: root };
  expect((await runSift(['init'], env)).stdout).toContain(`set up in database "${db.name}"`);
  await createLarge(db, 't');
  await db.query("SELECT sift.add('t')");
  const server = await startServing([], env);
  onTestFinished(async () => void (await server.stop()));
  await expect.poll(server.output, { timeout: 30_000 }).toContain('refreshed');
  expect(await runSift(['equiv', '--require-push', file('q.sql', 'SELECT sum(n) FROM t')], env)).toMatchObject({
    code: 0,
  });
});

test("the commands work whatever the database's settings for strings and errors are", async () => {
  const odd = await testDatabase({ init: false });
  await createLarge(odd, 't');
  await odd.query(`ALTER DATABASE ${odd.name} SET standard_conforming_strings = off;
    ALTER DATABASE ${odd.name} SET exit_on_error = on`);
  await odd.sift('init');
  expect((await odd.trySift('add', 't', '--where', 'no such')).stderr).toContain('--where');
  await odd.sift('add', 't');
  await odd.serve('--no-refresh');
  await expectPushed(odd, 'SELECT sum(n) FROM t');
  const queries = file('failing.sql', 'SELECT 1 / 0; SELECT sum(n) FROM t');
  expect((await odd.trySift('equiv', queries)).stdout).toMatch(/division by zero[\s\S]*failing.sql:1/);
  await odd.query(`ALTER DATABASE ${odd.name} SET sift.enabled = off`);
  expect(await odd.sift('doctor')).toContain('sift.enabled is off');
  expect(await odd.sift('uninstall')).toContain('sift is gone');
});
