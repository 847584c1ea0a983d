// The process that holds DuckDB dies: it is replaced, and what it was running stays on the normal plan.
import { once } from 'node:events';
import { closeSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { pauseAfter } from '../../../cli/serve/supervisor.js';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { identify } from '../../../protocol/shape-identity.js';
import { CrashGuard } from '../../../server/crashes/guard.js';
import { Quarantine } from '../../../server/crashes/quarantine.js';
import { createRunningFile, RunningShapes } from '../../../server/crashes/running.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { childrenOf, isAlive } from '../../../tools/sandbox/processes.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';
import { diagnose } from '../operations/support.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');
await db.query(`CREATE FUNCTION gate(n int) RETURNS int STABLE LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(11); RETURN n; END'`);
const metricsPort = await freePort();
const server = await db.serve('--http-port', `${metricsPort}`);
const page = await db.page();
const WAIT = { timeout: 30_000, interval: 20 };
const SMALL = 'SELECT sum(n) AS before_the_crash FROM t';

const textAt = async (url: string) => (await fetch(url, { headers: { connection: 'close' } })).text();
const logged = (msg: string) =>
  server
    .output()
    .split('\n')
    .filter((line) => line.includes(`"msg":"${msg}"`))
    .map((line) => JSON.parse(line));

/** In a new session, which has no outage to remember. Empty if DuckDB ran it. */
async function reasonFor(sql: string) {
  return (await explain(await db.connect(...FORCED), { sql })).why;
}

/** Sends the signal while each query's run waits for a lookup, and returns their answers once the server is back. */
async function killDuring(signal: NodeJS.Signals, ...queries: string[]) {
  const pid = server.queryPid();
  await db.query('SELECT pg_advisory_lock(11)');
  const answers = queries.map(async (sql) => (await (await db.connect(...FORCED)).query(sql)).rows);
  const waiting = () =>
    db.query("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'");
  await expect.poll(waiting, WAIT).toHaveLength(queries.length);
  process.kill(pid, signal);
  await expect.poll(server.queryPid, WAIT).not.toBe(pid);
  await db.query('SELECT pg_advisory_unlock(11)');
  return Promise.all(answers);
}

test('after a SIGSEGV the shape is logged and refused, and the page and its history are still there', async () => {
  const culprit = (label: string) => `SELECT sum(gate(n))::int AS sum FROM t WHERE label <> '${label}'`;
  expect(await reasonFor(SMALL)).toBe('');
  // Advice counts as a run of its shape, so it must be over before the culprit can run alone.
  await expect.poll(() => readdirSync(db.dataDir, { recursive: true }).join(), WAIT).toMatch(/advice\.json(,|$)/);
  const jobs = server.jobPids();
  const spares = () => childrenOf(server.pid).filter((pid) => ![...jobs, server.queryPid()].includes(pid));
  await expect.poll(spares, WAIT).toHaveLength(1);
  const [spare] = spares();
  expect(readFileSync(`/proc/${server.queryPid()}/coredump_filter`, 'utf8')).toBe('00000000\n');

  expect(await killDuring('SIGSEGV', culprit('secret'))).toEqual([[{ sum: 9000 }]]);
  expect(server.queryPid()).toBe(spare);
  expect(logged('the query process died')).toMatchObject([{ level: 'error', cause: 'SIGSEGV' }]);
  expect(logged('quarantined')).toMatchObject([
    { statement: 'SELECT sum(gate(n))::int AS sum FROM t WHERE label <> ?', until: 'sift serve is restarted' },
  ]);
  expect(server.output()).not.toContain('secret');
  expect(await textAt(page)).toContain('before_the_crash');
  expect(await db.page()).toBe(page);
  expect(jobs.map(isAlive)).toEqual([true]);

  const [{ shape }] = logged('quarantined');
  expect(await reasonFor(culprit('another value'))).toContain(`crashed while it ran shape ${shape}`);
  expect(await reasonFor(SMALL)).toBe('');
  const asking = await db.connect(...FORCED);
  expect((await asking.query('SELECT code FROM sift.explain_why($1)', [culprit('x')])).rows).toContainEqual({
    code: 'crashed',
  });
  expect((await diagnose(db)).quarantine).toMatch(new RegExp(`^warning: .*1 shape: ${shape} => `));
  const metrics = await textAt(`http://127.0.0.1:${metricsPort}/metrics`);
  expect(metrics).toMatch(/^sift_restarts_total 1$[\s\S]*^sift_quarantined_shapes 1$/m);
});

test('after a SIGKILL the shapes that ran together are held for a while', async () => {
  const queries = ['SELECT min(gate(n)) FROM t', 'SELECT max(gate(n)) FROM t'];
  expect(await killDuring('SIGKILL', ...queries)).toEqual([[{ min: 0 }], [{ max: 9 }]]);
  for (const sql of queries) expect(await reasonFor(sql)).toMatch(/not tried again until \d{4}-/);
  expect(await reasonFor(SMALL)).toBe('');
});

test('a process that cannot start is tried again, with pauses, and an idle death blames nothing', async () => {
  const [pid, quarantined] = [server.queryPid(), logged('quarantined')];
  // The supervisor is held still, so that the port can be taken before it starts the next process.
  process.kill(server.pid, 'SIGSTOP');
  onTestFinished(() => void process.kill(server.pid, 'SIGCONT'));
  process.kill(pid, 'SIGKILL');
  const squatter = createServer();
  await expect.poll(() => once(squatter.listen(db.port, '127.0.0.1'), 'listening'), WAIT).toEqual([]);
  process.kill(server.pid, 'SIGCONT');
  await expect.poll(server.output, WAIT).toMatch(/is in use.*could not start/);
  squatter.close();
  await expect.poll(server.queryPid, WAIT).not.toBe(pid);
  expect(logged('quarantined')).toEqual(quarantined);
  expect(await reasonFor(SMALL)).toBe('');
  expect([1, 5, 6, 7, 50].map(pauseAfter)).toEqual([0, 0, 1000, 2000, 30_000]);
});

test('all children follow a killed supervisor, and a new one has no quarantine', async () => {
  // The jobs, the query process and its spare.
  await expect.poll(() => childrenOf(server.pid), WAIT).toHaveLength(3);
  const children = childrenOf(server.pid);
  await server.stop('SIGKILL');
  await expect.poll(() => children.some(isAlive), WAIT).toBe(false);
  await db.serve('--no-refresh');
  expect(await reasonFor('SELECT min(gate(n)) FROM t')).toBe('');
});

describe('the quarantine', () => {
  const MINUTE = 60_000;
  const SHAPE = { statement: 'SELECT ?', above: [] };

  test('narrows down to the shape that is there each time, and holds it for longer', () => {
    const quarantine = new Quarantine();
    const blame = (...running: string[]) => Object.fromEntries(quarantine.blame(running, true, 0));
    expect(blame('culprit', 'a', 'b')).toEqual({ culprit: 10 * MINUTE, a: 10 * MINUTE, b: 10 * MINUTE });
    expect(blame('culprit', 'a', 'c')).toEqual({ culprit: 120 * MINUTE, a: 120 * MINUTE });
    expect(blame('culprit', 'b', 'c')).toEqual({ culprit: 1440 * MINUTE });
    expect(blame('culprit', 'a')).toEqual({ culprit: Infinity });
    expect(quarantine.holds.has('c')).toBe(false);
  });

  test('does not take a kill from outside as proof', () => {
    expect([...new Quarantine().blame(['a'], false, 0)]).toEqual([['a', 10 * MINUTE]]);
  });

  test('ends when its time is up', async () => {
    const holds = new Map([[identify(SHAPE).id, Date.now() + MINUTE]]);
    const file = createRunningFile(db.dataDir);
    onTestFinished(() => closeSync(file));
    const guard = new CrashGuard(new RunningShapes(file), holds, () => {});
    await expect(guard.run(SHAPE, async () => 'ran')).rejects.toMatchObject({ reason: { code: 'crashed' } });
    vi.setSystemTime(Date.now() + MINUTE);
    onTestFinished(() => void vi.useRealTimers());
    expect(await guard.run(SHAPE, async () => 'ran')).toBe('ran');
    expect(guard.quarantined).toEqual([]);
  });
});
