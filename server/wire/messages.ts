// The part of PostgreSQL's wire protocol that libpq needs to make the shim's calls.
import type { Socket } from 'node:net';

/** An error that ends the connection. The client is sent its message, under the SQLSTATE `code`. */
export class ProtocolError extends Error {
  readonly code: string;

  constructor(text: string, { code = '08P01', ...options }: ErrorOptions & { readonly code?: string } = {}) {
    super(text, options);
    this.code = code;
  }
}

export interface Message {
  /** Empty for the messages that come before start-up. */
  readonly type: string;
  readonly body: Buffer;
  /** Set if the body was too large to keep. `body` is then empty. */
  readonly dropped?: true;
}

const SKIPPED_BYTES = 65_536;

export const PROTOCOL_3: number = 3 << 16;
export const TLS_REQUEST = 80877103;

/** Cuts a stream of bytes into messages. */
export class MessageReader {
  private chunks: Buffer[] = [];
  private length = 0;

  constructor(private readonly input: AsyncIterator<Buffer>) {}

  /**
   * Reads the next message, or returns undefined once the client has closed. `typed` is false for start-up messages,
   * which have no type byte. A body longer than `kept` is discarded as it arrives, and one longer than `longest`
   * throws.
   */
  async read(typed: boolean, longest: number, kept: number = longest): Promise<Message | undefined> {
    const header = await this.take(typed ? 5 : 4);
    if (!header) return undefined;
    const type = typed ? header.toString('latin1', 0, 1) : '';
    const length = header.readInt32BE(typed ? 1 : 0) - 4;
    if (length < 0 || length > longest) throw new ProtocolError(`a message of ${length} bytes is not allowed`);
    if (length <= kept) {
      const body = await this.take(length);
      return body && { type, body };
    }
    for (let left = length; left > 0; left -= SKIPPED_BYTES) {
      if (!(await this.take(Math.min(left, SKIPPED_BYTES)))) return undefined;
    }
    return { type, body: Buffer.alloc(0), dropped: true };
  }

  private async take(count: number): Promise<Buffer | undefined> {
    while (this.length < count) {
      const next = await this.input.next();
      if (next.done) return undefined;
      this.chunks.push(next.value);
      this.length += next.value.length;
    }
    const all = (this.chunks.length === 1 && this.chunks[0]) || Buffer.concat(this.chunks);
    this.length -= count;
    this.chunks = this.length > 0 ? [all.subarray(count)] : [];
    return all.subarray(0, count);
  }
}

/** The parameter values of a Bind message. */
export function boundValues(body: Buffer): readonly Buffer[] {
  let offset = 0;
  const take = (length: number): Buffer => {
    offset += length;
    if (length < 0 || offset > body.length) throw new ProtocolError('a parameter is NULL or cut short');
    return body.subarray(offset - length, offset);
  };
  // The names of the portal and the statement are both empty. The parameters' formats follow.
  if (take(2).readUInt16BE() !== 0) throw new ProtocolError('named statements are not supported');
  take(2 * take(2).readUInt16BE());
  return Array.from({ length: take(2).readUInt16BE() }, () => take(take(4).readInt32BE()));
}

function int(value: number, bytes: 2 | 4): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntBE(value, 0, bytes);
  return buffer;
}

function message(type: string, ...fields: readonly (Uint8Array | string)[]): Buffer {
  const parts = fields.map((field) => (typeof field === 'string' ? Buffer.from(`${field}\0`) : field));
  const length = parts.reduce((sum, part) => sum + part.length, 4);
  return Buffer.concat([Buffer.from(type), int(length, 4), ...parts]);
}

const BYTEA = 17;
const READY = message('Z', Buffer.from('I'));

/** AuthenticationOk and ReadyForQuery, which end the handshake. */
export const WELCOME: Buffer = Buffer.concat([message('R', int(0, 4)), READY]);
export const HEARTBEAT: Buffer = message('N', 'SNOTICE', 'C00000', 'Mworking', '');

/** ParseComplete, BindComplete, and a RowDescription of one binary column, which start every reply. */
export const REPLY_START: Buffer = Buffer.concat([
  message('1'),
  message('2'),
  message('T', int(1, 2), 'reply', int(0, 4), int(0, 2), int(BYTEA, 4), int(-1, 2), int(-1, 4), int(1, 2)),
]);
export const REPLY_END: Buffer = Buffer.concat([message('C', 'SELECT'), READY]);

export function saslOffer(mechanism: string): Buffer {
  return message('R', int(10, 4), mechanism, '');
}

export function saslChallenge(text: string): Buffer {
  return message('R', int(11, 4), Buffer.from(text));
}

export function saslProof(text: string): Buffer {
  return message('R', int(12, 4), Buffer.from(text));
}

export function dataRow(value: Uint8Array): Buffer {
  return message('D', int(1, 2), int(value.length, 4), value);
}

export function fatal(code: string, text: string): Buffer {
  return message('E', 'SFATAL', `C${code}`, `M${text}`, '');
}

/** Sends the error and closes the socket. If the client has stopped reading, it closes at once without sending. */
export function hangUp(socket: Socket, error: unknown): void {
  const { code, message: text } = error instanceof ProtocolError ? error : new ProtocolError('malformed message');
  if (socket.writableNeedDrain) socket.destroy();
  else socket.end(fatal(code, text), () => socket.destroy());
}
