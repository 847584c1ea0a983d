import { get, type IncomingMessage } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { runSift } from '../../../tools/sandbox/command.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { launchBrowser } from '../../support/browser.js';
import { createRole, fileDatabase } from '../../support/database.js';

const TABLE = `"<img src=x onerror=alert(1)>'""&amp;</title></svg>"`;
const COLUMN = '</text><script>alert(2)</script>';

const db = await fileDatabase();
await db.query(
  `CREATE TABLE ${TABLE} AS SELECT i AS id, i % 3 AS "${COLUMN}", 'unread' AS other FROM generate_series(1, 5000) i`,
);
const server = await db.accelerate();
const address = await db.page();
const sift = await db.connect(...FORCED, 'sift.result_cache = off');
for (let run = 0; run < 17; run++) {
  await sift.query(`SELECT "${COLUMN}", sum(id) * random() FROM ${TABLE} WHERE id > ${run} GROUP BY 1 ORDER BY 2`);
}

const browser = await launchBrowser();
afterAll(() => browser.close());

/** `trouble` collects what a hostile name, or a load from elsewhere, would cause. */
async function visit(colorScheme: 'light' | 'dark' = 'light') {
  const page = await browser.newPage({ colorScheme, permissions: ['clipboard-read', 'clipboard-write'] });
  const trouble: string[] = [];
  page.on('dialog', (dialog) => trouble.push(dialog.message()));
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('console', (message) => trouble.push(message.text()));
  page.on('request', (request) => request.url().startsWith(address) || trouble.push(request.url()));
  await page.goto(address);
  const texts = (selector: string) => page.locator(selector).allTextContents();
  const click = async (name: string | RegExp) => {
    await page.getByRole('link', { name }).first().click();
    await page.waitForLoadState();
    expect(await page.locator('main img, main script').count()).toBe(0);
  };
  return { page, trouble, texts, click };
}

test('walks from the list to a plan, and hostile names stay text', async () => {
  const { page, trouble, texts, click } = await visit();
  await click(/sum\(id\)/);
  expect(await page.locator('pre').textContent()).toContain(`FROM ${TABLE}`);
  expect(await texts('tbody tr')).toHaveLength(15);

  await click(/Run\s17/);
  expect(await texts('.notice')).toEqual([
    expect.stringContaining('random()'),
    expect.stringContaining('was not profiled'),
  ]);
  await click('run 1');
  expect(await texts('.step.postgres .name')).toEqual(['Sort', 'Compute the select list', 'Foreign Scan']);
  const scan = page.locator('.step.duckdb', { has: page.locator('.table') });
  expect(await scan.locator('title').textContent()).toContain(`public.${TABLE}`);
  expect(await scan.locator('.rows').textContent()).toBe('5,000 rows');
  expect(await scan.locator('.ms').textContent()).toMatch(/^[\d.]+ ms$/);
  expect((await texts('.chip')).sort()).toEqual([COLUMN, 'id']);
  expect(await texts('.units .unit-read')).toHaveLength(1);

  await click('Mirrors');
  expect((await texts('tbody td')).slice(0, 3)).toEqual([`public.${TABLE}`, 'up to date', '5,000']);
  expect(trouble).toEqual([]);
});

test('gives advice that can be copied and run, and drops it once it is applied', async () => {
  const { page, texts, click, trouble } = await visit();
  await db.query('CREATE TABLE late AS SELECT i AS id FROM generate_series(1, 200000) i; ANALYZE late');
  const joined = `SELECT count(*) FROM late JOIN ${TABLE} USING (id)`;
  await sift.query(joined);
  const commands = async () => {
    await click('Advice');
    return texts('.command code');
  };
  await expect.poll(commands, { timeout: 20_000 }).toContain('sift add public.late');
  await page.locator('.command', { hasText: 'public.late' }).getByRole('button', { name: 'Copy' }).click();
  await page.getByRole('button', { name: 'Copied' }).waitFor();
  const [, ...args] = (await page.evaluate<string>('navigator.clipboard.readText()')).split(' ');
  await db.sift(...args);
  await sift.query(joined);
  await expect.poll(commands).not.toContain('sift add public.late');
  expect(trouble).toEqual([]);
});

test('follows the light or dark setting', async () => {
  const brightness = async (scheme: 'light' | 'dark') => {
    const { page } = await visit(scheme);
    return Number(/\d+/.exec(await page.evaluate<string>('getComputedStyle(document.body).backgroundColor')));
  };
  expect(await brightness('light')).toBeGreaterThan(200);
  expect(await brightness('dark')).toBeLessThan(50);
});

test('answers only reads, with the token, under a local name', async () => {
  const { origin, pathname } = new URL(address);
  const statusOf = async (url: string, method = 'GET') => (await fetch(url, { method })).status;
  for (const path of ['/', '/mirrors', `${pathname.slice(0, -2)}/`, `/${'0'.repeat(32)}/style.css`]) {
    expect(await statusOf(origin + path), path).toBe(403);
  }
  expect(await statusOf(address, 'POST')).toBe(405);
  expect(await statusOf(`${address}shapes/gone/runs/1`)).toBe(404);
  const renamed = await new Promise<IncomingMessage>((done) => get(address, { headers: { host: 'other.test' } }, done));
  expect(renamed.resume().statusCode).toBe(403);
  expect((await fetch(address)).headers.get('content-security-policy')).toContain("default-src 'none'");
});

test('the token is in no log, and a monitor cannot get it', async () => {
  const token = new URL(address).pathname.slice(1, -1);
  expect(token).toMatch(/^[0-9a-f]{32}$/);
  const monitor = await createRole(db, 'monitor', "LOGIN PASSWORD 'secret' IN ROLE pg_monitor, pg_read_all_data");
  const { rows } = await (await db.connect(`ROLE ${monitor}`)).query('SELECT sift.ping()::text');
  expect(rows[0].ping).toContain('pong');
  expect(server.output() + rows[0].ping).not.toContain(token);
  const url = Object.assign(new URL(db.url), { username: monitor, password: 'secret' });
  expect(await runSift(['page'], { ...db.env, DATABASE_URL: url.href })).toMatchObject({ code: 1, stdout: '' });
});

test('takes a port and a new token at each start, or stays off', async () => {
  const taken = await db.trySift('serve', '--page-port', new URL(address).port);
  expect(taken).toMatchObject({ code: 1, stderr: expect.stringContaining('Choose another --page-port') });
  await server.stop();
  const port = String(await freePort());
  const second = await db.serve('--no-refresh', '--page-port', port);
  const next = new URL(await db.page());
  expect(next.port).toBe(port);
  expect(next.pathname).not.toBe(new URL(address).pathname);
  await second.stop();
  expect(await db.trySift('page')).toMatchObject({ code: 1, stderr: expect.stringContaining('is sift serve running') });
  await db.serve('--no-refresh', '--no-page');
  expect(await db.trySift('page')).toMatchObject({ code: 1, stderr: expect.stringContaining('without --no-page') });
});
