// The part of PostgreSQL's wire protocol that libpq needs to make the shim's calls.

export class ProtocolError extends Error {}

export interface Message {
  /** Empty for the messages that come before start-up. */
  readonly type: string;
  readonly body: Buffer;
}

export const PROTOCOL_3: number = 3 << 16;
export const ENCRYPTION_REQUESTS: ReadonlySet<number> = new Set([80877103, 80877104]);

/** Cuts a stream of bytes into messages. */
export class MessageReader {
  private chunks: Buffer[] = [];
  private length = 0;

  constructor(private readonly input: AsyncIterator<Buffer>) {}

  /** Undefined once the peer has closed. */
  async read(typed: boolean, longest: number): Promise<Message | undefined> {
    const header = await this.take(typed ? 5 : 4);
    if (!header) return undefined;
    const length = header.readInt32BE(typed ? 1 : 0) - 4;
    if (length < 0 || length > longest) throw new ProtocolError(`a message of ${length} bytes is not allowed`);
    const body = await this.take(length);
    return body && { type: typed ? header.toString('latin1', 0, 1) : '', body };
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
  // The names of the portal and the statement are both empty.
  if (body.readUInt16BE(0) !== 0) throw new ProtocolError('named statements are not supported');
  let offset = 4 + 2 * body.readUInt16BE(2);
  const count = body.readUInt16BE(offset);
  offset += 2;
  return Array.from({ length: count }, () => {
    const length = body.readInt32BE(offset);
    offset += 4 + length;
    if (length < 0 || offset > body.length) throw new ProtocolError('a parameter is NULL or cut short');
    return body.subarray(offset - length, offset);
  });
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

export const NO_ENCRYPTION: Buffer = Buffer.from('N');
export const PASSWORD_WANTED: Buffer = message('R', int(3, 4));
export const WELCOME: Buffer = Buffer.concat([message('R', int(0, 4)), READY]);
export const HEARTBEAT: Buffer = message('N', 'SNOTICE', 'C00000', 'Mworking', '');

/** Parsed, bound, and rows of one binary column follow. */
export const REPLY_START: Buffer = Buffer.concat([
  message('1'),
  message('2'),
  message('T', int(1, 2), 'reply', int(0, 4), int(0, 2), int(BYTEA, 4), int(-1, 2), int(-1, 4), int(1, 2)),
]);
export const REPLY_END: Buffer = Buffer.concat([message('C', 'SELECT'), READY]);

export function dataRow(value: Uint8Array): Buffer {
  return message('D', int(1, 2), int(value.length, 4), value);
}

export function fatal(code: string, text: string): Buffer {
  return message('E', 'SFATAL', `C${code}`, `M${text}`, '');
}
