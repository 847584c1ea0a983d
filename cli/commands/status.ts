import { once } from 'node:events';
import { connect } from 'node:net';
import { listMirrors, type MirrorStatus } from '../../sync/status.js';
import { readSetup } from '../connection.js';
import { formatBytes, formatCount, formatTable } from '../format.js';

const PROBE_MS = 2000;

export async function status(): Promise<void> {
  const { target, endpoint } = await readSetup();
  const [listening, mirrors] = await Promise.all([isListening(endpoint.port), listMirrors(target)]);
  const address = `127.0.0.1:${endpoint.port}`;
  console.log(
    listening
      ? `Server: listening on ${address}`
      : `Server: nothing listens on ${address}, so queries use the normal plan. Run \`sift serve\`.`,
  );
  console.log(`Data directory: ${target.dataDir}\n`);
  if (mirrors.length === 0) {
    console.log('No table is mirrored yet. Run `sift add --all`.');
    return;
  }
  console.log(formatTable([['Table', 'Rows', 'Size', 'Log', 'Written', 'State'], ...mirrors.map(rowOf)]));
  if (mirrors.some(({ problem }) => problem !== undefined)) {
    console.log('\nQueries on a mirror that is not ok use the normal plan. `sift refresh` rebuilds what it can.');
  }
}

function rowOf({ name, rows, bytes, logLength, refreshedAt, problem }: MirrorStatus): string[] {
  const written = refreshedAt?.toISOString().replace(/\.\d+/, '') ?? 'never';
  return [name, formatCount(rows), formatBytes(bytes), formatCount(logLength), written, problem ?? 'ok'];
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(PROBE_MS) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
