// One backend's connection, as calls and replies.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Decline } from '../../kernels/decline.js';
import type { Reply } from '../../protocol/calls.js';
import type { Limits } from '../limits.js';
import type { MessageSocket } from './handshake.js';
import * as wire from './messages.js';

/** PostgreSQL cannot build a longer one. */
const LONGEST_CALL: number = 2 ** 30;
/** The shim tells a hung server from a busy one by these, also within a short statement_timeout. */
const HEARTBEAT_MS = 100;

export interface IncomingCall {
  readonly request: string;
  readonly attachments: readonly Buffer[];
  /** It was too large to be read, and is empty. */
  readonly dropped: boolean;
}

export type ReplyBody = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export class BackendConnection {
  /** Aborted when the backend hangs up, which is how it cancels. */
  readonly disconnected: AbortSignal;
  /** The reply to the latest call, once all of it is sent. A lookup is a question, and does not count. */
  replied: Reply | undefined;
  private readonly socket: Socket;
  private readonly reader: wire.MessageReader;
  private heartbeat: NodeJS.Timeout | undefined;
  /** The answer to a lookup that was given up on. The next reply is to this. */
  private overdue: Promise<unknown> | undefined;

  constructor(
    { socket, reader }: MessageSocket,
    private readonly limits: Pick<Limits, 'messageBytes' | 'stallMs'>,
  ) {
    const controller = new AbortController();
    this.disconnected = controller.signal;
    this.socket = socket;
    this.reader = reader;
    socket.once('close', () => {
      clearInterval(this.heartbeat);
      controller.abort();
    });
  }

  /** Undefined once the peer has left. */
  async nextCall(): Promise<IncomingCall | undefined> {
    let values: readonly Buffer[] = [];
    let dropped = false;
    for (;;) {
      const message = await this.reader.read(true, LONGEST_CALL, this.limits.messageBytes);
      if (!message || message.type === 'X') return undefined;
      if (message.type === 'S') break;
      if (message.dropped) [dropped, values] = [true, [message.body]];
      else if (message.type === 'B') values = wire.boundValues(message.body);
      else if (!'PDE'.includes(message.type)) throw new wire.ProtocolError('this server takes plans, never SQL');
    }
    const [request, ...attachments] = values;
    this.replied = undefined;
    if (!request) throw new wire.ProtocolError('a call has no request');
    if (!this.disconnected.aborted) this.heartbeat = setInterval(() => this.socket.write(wire.HEARTBEAT), HEARTBEAT_MS);
    return { request: request.toString(), attachments, dropped };
  }

  /** The next call, for a run that holds its place meanwhile. */
  async awaitLookupAnswer(): Promise<IncomingCall | undefined> {
    const call = this.nextCall();
    let deadline: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      deadline = setTimeout(() => {
        this.overdue = call;
        reject(new Decline('stalled', 'a lookup took PostgreSQL longer than SIFT_MAX_STALL'));
      }, this.limits.stallMs);
    });
    return Promise.race([call, late]).finally(() => clearTimeout(deadline));
  }

  /** A failure leaves the backend with part of a reply, and so ends the connection. */
  async reply(reply: Reply, body: ReplyBody = []): Promise<void> {
    if (this.overdue) await this.overdue;
    this.overdue = undefined;
    clearInterval(this.heartbeat);
    // One chunk is held back, so that a small reply is one write.
    let held = [wire.REPLY_START, wire.dataRow(Buffer.from(JSON.stringify(reply)))];
    let chunks = 0;
    try {
      for await (const chunk of body) {
        if (chunks++ > 0) {
          if (!this.socket.write(Buffer.concat(held))) await this.drained();
          held = [];
        }
        held.push(wire.dataRow(chunk));
      }
    } catch (cause) {
      throw cause instanceof wire.ProtocolError ? cause : new wire.ProtocolError('a reply was cut short', { cause });
    }
    this.socket.write(Buffer.concat([...held, wire.REPLY_END]));
    if (reply.reply !== 'lookup') this.replied = reply;
  }

  private async drained(): Promise<void> {
    const stalled = (): unknown =>
      this.socket.destroy(new wire.ProtocolError('a backend left its reply unread for longer than SIFT_MAX_STALL'));
    const deadline = setTimeout(stalled, this.limits.stallMs);
    await once(this.socket, 'drain', { signal: this.disconnected }).finally(() => clearTimeout(deadline));
  }
}
