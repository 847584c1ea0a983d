import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { openEngine } from '../mirror/engine.js';
import type { Observer } from '../protocol/observer.js';
import { Workload } from '../sidecars/workload.js';
import { Peer } from './peer.js';
import type { Reporter } from './report.js';
import { Service } from './service.js';
import { ProtocolError } from './wire.js';
import { Workspaces } from './workspaces.js';

export interface ServerOptions {
  readonly dataDir: string;
  readonly port: number;
  readonly password: string;
  readonly log: Logger;
  readonly observers?: readonly Observer[];
  readonly reporter?: Reporter;
}

export interface Server {
  /** Queries under way fall back to their normal plans. */
  close(): Promise<void>;
}

/** Listens on loopback. Rejects with the error of `listen` if it cannot. */
export async function startServer({
  dataDir,
  port,
  password,
  log,
  reporter,
  observers,
}: ServerOptions): Promise<Server> {
  const engine = await openEngine(dataDir);
  const workspaces = new Workspaces(engine);
  const service = new Service(workspaces, new Workload(engine.dataDir), log, reporter, observers);
  const connections = new Map<Socket, Promise<void>>();

  const converse = async (peer: Peer): Promise<void> => {
    try {
      if (await peer.greet(password)) await service.serve(peer);
      peer.close();
    } catch (error) {
      if (!peer.gone.aborted) log.warn(error, 'closed a connection');
      peer.close(error instanceof ProtocolError ? error.message : 'malformed message');
    }
  };
  const listener = createServer({ noDelay: true }, (socket) => {
    const done = converse(new Peer(socket)).finally(() => connections.delete(socket));
    connections.set(socket, done);
  });

  const close = async (): Promise<void> => {
    listener.close();
    for (const socket of connections.keys()) socket.destroy();
    await Promise.all(connections.values());
    await workspaces.close();
    await engine.close();
  };
  try {
    await once(listener.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    await close();
    throw error;
  }
  return { close };
}
