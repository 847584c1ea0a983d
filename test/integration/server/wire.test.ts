import { once } from 'node:events';
import { connect as connectSocket, type Socket } from 'node:net';
import fc from 'fast-check';
import pg from 'pg';
import { beforeAll, expect, test } from 'vitest';
import { readPassword } from '../../../cli/endpoint.js';
import { VERSION } from '../../../protocol/calls.js';
import * as wire from '../../../server/wire/messages.js';
import type { Serving } from '../../../tools/sandbox/command.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';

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

const int32 = (value: number) => Buffer.from(new Int32Array([value]).buffer).reverse();
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));
const frame = (type: string, body: Buffer) => Buffer.concat([Buffer.from(type), int32(body.length + 4), body]);
const bind = (values: readonly Buffer[]) =>
  Buffer.concat([
    Buffer.from([0, 0, 0, 0, 0, values.length]),
    ...values.flatMap((value) => [int32(value.length), value]),
  ]);
const damaged = (sound: fc.Arbitrary<Buffer>) =>
  fc
    .tuple(sound, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 }), fc.option(fc.nat(60), { freq: 2 }))
    .map(([original, changes, length]) => {
      const copy = Buffer.from(original);
      for (const [position, byte] of changes) copy[position % copy.length] = byte;
      return copy.subarray(0, length ?? undefined);
    });

test('messages are read alike wherever the stream is cut, and a bad Bind is a protocol error', async () => {
  const values = fc.array(bytes, { maxLength: 4 });
  const roundTrip = fc.asyncProperty(fc.array(values), fc.integer({ min: 1, max: 50 }), async (calls, step) => {
    const stream = Buffer.concat(calls.map((each) => frame('B', bind(each))));
    async function* chunks() {
      for (let start = 0; start < stream.length; start += step) yield stream.subarray(start, start + step);
    }
    const reader = new wire.MessageReader(chunks());
    for (const each of calls) {
      const message = await reader.read(true, 1000, 60);
      if (bind(each).length > 60) expect(message?.dropped).toBe(true);
      else expect(message && wire.boundValues(message.body)).toEqual(each);
    }
    expect(await reader.read(true, 1000)).toBeUndefined();
  });
  await fc.assert(roundTrip, { seed: 1, numRuns: 200 });

  for (const body of fc.sample(damaged(values.map(bind)), { seed: 1, numRuns: 2000 })) {
    const parse = async () => Buffer.concat(wire.boundValues(body)).length;
    await parse().then(
      (length) => expect(length).toBeLessThan(body.length),
      (error) => expect(error).toBeInstanceOf(wire.ProtocolError),
    );
  }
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
