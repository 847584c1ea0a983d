// The start of a connection: TLS, if the server has a certificate, and then SCRAM.
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import * as wire from './messages.js';
import type { Credentials } from './scram.js';

const MAX_HANDSHAKE_BYTES = 10_000;
const HANDSHAKE_TIMEOUT_MS = 10_000;
/**
 * TLS records are kept to this size. libpq may read only this much of a larger one, and then wait on the socket while
 * OpenSSL holds the rest.
 */
const TLS_RECORD_BYTES = 8192;

/** A socket, and the reader that splits its input into messages. */
export interface MessageSocket {
  readonly socket: Socket;
  readonly reader: wire.MessageReader;
}

function messageSocket(socket: Socket): MessageSocket {
  // Node emits `close` after every error, and that is handled. This listener only keeps the error from being thrown.
  socket.on('error', () => {});
  return { socket, reader: new wire.MessageReader(socket[Symbol.asyncIterator]()) };
}

async function authenticate({ socket, reader }: MessageSocket, credentials: Credentials): Promise<boolean> {
  const ask = async (question: Buffer): Promise<Buffer | undefined> => {
    socket.write(question);
    const answer = await reader.read(true, MAX_HANDSHAKE_BYTES);
    return answer?.type === 'p' ? answer.body : undefined;
  };
  const first = await ask(wire.saslOffer(credentials.mechanism));
  const challenge = first && credentials.challenge(first);
  const response = challenge && (await ask(wire.saslChallenge(challenge.text)));
  if (!challenge || !response) return false;
  const proof = challenge.verify(response.toString('latin1'));
  if (proof === undefined) throw new wire.ProtocolError('wrong password', { code: '28P01' });
  socket.write(Buffer.concat([wire.saslProof(proof), wire.WELCOME]));
  return true;
}

/**
 * Negotiates TLS and authenticates the client. Returns the connection, or undefined if the client left or is not
 * speaking this protocol. A client that is refused is sent the reason, and the error is thrown.
 */
export async function handshake(socket: Socket, credentials: Credentials): Promise<MessageSocket | undefined> {
  const deadline = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS).unref();
  let connection = messageSocket(socket);
  const nextCode = async (): Promise<number | undefined> => {
    const body = (await connection.reader.read(false, MAX_HANDSHAKE_BYTES))?.body;
    return body && body.length >= 4 ? body.readInt32BE(0) : undefined;
  };
  try {
    let code = await nextCode();
    if (code === wire.TLS_REQUEST) {
      socket.write(credentials.tls ? 'S' : 'N');
      if (credentials.tls) {
        // The old reader is discarded with its buffer, so that bytes sent in clear cannot pass for encrypted ones.
        const secure = new TLSSocket(socket, { isServer: true, secureContext: credentials.tls });
        secure.setMaxSendFragment(TLS_RECORD_BYTES);
        connection = messageSocket(secure);
      }
      code = await nextCode();
    }
    if (code === wire.PROTOCOL_3) {
      if (credentials.tls && connection.socket === socket) throw new wire.ProtocolError('this server requires TLS');
      if (await authenticate(connection, credentials)) return connection;
    }
    connection.socket.destroy();
    return undefined;
  } catch (error) {
    wire.hangUp(connection.socket, error);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}
