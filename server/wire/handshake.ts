// The start of a connection: TLS, if the server has a certificate, and then SCRAM.
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import * as wire from './messages.js';
import type { Credentials } from './scram.js';

const LONGEST_GREETING = 10_000;
const GREETING_TIMEOUT_MS = 10_000;
/** libpq may take only this much of a record, and then wait on the socket while OpenSSL holds the rest. */
const TLS_RECORD_BYTES = 8192;

/** A connection whose peer knows the password. */
export interface Link {
  readonly socket: Socket;
  readonly reader: wire.MessageReader;
}

function linkOver(socket: Socket): Link {
  // Every error is followed by `close`.
  socket.on('error', () => {});
  return { socket, reader: new wire.MessageReader(socket[Symbol.asyncIterator]()) };
}

async function authenticate({ socket, reader }: Link, credentials: Credentials): Promise<boolean> {
  const ask = async (question: Buffer): Promise<Buffer | undefined> => {
    socket.write(question);
    const answer = await reader.read(true, LONGEST_GREETING);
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

/** Undefined if the peer left. Whoever is not let in is told why, and the error is thrown. */
export async function greet(socket: Socket, credentials: Credentials): Promise<Link | undefined> {
  const deadline = setTimeout(() => socket.destroy(), GREETING_TIMEOUT_MS).unref();
  let link = linkOver(socket);
  const nextCode = async (): Promise<number | undefined> => {
    const body = (await link.reader.read(false, LONGEST_GREETING))?.body;
    return body && body.length >= 4 ? body.readInt32BE(0) : undefined;
  };
  try {
    let code = await nextCode();
    if (code === wire.TLS_REQUEST) {
      socket.write(credentials.tls ? 'S' : 'N');
      if (credentials.tls) {
        // A new reader, so that nothing which came in clear can pass for encrypted.
        const secure = new TLSSocket(socket, { isServer: true, secureContext: credentials.tls });
        secure.setMaxSendFragment(TLS_RECORD_BYTES);
        link = linkOver(secure);
      }
      code = await nextCode();
    }
    if (code === wire.PROTOCOL_3) {
      if (credentials.tls && link.socket === socket) throw new wire.ProtocolError('this server requires TLS');
      if (await authenticate(link, credentials)) return link;
    }
    link.socket.destroy();
    return undefined;
  } catch (error) {
    wire.hangUp(link.socket, error);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}
