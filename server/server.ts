// The query server's entry point. It opens DuckDB, listens for PostgreSQL's backends, authenticates each, and hands its
// connection to the Service (service.ts), which answers the calls.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { CacheFigures } from '../mirror/caches.js';
import { type Engine, openEngine } from '../mirror/engine.js';
import { Workload } from '../sidecars/workload.js';
import { Workspaces } from './run/workspaces.js';
import { Service, type ServiceOptions } from './service.js';
import { Turns } from './turns.js';
import { BackendConnection } from './wire/backend-connection.js';
import { handshake, type MessageSocket } from './wire/handshake.js';
import { hangUp, ProtocolError } from './wire/messages.js';
import type { Credentials } from './wire/scram.js';

export interface ServerOptions extends ServiceOptions {
  readonly host: string;
  readonly port: number;
  readonly credentials: Credentials;
  readonly minFreeBytes: number;
}

export interface Server {
  cacheFigures(): readonly CacheFigures[];
  /** Drops every connection and closes DuckDB. Queries that are under way fall back to their normal plans. */
  close(): Promise<void>;
}

/** Resolves once the server is listening. If it cannot listen, as on a port in use, it rejects with Node's error. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { dataDir, host, port, credentials, limits, minFreeBytes, log } = options;
  const open = (): Promise<Engine> =>
    openEngine(dataDir, {
      memoryLimit: `${limits.memoryBytes}B`,
      threads: limits.threads,
      spillBytes: limits.spillBytes,
      minFreeBytes,
      onDamage: (file) => log.error({ file }, 'deleted a corrupt file, which the next refresh rebuilds'),
    });
  const workspaces = new Workspaces(await open(), open, log);
  const turns = new Turns();
  const service = new Service(workspaces, new Workload(workspaces.engine.dataDir), turns, options);
  const connections = new Map<Socket, Promise<void>>();

  const serveBackend = async (authenticated: MessageSocket): Promise<void> => {
    const backend = new BackendConnection(authenticated, limits);
    try {
      await service.serve(backend);
      authenticated.socket.destroy();
    } catch (error) {
      const backendLeft = authenticated.socket.destroyed && !(authenticated.socket.errored instanceof ProtocolError);
      if (!backendLeft) log.warn(error, 'closed a connection');
      hangUp(authenticated.socket, error);
    }
  };
  const accept = async (socket: Socket): Promise<void> => {
    const from = socket.remoteAddress;
    const authenticated = await handshake(socket, credentials).catch((error: unknown) => {
      const why = error instanceof ProtocolError ? error.message : (error as NodeJS.ErrnoException).code;
      log.warn({ from, why }, 'refused a connection');
    });
    if (authenticated) await serveBackend(authenticated);
  };
  const listener = createServer({ noDelay: true }, (socket) => {
    turns.noteConnection();
    const done = accept(socket).finally(() => connections.delete(socket));
    connections.set(socket, done);
  });

  const close = async (): Promise<void> => {
    listener.close();
    for (const socket of connections.keys()) socket.destroy();
    await Promise.all(connections.values());
    await workspaces.close();
  };
  try {
    await once(listener.listen(port, host), 'listening');
  } catch (error) {
    await close();
    throw error;
  }
  // An error from here on, such as running out of file descriptors, is temporary, so the server keeps listening.
  listener.on('error', (error) => log.warn(error, 'could not accept a connection'));
  return { close, cacheFigures: () => workspaces.engine.caches.figures() };
}
