// The connection from one PostgreSQL backend. It turns wire messages into calls, and replies into wire messages.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Decline } from '../../kernels/decline.js';
import type { Reply } from '../../protocol/calls.js';
import type { Limits } from '../limits.js';
import type { MessageSocket } from './handshake.js';
import * as wire from './messages.js';

/** PostgreSQL cannot allocate more than 1 GB at once, so no real call is longer. */
const LONGEST_CALL: number = 2 ** 30;
/**
 * The shim tells a busy server from a hung one by its heartbeats. They must be frequent enough for that to work within
 * a short statement_timeout.
 */
const HEARTBEAT_MS = 100;

export interface IncomingCall {
  readonly request: string;
  readonly attachments: readonly Buffer[];
  /** True if the call exceeded SIFT_MAX_MESSAGE. Its contents were then discarded. */
  readonly dropped: boolean;
}

export type ReplyBody = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export class BackendConnection {
  /** Aborted when the backend hangs up, which is how it cancels. */
  readonly disconnected: AbortSignal;
  /** The reply to the latest call, once all of it is sent. A request for a lookup does not count as one. */
  replied: Reply | undefined;
  /** Whether the backend is on the server's own machine, as far as its address tells. */
  readonly isLocal: boolean;
  private earlierLookupsMs = 0;
  private lookupSince: number | undefined;
  private readonly socket: Socket;
  private readonly reader: wire.MessageReader;
  private heartbeat: NodeJS.Timeout | undefined;
  /** A lookup's answer that timed out and is still to come. The next reply must wait for it, to stay in step. */
  private overdue: Promise<unknown> | undefined;

  constructor(
    { socket, reader }: MessageSocket,
    private readonly limits: Pick<Limits, 'messageBytes' | 'stallMs'>,
  ) {
    const controller = new AbortController();
    this.disconnected = controller.signal;
    this.isLocal = socket.remoteAddress === socket.localAddress;
    this.socket = socket;
    this.reader = reader;
    socket.once('close', () => {
      clearInterval(this.heartbeat);
      controller.abort();
    });
  }

  /** Reads the next call, and sends heartbeats until `reply`. Returns undefined once the backend has left. */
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

  /** Reads the call that answers a lookup. The run keeps its slot meanwhile, so this declines after SIFT_MAX_STALL. */
  async awaitLookupAnswer(): Promise<IncomingCall | undefined> {
    const call = this.nextCall();
    let deadline: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      deadline = setTimeout(() => {
        this.overdue = call;
        reject(new Decline('stalled', 'a lookup took PostgreSQL longer than SIFT_MAX_STALL'));
      }, this.limits.stallMs);
    });
    this.lookupSince = performance.now();
    return Promise.race([call, late]).finally(() => {
      clearTimeout(deadline);
      this.earlierLookupsMs = this.lookupMs;
      this.lookupSince = undefined;
    });
  }

  /** How long the backend has taken to answer lookups since it connected, the present one included. */
  get lookupMs(): number {
    return this.earlierLookupsMs + (this.lookupSince === undefined ? 0 : performance.now() - this.lookupSince);
  }

  /**
   * Sends a reply and streams its body. If the body fails, the backend is left with part of a reply, so this throws a
   * ProtocolError, which ends the connection.
   */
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
