// One backend's connection, as calls and replies.
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Reply } from '../protocol/calls.js';
import * as wire from './wire.js';

const LONGEST_GREETING = 10_000;
/** PostgreSQL cannot build a longer one. */
const LONGEST_CALL: number = 2 ** 30;
const GREETING_TIMEOUT_MS = 10_000;
const HEARTBEAT_MS = 1000;

export interface Call {
  readonly request: string;
  readonly attachments: readonly Buffer[];
}

export type Body = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

function digest(bytes: Uint8Array): Buffer {
  return createHash('sha256').update(bytes).digest();
}

export class Peer {
  /** Aborted when the backend hangs up, which is how it cancels. */
  readonly gone: AbortSignal;
  /** The reply to the latest call, once all of it is sent. A lookup is a question, and does not count. */
  replied: Reply | undefined;
  private readonly reader: wire.MessageReader;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly socket: Socket) {
    const controller = new AbortController();
    this.gone = controller.signal;
    this.reader = new wire.MessageReader(socket[Symbol.asyncIterator]());
    // Every error is followed by `close`.
    socket.on('error', () => {});
    socket.once('close', () => {
      clearInterval(this.heartbeat);
      controller.abort();
    });
  }

  /** Whether the peer knows the password. */
  async greet(password: string): Promise<boolean> {
    const deadline = setTimeout(() => this.socket.destroy(), GREETING_TIMEOUT_MS).unref();
    let code = await this.readGreeting();
    while (code !== undefined && wire.ENCRYPTION_REQUESTS.has(code)) {
      this.socket.write(wire.NO_ENCRYPTION);
      code = await this.readGreeting();
    }
    if (code !== wire.PROTOCOL_3) return false;
    this.socket.write(wire.PASSWORD_WANTED);
    const answer = await this.reader.read(true, LONGEST_GREETING);
    const known = answer?.type === 'p' && timingSafeEqual(digest(answer.body), digest(Buffer.from(`${password}\0`)));
    this.socket.write(known ? wire.WELCOME : wire.fatal('28P01', 'wrong password'));
    clearTimeout(deadline);
    return known;
  }

  /** Undefined once the peer has left. */
  async nextCall(): Promise<Call | undefined> {
    let values: readonly Buffer[] = [];
    for (;;) {
      const message = await this.reader.read(true, LONGEST_CALL);
      if (!message || message.type === 'X') return undefined;
      if (message.type === 'S') break;
      if (message.type === 'B') values = wire.boundValues(message.body);
      else if (!'PDE'.includes(message.type)) throw new wire.ProtocolError('this server takes plans, never SQL');
    }
    const [request, ...attachments] = values;
    this.replied = undefined;
    if (!request) throw new wire.ProtocolError('a call has no request');
    this.heartbeat = setInterval(() => this.socket.write(wire.HEARTBEAT), HEARTBEAT_MS);
    return { request: request.toString(), attachments };
  }

  async reply(reply: Reply, body: Body = []): Promise<void> {
    clearInterval(this.heartbeat);
    // One chunk is held back, so that a small reply is one write.
    let held = [wire.REPLY_START, wire.dataRow(Buffer.from(JSON.stringify(reply)))];
    let chunks = 0;
    for await (const chunk of body) {
      if (chunks++ > 0) {
        if (!this.socket.write(Buffer.concat(held))) await once(this.socket, 'drain', { signal: this.gone });
        held = [];
      }
      held.push(wire.dataRow(chunk));
    }
    this.socket.write(Buffer.concat([...held, wire.REPLY_END]));
    if (reply.reply !== 'lookup') this.replied = reply;
  }

  close(complaint?: string): void {
    if (complaint) this.socket.write(wire.fatal('08P01', complaint));
    this.socket.destroySoon();
  }

  private async readGreeting(): Promise<number | undefined> {
    return (await this.reader.read(false, LONGEST_GREETING))?.body.readInt32BE(0);
  }
}
