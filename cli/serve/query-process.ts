// The process that holds DuckDB and answers the backends. `sift serve` forks it, and replaces it if it dies.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { createLog } from '../../insight/log.js';
import { Guard } from '../../server/crashes/guard.js';
import { RunningShapes } from '../../server/crashes/running.js';
import { type Server, type ServerOptions, startServer } from '../../server/server.js';
import { Credentials } from '../../server/wire/scram.js';
import { Refusal } from '../../sync/refusal.js';
import { adviceFor, codeOf, messageOf } from '../errors.js';
import { adviser } from './adviser.js';
import { startHistory } from './history.js';
import { startInsight } from './insight.js';
import { type FromQueryProcess, type Orders, RUNNING_FILE, type ToQueryProcess } from './messages.js';

/** The supervisor has been killed. An ordinary exit would wait for DuckDB, and keep the port meanwhile. */
function follow(): void {
  process.kill(process.pid, 'SIGKILL');
}

function tell(message: FromQueryProcess): Promise<unknown> {
  return new Promise((sent) => process.send?.(message, sent));
}

async function listen(options: ServerOptions): Promise<Server> {
  try {
    return await startServer(options);
  } catch (error) {
    if (['EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN'].includes(codeOf(error) ?? '')) {
      throw new Refusal(`${options.host} is not an address of this machine`, 'Set SIFT_LISTEN to one that is.');
    }
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    throw new Refusal(
      `port ${options.port} is in use`,
      'If this database has a `sift serve` running, keep that one. Otherwise choose a port: SIFT_PORT=<port> sift init',
    );
  }
}

async function answer(orders: Orders): Promise<void> {
  const { target, listener, limits, minFreeBytes } = orders;
  // Ctrl-C reaches this process too, and then the supervisor's own signal follows. Neither may cut the stop short.
  const stopped = new Promise((stop) => process.on('SIGINT', stop).on('SIGTERM', stop));
  const log = createLog(orders.logLevel);
  // The kernel closes a killed process's sockets only after freeing all its memory. Each of these acts before it returns.
  const makeWay = (): void => {
    void server.close();
    insight.close();
    void tell({ kind: 'ending' });
  };
  const guard = new Guard(new RunningShapes(RUNNING_FILE), orders.holds, makeWay);
  const insight = await startInsight(orders, guard, log);
  const history = await startHistory(target, orders.page, log);
  const server = await listen({
    host: listener.host,
    port: listener.port,
    credentials: new Credentials(listener.password, listener.certificate),
    adviser,
    guard,
    limits,
    minFreeBytes,
    dataDir: target.dataDir,
    page: orders.page.place,
    log,
    reporter: history.recorder,
    observers: [...insight.observers, history.recorder],
  });
  process.on('message', (message: ToQueryProcess, socket) => {
    if (message.kind === 'job') insight.onJobEvent(message.event);
    else if (socket) history.visit(socket as Socket);
  });
  await tell({ kind: 'listening' });

  await stopped;
  await history.stop();
  await Promise.all([server.close(), insight.close()]);
  await history.save();
}

process.on('disconnect', follow);
if (!process.connected) follow();

const [{ orders }] = (await once(process, 'message')) as [Extract<ToQueryProcess, { kind: 'start' }>];
try {
  await answer(orders);
  process.exit(0);
} catch (error) {
  await tell({ kind: 'failed', message: messageOf(error), advice: adviceFor(error) });
  process.exit(1);
}
