import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../../cli/package.js';
import { FORCED } from '../../../equiv/answer.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { mirrorLarge } from '../../support/mirrors.js';

const db = await fileDatabase();
await mirrorLarge(db, 't');
const port = await freePort();
const server = await db.serve('--no-refresh', '--http-port', `${port}`);
const url = `http://127.0.0.1:${port}/metrics`;
const scrape = async () => (await fetch(url)).text();

test('runs, declines, logs and disk are measured, and logged without their values', async () => {
  await db.query("UPDATE t SET label = 'secret' WHERE id = 1");
  await expectPushed(db, "SELECT count(*) FROM t WHERE label <> 'secret'");
  const client = await db.connect(...FORCED);
  await expect(client.query('SELECT sum(label::int) FROM t WHERE id = 1')).rejects.toThrow('secret');
  await client.query('SELECT count(*) FROM t WHERE random() < 2');

  const page = await scrape();
  for (const line of [
    /^sift_call_duration_seconds_count{call="run",outcome="answered"} 2$/m,
    /^sift_declines_total{call="run",reason="raised"} 1$/m,
    /^sift_declines_total{call="plan",reason="unsupported"} 1$/m,
    /^sift_mirror_log_length{table="public.t"} 1$/m,
    /^sift_mirror_valid{table="public.t"} 1$/m,
    /^sift_mirror_refresh_age_seconds{table="public.t"} \d/m,
    /^sift_cache_misses_total{cache="compiled_runs"} [1-9]/m,
    /^sift_cache_bytes{cache="live_rows"} [1-9]/m,
    /^sift_disk_used_bytes [1-9]/m,
    /^sift_database_up 1$/m,
  ]) {
    expect(page).toMatch(line);
  }
  const runbook = readFileSync(join(packageRoot, 'docs/operations.md'), 'utf8');
  expect(page.match(/(?<=# TYPE )sift_\w+/g)?.filter((name) => !runbook.includes(`\`${name}\``))).toEqual([]);

  const events = server
    .output()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(events).toContainEqual(
    expect.objectContaining({ msg: 'run', outcome: 'declined', reason: expect.objectContaining({ code: 'raised' }) }),
  );
  expect(server.output() + page).not.toContain('secret');
});

test('a dropped mirror leaves no series, and a scrape outlives the extension', async () => {
  await db.query('DROP TABLE t');
  expect(await scrape()).not.toContain('public.t');
  await db.query('DROP EXTENSION sift_fdw CASCADE');
  expect(await scrape()).toMatch(/^sift_database_up 0$/m);
});

test('the listener only reads, and only under a local name', async () => {
  expect((await fetch(url, { method: 'POST' })).status).toBe(405);
  expect((await fetch(`${url}x`)).status).toBe(404);
  const [response] = await once(get(url, { headers: { host: 'other.invalid' } }), 'response');
  expect(response.resume().statusCode).toBe(403);
  expect(await server.stop()).toBe(0);
});
