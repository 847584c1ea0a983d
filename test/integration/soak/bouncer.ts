// PgBouncer in transaction mode, on loopback, in front of one database.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, writeFileSync } from 'node:fs';
import { clusterOwner } from '../../../tools/sandbox/cluster.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { freePort } from '../../../tools/sandbox/port.js';

/** It ends when its input closes, which happens however this process ends. */
const SUPERVISOR = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec pgbouncer "$1"';

export async function startBouncer(db: Database, poolSize: number) {
  const url = new URL(db.url);
  const port = await freePort();
  const owner = clusterOwner();
  const write = (extension: string, text: string) => {
    const path = `${db.dataDir}.${extension}`;
    writeFileSync(path, text, { mode: 0o600 });
    chownSync(path, owner.uid ?? -1, owner.gid ?? -1);
    return path;
  };
  const settings = [
    '[databases]',
    `${db.name} = host=${url.hostname} port=${url.port}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = md5',
    `auth_file = ${write('users', `"${url.username}" "${url.password}"\n`)}`,
    'pool_mode = transaction',
    `default_pool_size = ${poolSize}`,
  ];
  const child = spawn('sh', ['-c', SUPERVISOR, 'sh', write('ini', settings.join('\n'))], {
    ...owner,
    cwd: '/',
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  const ended = once(child, 'exit');
  let log = '';
  await new Promise<void>((resolve, reject) => {
    child.stderr.on('data', (text) => {
      log = `${log}${text}`.slice(-2000);
      if (log.includes('process up')) resolve();
    });
    ended.then(() => reject(new Error(`pgbouncer did not start; \`npm run setup\` installs it:\n${log}`)), reject);
  });
  url.port = String(port);
  const stop = async () => {
    child.stdin.end();
    await ended;
  };
  return { url: url.href, stop };
}
