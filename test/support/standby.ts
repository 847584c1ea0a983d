import { execFileSync } from 'node:child_process';
import { chownSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { type ClusterAddress, clusterOwner, serverEnvironment } from '../../tools/sandbox/cluster.js';
import type { Database } from '../../tools/sandbox/database.js';
import { freePort } from '../../tools/sandbox/port.js';

/** Makes a folder that belongs to the cluster's owner. Returns it, and a way to run PostgreSQL's programs as that user. */
export function ownersFolder({ bin, folder }: ClusterAddress, name: string) {
  const [path, owner] = [join(folder, name), clusterOwner()];
  mkdirSync(path, { mode: 0o700 });
  chownSync(path, owner.uid ?? -1, owner.gid ?? -1);
  const run = (program: string, args: string[], env: NodeJS.ProcessEnv = {}) =>
    execFileSync(join(bin, program), args, {
      ...owner,
      env: { ...serverEnvironment(), ...env },
      cwd: path,
      stdio: 'pipe',
    });
  return { path, run };
}

/** A streaming standby of the database's cluster, for the running test alone. */
export async function startStandby(db: Database, options = '') {
  const [{ path, run: runIn }, port] = [ownersFolder(db.cluster, 'standby'), await freePort()];
  const run = (program: string, ...args: string[]) => runIn(program, ['-D', path, ...args]);
  run('pg_basebackup', '--dbname', db.cluster.url, '--write-recovery-conf', '--checkpoint=fast', '--no-sync');
  run('pg_ctl', '--options', `-p ${port} ${options}`, '--log', join(path, 'standby.log'), '--wait', 'start');
  onTestFinished(() => void run('pg_ctl', '--mode=immediate', 'stop'));

  const url = Object.assign(new URL(db.url), { port }).href;
  const connect = async (...settings: string[]) => {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    onTestFinished(() => client.end());
    for (const setting of settings) await client.query(`SET ${setting}`);
    return client;
  };
  return { url, dataDir: db.dataDir, run, connect };
}
