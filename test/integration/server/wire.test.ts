import { once } from 'node:events';
import { connect as connectSocket, type Socket } from 'node:net';
import fc from 'fast-check';
import pg from 'pg';
import { beforeAll, expect, test } from 'vitest';
import { readPassword } from '../../../cli/endpoint.js';
import { FORCED } from '../../../equiv/answer.js';
import { VERSION } from '../../../protocol/calls.js';
import * as wire from '../../../server/wire/messages.js';
import { Credentials } from '../../../server/wire/scram.js';
import type { Serving } from '../../../tools/sandbox/command.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';
import { bind, bytes, damaged, frame, int32 } from '../../support/wire.js';

const db = await fileDatabase();
let password: string;
let server: Serving;

beforeAll(async () => {
  await mirrorLarge(db, 't');
  server = await db.serve('--no-refresh');
  password = await readPassword(await db.session());
});

async function connect(secret: string) {
  const client = new pg.Client({ host: '127.0.0.1', port: db.port, user: 'sift', password: secret });
  client.on('error', () => {});
  await client.connect();
  return client;
}

test('a wrong password is refused', async () => {
  await expect(connect(`${password}x`)).rejects.toMatchObject({ code: '28P01' });
});

test('the generated password is hashed only once', () => {
  const first = Buffer.concat([Buffer.from('SCRAM-SHA-256\0'), int32(11), Buffer.from('n,,n=,r=abc')]);
  expect(new Credentials(password).challenge(first).text).toMatch(/,i=1$/);
});

test('64 new sessions at once are all answered by DuckDB', async () => {
  const sessions = await Promise.all(
    Array.from({ length: 64 }, () => db.connect(...FORCED, 'sift.on_decline = error')),
  );
  // The queries differ, so that each is translated while the later sessions are still connecting.
  const answers = await Promise.all(
    sessions.map((session, index) => session.query(`SELECT count(*)::int FROM t WHERE id <= ${index}`)),
  ).finally(() => Promise.all(sessions.map((session) => session.end())));
  expect(answers.map(({ rows }) => rows[0].count)).toEqual([...sessions.keys()]);
});

test('SQL is refused', async () => {
  await expect((await connect(password)).query('SELECT 1')).rejects.toThrow(/plans, never SQL/);
});

test('a call of another version is declined, and the connection lives on', async () => {
  const client = await connect(password);
  for (const version of ['0.0.1', '999.0.0']) {
    const { rows } = await client.query({
      text: 'sift',
      values: [JSON.stringify({ call: 'plan', version })],
      types: { getTypeParser: () => String },
    });
    expect(JSON.parse(rows[0].reply)).toMatchObject({ reply: 'declined', reason: { code: 'version' } });
  }
  await client.end();
});

async function call(client: pg.Client, request: string) {
  const { rows } = await client.query({ text: 'sift', values: [request], types: { getTypeParser: () => String } });
  return JSON.parse(rows[0].reply);
}

test('a request that is nested too deeply or is no JSON is declined, and its text is not logged', async () => {
  const client = await connect(password);
  const deep = `{"call":"plan","version":"${VERSION}","query":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
  expect(await call(client, deep)).toMatchObject({ reason: { code: 'too-complex' } });
  expect(await call(client, 'private')).toMatchObject({ reason: { code: 'internal' } });
  await expect.poll(server.output).toContain('SyntaxError');
  expect(server.output()).not.toContain('private');
  await client.end();
});

test('the server outlives damaged streams, before and after authentication', async () => {
  const finish = async (socket: Socket, stream: Buffer) => {
    const heard: Buffer[] = [];
    socket.removeAllListeners('data').on('data', (chunk) => heard.push(chunk));
    await new Promise((closed) =>
      socket
        .on('error', () => {})
        .on('close', closed)
        .end(stream),
    );
    return Buffer.concat(heard);
  };
  const first = Buffer.concat([Buffer.from('SCRAM-SHA-256\0'), int32(11), Buffer.from('n,,n=,r=abc')]);
  const greeting = bytes.map((proof) =>
    Buffer.concat([frame('', int32(wire.PROTOCOL_3)), frame('p', first), frame('p', proof)]),
  );
  for (const stream of fc.sample(fc.oneof(bytes, damaged(greeting)), { seed: 1, numRuns: 200 })) {
    const socket = connectSocket(db.port, '127.0.0.1');
    await once(socket, 'connect');
    expect((await finish(socket, stream)).includes(wire.WELCOME)).toBe(false);
  }

  const request = fc
    .record({ call: fc.constantFrom('plan', 'run', 'resume'), query: fc.jsonValue(), fragment: fc.json() })
    .map((fields) => Buffer.from(JSON.stringify({ version: VERSION, ...fields })));
  const calls = request.map((text) => Buffer.concat([frame('B', bind([text])), frame('S', Buffer.alloc(0))]));
  for (const stream of fc.sample(damaged(calls), { seed: 1, numRuns: 150 })) {
    await finish((await connect(password)).connection.stream as Socket, stream);
  }
  await expectPushed(db, 'SELECT sum(n) FROM t');
});
