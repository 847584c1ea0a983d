// Checks that the database gets answers from the server. The call is made from the database, since this command may run
// on a machine that sees another network.
import { once } from 'node:events';
import { connect } from 'node:net';
import { describeDataDir, isSameDataDir } from '../../mirror/data-dir-identity.js';
import { ping } from '../../sync/database/ping.js';
import { type SyncSession, UPGRADE } from '../../sync/database/session.js';
import { recordedDataDir } from '../../sync/files/data-dir.js';
import { type Endpoint, readEndpoint } from '../endpoint.js';
import { formatCount } from '../format.js';
import { type Diagnosis, ok, problem, warning } from './diagnosis.js';

const PROBE_MS = 2000;

async function isListening({ host, port }: Endpoint): Promise<boolean> {
  const socket = connect(port, host);
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(PROBE_MS) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

function fixFor(code: string, message: string): string {
  if (code === 'version') return UPGRADE;
  if (message.includes('password')) {
    return "Restart `sift serve`, which reads the password as it starts. If it is another database's, run `SIFT_PORT=<port> sift init` first.";
  }
  if (message.includes('in time')) return 'It is stopped, hung or starved. Read its log, and restart `sift serve`.';
  return "Check that this address leads to `sift serve` from the database's machine, and read the server's log.";
}

function checkQuarantine(shapes: readonly string[]): Diagnosis[] {
  if (shapes.length === 0) return [];
  const message = `after a crash, the normal plan runs ${formatCount(shapes.length, 'shape')}: ${shapes.join(', ')}`;
  return [
    warning('quarantine', message, "The server's log has each statement. Restart `sift serve` to try them again."),
  ];
}

export async function checkServer(session: SyncSession): Promise<Diagnosis[]> {
  const endpoint = await readEndpoint(session.client);
  const address = `${endpoint.host}:${endpoint.port}`;
  const reply = await ping(session.client);
  if (reply.reply === 'declined') {
    const { code, message } = reply.reason;
    return [
      (await isListening(endpoint))
        ? problem('server', `the database gets no answer from ${address}: ${message}`, fixFor(code, message))
        : problem('server', `nothing listens on ${address}, so queries use the normal plan`, 'Run `sift serve`.'),
    ];
  }
  const answering = [
    ok('server', `listening on ${address}, and answering the database`),
    ...checkQuarantine(reply.quarantined),
  ];
  const recorded = await recordedDataDir(session);
  // The jobs and commands write to the recorded directory, so the server must read from it. The same path counts as the
  // same directory, since one that was deleted is made again there with a new mark.
  if (!reply.place || !recorded?.mark || recorded.path === reply.place.path || isSameDataDir(recorded, reply.place))
    return answering;
  const message = `it reads mirrors in ${describeDataDir(reply.place)}, and they are kept in ${describeDataDir(recorded)}`;
  return [
    ...answering,
    problem('server', message, 'Restart `sift serve` with SIFT_DATA_DIR set to that folder, or unset.'),
  ];
}
