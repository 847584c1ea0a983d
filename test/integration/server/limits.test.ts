// Past each limit a query falls back with a reason, and the next one runs in DuckDB again.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import { defaultCeiling } from '../../../server/limits.js';
import { runSift, startServing } from '../../../tools/sandbox/command.js';
import { executionOf, expectDeclined, expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge, refresh } from '../../support/mirrors.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');
await db.query(`CREATE FUNCTION gate(n int) RETURNS int STABLE LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END'`);
const SMALL = 'SELECT sum(n) FROM t';
const WAIT = { timeout: 30_000 };

async function serve(limits: Record<string, string>) {
  const server = await startServing(['--no-refresh'], { ...db.env, ...limits });
  onTestFinished(() => server.stop('SIGKILL').then(() => {}));
  return server;
}

/** Starts a query in a session of its own. The warning gives the reason before a long fallback has ended. */
async function start(sql: string) {
  const client = await db.connect(...FORCED, 'sift.on_decline = warn');
  const { pid } = (await client.query('SELECT pg_backend_pid() AS pid')).rows[0];
  const cancel = () => db.query('SELECT pg_cancel_backend($1)', [pid]);
  const warning = new Promise((resolve) =>
    client.once('notice', (notice) => resolve(`${notice.message} ${notice.detail}`)),
  );
  return { pid, cancel, warning, done: explain(client, { sql }) };
}

async function expectGivenUp(sql: string, reason: RegExp) {
  const { warning, cancel, done } = await start(sql);
  expect(await Promise.race([warning, done.then(({ why }) => why)])).toMatch(reason);
  await cancel();
  await done;
}

const spooled = () =>
  readdirSync(join(db.dataDir, 'spool'), { recursive: true }).filter((name) => /\/s\d+$/.test(`${name}`));

test('a limit that makes no sense is refused with its name', async () => {
  const limits = { SIFT_MEMORY: '4', SIFT_MAX_RUNS: '99', SIFT_MAX_STALL: 'soon', SIFT_MAX_SPILL: '1.5 GiB' };
  const { code, stderr } = await runSift(['serve'], { ...db.env, ...limits });
  expect(code).toBe(2);
  expect(stderr).toMatch(/SIFT_MEMORY must look like 512MB.*SIFT_MAX_RUNS .* 1 to 24.*SIFT_MAX_STALL must look like/);
  expect(stderr).not.toContain('SIFT_MAX_SPILL');
  const low = await runSift(['serve'], { ...db.env, SIFT_MEMORY: '1GB', SIFT_MEMORY_CEILING: '1100MB' });
  expect(low).toMatchObject({ code: 2, stderr: expect.stringContaining('512MB above SIFT_MEMORY, which is 1024MB') });
});

test.for([
  [256, 1024, 768],
  [6144, 24_576, 18_432],
  [2000, 2048, 2512],
] as const)('with %iMB for DuckDB on a machine of %iMB, the default ceiling is %iMB', ([memory, machine, ceiling]) => {
  expect(defaultCeiling(memory * 2 ** 20, machine * 2 ** 20)).toBe(ceiling * 2 ** 20);
});

test('memory, spill, and the sizes of results and calls', async () => {
  await serve({
    SIFT_MEMORY: '64MB',
    SIFT_MAX_SPILL: '1MB',
    SIFT_MAX_RESULT: '100kB',
    SIFT_MAX_MESSAGE: '64kB',
    SIFT_THREADS: '1',
  });
  await expectDeclined(db, 'SELECT repeat(label, 10) FROM t WHERE n >= 0', /SIFT_MAX_RESULT/);
  // Eight billion rows, which only stopping in the middle can refuse.
  await expectGivenUp('SELECT a.id, b.id, c.id FROM t a, t b, t c', /SIFT_MAX_RESULT/);
  await expectGivenUp('SELECT count(DISTINCT a.label || b.label || c.label) FROM t a, t b, t c', /SIFT_MEMORY/);
  expect(spooled()).toEqual([]);

  await db.query("UPDATE t SET label = repeat('x', 1000) WHERE id <= 100");
  await expectDeclined(db, 'SELECT count(DISTINCT label) FROM t', /SIFT_MAX_MESSAGE/);
  await expectPushed(db, SMALL);
  await refresh(db, 't');
});

test('values that DuckDB would build outside its memory limit', async () => {
  const server = await serve({ SIFT_MEMORY: '64MB', SIFT_MEMORY_CEILING: '1GB', SIFT_THREADS: '1' });
  await expectPushed(db, "SELECT max(length(repeat('x', id) || lpad('x', id))) FROM t");
  for (const long of ["repeat('x', id * 100000)", "lpad('x', id * 100000)"]) {
    await expectDeclined(db, `SELECT max(length(${long})) FROM t WHERE id < 4`, /DuckDB stopped/);
  }
  // Made again for each row, the series would be a billion rows.
  await expectPushed(db, 'SELECT count(*), sum(g) FROM t JOIN generate_series(1, 500000) g ON g = t.id * 200');
  await expectGivenUp('SELECT count(*) FROM t, generate_series(1, 500000000)', /DuckDB stopped/);

  // One batch of 2,000 values, each of 4 MB.
  const runaway = "SELECT max(length(replace(repeat('x', 2000 + id), 'x', repeat('y', 1300)))) FROM t";
  const outgrown = server.queryPid();
  await expectGivenUp(runaway, /cannot be reached|was lost/);
  await expect.poll(server.output, WAIT).toMatch(/"cause":"SIFT_MEMORY_CEILING"[\s\S]*"restarted"/);
  expect(server.output()).not.toContain('could not start');
  await expect.poll(() => readdirSync(join(db.dataDir, 'spool')).join(), WAIT).not.toContain(`.${outgrown}.`);
  await expectGivenUp(
    runaway,
    /crashed while it ran shape \w+, which is not tried again until sift serve is restarted/,
  );
  await expect.poll(async () => (await executionOf(db, SMALL)).why, WAIT).toBe('');
});

describe('a run that holds the only place', () => {
  const waitsAtGate = () =>
    expect
      .poll(
        () =>
          db.query(
            "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
          ),
        WAIT,
      )
      .toHaveLength(1);

  test('makes others fall back after a bounded wait', async () => {
    await serve({ SIFT_MAX_RUNS: '1', SIFT_MAX_QUEUE_WAIT: '100ms' });
    await db.query('SELECT pg_advisory_lock(1)');
    const holder = await start('SELECT sum(gate(n)) FROM t');
    await waitsAtGate();
    const why = (await (await start(SMALL)).done).why;
    await db.query('SELECT pg_advisory_unlock(1)');
    expect(why).toMatch(/SIFT_MAX_QUEUE_WAIT/);
    expect((await holder.done).pushed).toBe(true);
  });

  test('loses it if its backend does not answer a lookup, or stops reading', async () => {
    const server = await serve({ SIFT_MAX_RUNS: '1', SIFT_MAX_QUEUE_WAIT: '1min', SIFT_MAX_STALL: '500ms' });
    await db.query('SELECT pg_advisory_lock(1)');
    const holder = await start('SELECT sum(gate(n)) FROM t');
    await waitsAtGate();
    expect((await (await start(SMALL)).done).pushed).toBe(true);
    await db.query('SELECT pg_advisory_unlock(1)');
    expect((await holder.done).why).toMatch(/SIFT_MAX_STALL/);

    // More than the sockets' buffers hold.
    const reader = await start('SELECT repeat(a.id::text, 100) FROM t a, t b WHERE b.id <= 200');
    await expect.poll(spooled, { ...WAIT, interval: 2 }).not.toEqual([]);
    process.kill(reader.pid, 'SIGSTOP');
    try {
      await expect.poll(server.output, WAIT).toContain('left its reply unread');
      expect((await (await start(SMALL)).done).pushed).toBe(true);
    } finally {
      process.kill(reader.pid, 'SIGCONT');
    }
    expect((await reader.done).why).toMatch(/connection .* lost/);
  });
});

test('a query whose SQL would be huge is declined, and one that is merely long is not', async () => {
  const server = await serve({});
  const many = (count: number, item: (index: number) => string, separator: string) =>
    Array.from({ length: count }, (_, index) => item(index)).join(separator);
  const nested = Array.from({ length: 30 }).reduce(
    (inner, _, i) => `(${inner} ${i % 2 ? 'AND' : 'OR'} id / (n + 1) > ${i})`,
    'n > 0',
  );
  const settings = ['jit = off'];
  for (const sql of [
    `SELECT count(*) FROM t WHERE ${nested}`,
    `SELECT sum(CASE ${many(500, (i) => `WHEN id = ${i} THEN id::numeric / (n + ${i + 1})`, ' ')} END) FROM t`,
    `SELECT count(*) FROM t WHERE ${many(8000, (i) => `id = ${-i}`, ' OR ')}`,
    `SELECT count(*) FROM t JOIN (VALUES ${many(30_000, (i) => `(${i})`, ', ')}) v (id) USING (id)`,
    `SELECT count(*) FROM (${many(400, (i) => `SELECT n FROM t WHERE id = ${i}`, ' UNION ALL ')}) u`,
  ]) {
    const { why } = await executionOf(db, sql, { settings });
    expect(why, sql.slice(0, 80)).toMatch(/too large to translate|too many expressions|nested too deeply/);
  }
  await expectPushed(db, `SELECT count(*) FROM t WHERE ${many(300, (i) => `id = ${i}`, ' OR ')}`, { settings });
  expect(server.output()).not.toContain('"error"');
});
