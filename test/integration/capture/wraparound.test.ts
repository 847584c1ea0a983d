// A cluster whose transaction ids wrap around while a mirror has unfolded changes.
import { appendFileSync, chownSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { startCluster } from '../../../tools/sandbox/cluster.js';
import { Database } from '../../../tools/sandbox/database.js';
import { expectPushed } from '../../support/compare.js';
import { FOLDED, logOf, mirrorLarge, refresh } from '../../support/mirrors.js';
import { runScript } from '../../support/programs.js';
import { ownersFolder } from '../../support/standby.js';

const FIRST_XID = 2 ** 32 - 1000;
const FREEZE_AGE = 100_000;

const settings = { autovacuum_naptime: '1s', autovacuum_freeze_max_age: `${FREEZE_AGE}` };
const cluster = await startCluster({ settings });
const { url, folder, logFile } = cluster.address;
const data = join(folder, 'data');

// Once every row is frozen, the counter can be put anywhere. The commit log needs a file for that place.
runScript({ cluster: cluster.address, url }, 'ALTER DATABASE template0 ALLOW_CONNECTIONS true');
const env = { PGPASSWORD: new URL(url).password, PGPORT: new URL(url).port, PGHOST: '127.0.0.1', PGUSER: 'postgres' };
const { run } = ownersFolder(cluster.address, 'work');
run('vacuumdb', ['--all', '--freeze'], env);
run('pg_ctl', ['-D', data, '--mode=fast', 'stop']);
run('pg_resetwal', ['-D', data, '-x', `${FIRST_XID}`, '-u', `${FIRST_XID}`]);
const [commitLog, { uid, gid }] = [join(data, 'pg_xact/0FFF'), statSync(data)];
appendFileSync(commitLog, '');
truncateSync(commitLog, 256 * 1024);
chownSync(commitLog, uid, gid);
run('pg_ctl', ['-D', data, '--log', logFile, '--wait', 'start']);
// The tables' own marks of how far they are frozen now lie in the future, which this corrects.
run('vacuumdb', ['--all', '--freeze'], env);

const db = await Database.create(cluster.address);
afterAll(() => db.close().finally(cluster.stop));
await db.serve('--no-refresh');
await mirrorLarge(db, 't');

const sql = 'SELECT count(*), sum(id), sum(n) FROM t';
const epoch = async () => (await db.query('SELECT txid_current() >> 32 AS epoch'))[0]?.epoch;
const useXids = (count: number) =>
  db.query(`DO $$BEGIN FOR i IN 1..${count} LOOP PERFORM txid_current(); COMMIT; END LOOP; END$$`);

test('a writer from before the wraparound is left out of a generation from after it', async () => {
  const writer = await db.connect();
  await writer.query('BEGIN; INSERT INTO t VALUES (5000, 1)');
  await db.query('INSERT INTO t VALUES (5001, 1)');
  expect(await epoch()).toBe('0');
  await useXids(1000);
  expect(await epoch()).toBe('1');
  await db.query('INSERT INTO t VALUES (5002, 1)');
  expect(await expectPushed(db, sql)).toEqual([['2002', '2011003', '9002']]);
  expect(await refresh(db, 't')).toEqual(FOLDED);
  await writer.query('COMMIT');
  expect(await expectPushed(db, sql)).toEqual([['2003', '2016003', '9003']]);
});

test('autovacuum freezes a log in time, and its entries and manifests still count', async () => {
  await db.query('DELETE FROM t WHERE id = 1');
  await useXids(FREEZE_AGE + 1000);
  const young = async () =>
    db.query('SELECT FROM pg_class WHERE oid = $1::regclass AND age(relfrozenxid) < $2', [
      await logOf(db, 't'),
      FREEZE_AGE,
    ]);
  await expect.poll(young, { timeout: 30_000 }).toHaveLength(1);
  await expectPushed(db, sql);
  expect(await refresh(db, 't')).toEqual(FOLDED);
  expect(await expectPushed(db, sql)).toEqual([['2002', '2016002', '9002']]);
});
