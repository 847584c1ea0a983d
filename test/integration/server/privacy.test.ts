import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createSecureContext, TLSSocket, connect as tlsConnect } from 'node:tls';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readPassword } from '../../../cli/endpoint.js';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import * as wire from '../../../server/wire/messages.js';
import { runSift, startServing } from '../../../tools/sandbox/command.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';

/** An address of this machine that sift does not count as loopback. */
const HOST = '127.0.0.2';
const db = await fileDatabase();
await mirrorLarge(db, 't');
const password = await readPassword(await db.session());

function makeCertificate(name: string) {
  const [cert, key] = [join(db.cluster.folder, `${db.name}-${name}.crt`), join(db.dataDir, `${name}.key`)];
  const kind = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -sha384 -nodes -subj /CN=${HOST}`.split(' ');
  execFileSync('openssl', ['req', '-x509', ...kind, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  chmodSync(cert, 0o644);
  return { cert, key };
}

/** Why a new session's query falls back, after some changes that are rolled back. */
async function reason(changes = '') {
  const client = await db.connect(...FORCED);
  await client.query(`BEGIN; ${changes}`);
  const { why } = await explain(client, { sql: 'SELECT sum(n) FROM t' });
  await client.query('ROLLBACK');
  return why;
}

async function listen(host: string, port: number, onSocket: (socket: Socket) => void) {
  const server = createServer((socket) => onSocket(socket.on('error', () => {})));
  await once(server.listen(port, host), 'listening');
  onTestFinished(() => void server.close());
}

describe('another process on the port learns nothing', () => {
  const challenge = (heard: string, iterations: number) =>
    wire.saslChallenge(`r=${/r=(.{24})/.exec(heard)?.[1]}x,s=c2FsdA==,i=${iterations}`);
  const offer = () => wire.saslOffer('SCRAM-SHA-256');
  const askInClear = Buffer.from([82, 0, 0, 0, 8, 0, 0, 0, 3]);

  test.each<[string, ((heard: string) => Buffer)[]]>([
    ['asks for no password', [() => wire.WELCOME]],
    ['asks for it in clear', [() => askInClear]],
    ['offers SCRAM and asks in clear at once', [() => Buffer.concat([offer(), askInClear])]],
    ['skips its proof', [offer, (heard) => challenge(heard, 1), () => wire.WELCOME]],
    ['makes up its proof', [offer, (heard) => challenge(heard, 1), () => wire.saslProof(`v=${'A'.repeat(43)}=`)]],
    ['asks for endless hashing', [offer, (heard) => challenge(heard, 999_999_999)]],
  ])('if it %s', async (_name, steps) => {
    let heard = '';
    await listen('127.0.0.1', db.port, (socket) => {
      let step = 0;
      socket.on('data', (bytes) => {
        heard += bytes.toString('latin1');
        socket.write(steps[step++]?.(heard) ?? wire.WELCOME);
      });
    });
    expect(await reason()).toMatch(/did not prove/);
    expect(heard).toContain(db.name);
    expect(heard).not.toMatch(new RegExp(`${password}|"call"`));
  });
});

test('off loopback there is no server without TLS, and with it only the right one is believed', async () => {
  const [own, other] = [makeCertificate('own'), makeCertificate('other')];
  const remote = { ...db.env, SIFT_HOST: HOST, SIFT_TLS_ROOT_CERT: own.cert };
  const secured = { ...remote, SIFT_TLS_CERT: own.cert, SIFT_TLS_KEY: own.key, SIFT_LOG_LEVEL: 'debug' };
  const refusal = async (env: NodeJS.ProcessEnv) => {
    const { code, stderr } = await runSift(['serve'], env);
    expect(code).toBe(1);
    return stderr;
  };
  expect(await refusal({ ...db.env, SIFT_LISTEN: HOST })).toMatch(/not loopback.*\n.*SIFT_TLS_CERT/);
  expect(await refusal(secured)).toMatch(/without TLS\n.*sift init/);
  expect((await runSift(['init'], remote)).stdout).toContain(`${HOST}:${db.port}, over TLS`);
  expect(await refusal({ ...secured, SIFT_TLS_KEY: other.key })).toMatch(/could not use the certificate/);

  const server = await startServing(['--no-refresh'], secured);
  onTestFinished(() => server.stop('SIGKILL').then(() => {}));
  // Many TLS records, in both directions.
  await db.query("UPDATE t SET label = repeat('x', 500) WHERE id < 200");
  await expectPushed(db, 'SELECT id, label, label || label FROM t');
  expect(await reason(`ALTER SERVER sift OPTIONS (SET sslrootcert '${other.cert}')`)).toMatch(/could not be verified/);
  expect(await reason("ALTER USER MAPPING FOR PUBLIC SERVER sift OPTIONS (SET salt 'x')")).toMatch(/refused the/);
  expect(await reason('ALTER SERVER sift OPTIONS (DROP sslmode)')).toMatch(/without TLS/);
  await expect(new pg.Client({ host: HOST, port: db.port, user: 'sift', password }).connect()).rejects.toThrow(/TLS/);

  // With no root certificate, the binding alone stops a relay that ends TLS with a certificate of its own.
  const rootless = "ALTER SERVER sift OPTIONS (SET sslmode 'require', DROP sslrootcert)";
  expect(await reason(rootless)).toBe('');
  const secureContext = createSecureContext({ cert: readFileSync(other.cert), key: readFileSync(other.key) });
  const relayPort = await freePort();
  await listen(HOST, relayPort, async (near) => {
    const far = connect(db.port, HOST).on('error', () => {});
    far.write((await once(near, 'data'))[0]);
    near.write((await once(far, 'data'))[0]);
    const inner = new TLSSocket(near, { isServer: true, secureContext }).on('error', () => {});
    inner
      .pipe(
        tlsConnect({ socket: far, host: HOST, ca: readFileSync(own.cert), checkServerIdentity: () => undefined }).on(
          'error',
          () => {},
        ),
      )
      .pipe(inner);
  });
  expect(await reason(`${rootless}; ALTER SERVER sift OPTIONS (SET port '${relayPort}')`)).toMatch(/refused the/);

  expect(server.output()).toContain('refused a connection');
  for (const secret of [password, new URL(db.url).password, 'PRIVATE KEY'])
    expect(server.output()).not.toContain(secret);

  await runSift(['init'], { ...db.env, SIFT_HOST: '127.0.0.1' });
  expect(await db.query('SELECT srvoptions FROM pg_foreign_server')).toEqual([
    { srvoptions: ['host=127.0.0.1', `port=${db.port}`] },
  ]);
});
