// The web page's port and token. They belong to the supervisor, so the address outlasts any one query process.
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { PagePlace } from '../../protocol/calls.js';
import { Refusal } from '../../sync/refusal.js';
import { messageOf } from '../errors.js';

/** The server tells the place to whoever may ping it. Only a superuser can get the password, and so the token. */
export function pageToken(password: string, { nonce }: PagePlace): string {
  return createHmac('sha256', password).update(`page ${nonce}`).digest('hex').slice(0, 32);
}

/** Port 0 is any free one. Nothing is read from a socket before `onVisit` gets it. */
export async function openPagePort(port: number, onVisit: (socket: Socket) => void): Promise<PagePlace> {
  const server = createServer({ pauseOnConnect: true }, (socket) => onVisit(socket.on('error', () => {})));
  try {
    // It is never what keeps the process alive.
    await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  } catch (error) {
    throw new Refusal(`could not serve the page: ${messageOf(error)}`, 'Choose another --page-port.');
  }
  // Such as running out of descriptors, which passes.
  server.on('error', () => {});
  return { port: (server.address() as AddressInfo).port, nonce: randomBytes(16).toString('hex') };
}
