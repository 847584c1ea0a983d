// A cluster of its own, since a standby changes what `sift init` and garbage collection do in every database.
import { execFileSync } from 'node:child_process';
import { chownSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { FORCED } from '../../equiv/answer.js';
import { explain } from '../../equiv/execution.js';
import { clusterOwner, startCluster } from '../../sandbox/cluster.js';
import { Database } from '../../sandbox/database.js';
import { freePort } from '../../sandbox/port.js';
import { filesOf, mirrorLarge, refresh, statusOf } from '../support/mirrors.js';

test('a standby reads manifests and logs, and old files are kept for it', async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  const db = await Database.create(cluster.address);
  onTestFinished(() => db.close());
  await db.serve('--no-refresh');
  await mirrorLarge(db, 't');

  const [data, owner, port] = [join(cluster.address.folder, 'standby'), clusterOwner(), await freePort()];
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(cluster.address.bin, program), ['-D', data, ...args], { ...owner, cwd: '/', stdio: 'pipe' });
  mkdirSync(data, { mode: 0o700 });
  chownSync(data, owner.uid ?? -1, owner.gid ?? -1);
  run('pg_basebackup', '--dbname', cluster.address.url, '--write-recovery-conf', '--checkpoint=fast', '--no-sync');
  run('pg_ctl', '--options', `-p ${port}`, '--log', join(data, 'standby.log'), '--wait', 'start');
  onTestFinished(() => void run('pg_ctl', '--mode=immediate', 'stop'));

  const standby = { url: Object.assign(new URL(db.url), { port }).href, dataDir: db.dataDir };
  const reader = new pg.Client(standby.url).on('error', () => {});
  await reader.connect();
  for (const setting of FORCED) await reader.query(`SET ${setting}`);
  const sql = 'SELECT count(*) FROM t';
  const expectCount = async (count: string) => {
    await expect.poll(async () => (await reader.query(sql)).rows, { timeout: 20_000 }).toEqual([{ count }]);
    expect(await explain(reader, { sql })).toMatchObject({ pushed: true });
  };

  await db.query('DELETE FROM t WHERE id = 1');
  await expectCount('1999');
  await refresh(db, 't', { compact: true });
  await db.query('DELETE FROM t WHERE id = 2');
  await expectCount('1998');
  expect(filesOf(db)).toHaveLength(2);
  expect(await statusOf(standby, 't')).toMatchObject({ rows: 1999, logLength: 1, problem: undefined });
  await expect(refresh(standby, 't')).rejects.toThrow('standby');
  await reader.end();
});
