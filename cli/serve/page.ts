// The web page's port and token. They belong to the supervisor, so the address outlasts any one query process.
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { PageEndpoint } from '../../protocol/calls.js';
import { Refusal } from '../../sync/refusal.js';
import { messageOf } from '../errors.js';

/**
 * The secret in the page's address. The server tells the port and nonce to any role that may ping it, but only a
 * superuser can get the password, and so work out the token.
 */
export function pageToken(password: string, { nonce }: PageEndpoint): string {
  return createHmac('sha256', password).update(`page ${nonce}`).digest('hex').slice(0, 32);
}

/** Port 0 is any free one. Nothing is read from a socket before `onVisit` gets it. */
export async function openPagePort(port: number, onVisit: (socket: Socket) => void): Promise<PageEndpoint> {
  const server = createServer({ pauseOnConnect: true }, (socket) => onVisit(socket.on('error', () => {})));
  try {
    // The listener is unreferenced, so that it never keeps the process from exiting.
    await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  } catch (error) {
    throw new Refusal(`could not serve the page: ${messageOf(error)}`, 'Choose another --page-port.');
  }
  // A later error, such as running out of file descriptors, is temporary and must not end the process.
  server.on('error', () => {});
  return { port: (server.address() as AddressInfo).port, nonce: randomBytes(16).toString('hex') };
}
