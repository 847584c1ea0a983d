// The order that sift chooses for a leaf's rows, from the filters of its queries.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ask, FORCED, type Question } from '../../../equiv/answer.js';
import { duck, quote } from '../../../kernels/sql.js';
import { openEngine } from '../../../mirror/engine.js';
import { WISHES } from '../../../mirror/layout.js';
import { Workspace } from '../../../mirror/workspace.js';
import { expectPushed } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, BUILT, FOLDED, manifestOf, refresh, statusOf, UNCHANGED } from '../../support/mirrors.js';
import { expectAnswerer } from '../sidecars/support.js';

const ROWS = 300_000;
const db = await fileDatabase();
await db.serve('--no-refresh');

/** The days follow the heap's order, and each has rows of all the tenants. */
async function mirrored(name: string, definition = {}) {
  await db.query(`CREATE TABLE ${name} WITH (autovacuum_enabled = off) AS
    SELECT n AS id, 'tenant-' || n % 101 AS tenant, DATE '2024-01-01' + n / 1000 AS day, n % 977 AS amount
    FROM generate_series(1, ${ROWS}) n`);
  await add(db, name, { definition });
}

/** No sidecar can serve this. */
const median = (table: string, where: string) =>
  `SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM ${table} WHERE ${where}`;

async function askOften(question: (run: number) => Question, runs = 12) {
  const client = await db.session(...FORCED, 'sift.result_cache = off');
  for (let run = 0; run < runs; run++) expect((await ask(client, question(run))).kind).toBe('rows');
}

const byTenant = (table: string) => (run: number) => ({ sql: median(table, 'tenant = $1'), params: [`tenant-${run}`] });

async function clusteredBy(table: string) {
  return (await statusOf(db, table))?.clusterings.map(({ columns }) => columns.join());
}

/** The share of the base's row groups in whose range of tenants this one lies. */
async function shareRead(table: string) {
  const engine = await openEngine(db.dataDir, { threads: 1 });
  const workspace = await Workspace.open(engine);
  const rows = await workspace.tableOf((await manifestOf(db, table)).base[0]?.file ?? '', 'rows');
  const [[share] = []] = await workspace.query(duck`
    WITH groups AS (SELECT sum(count) AS size, sum(sum(count)) OVER (ORDER BY row_group_id) AS stop
      FROM pragma_storage_info(${quote(rows.text)}) WHERE column_path = '[0]' GROUP BY row_group_id)
    SELECT sum(size) / ${ROWS} FROM groups
    WHERE (SELECT 'tenant-30' BETWEEN min(c1) AND max(c1) FROM ${rows} WHERE rowid >= stop - size AND rowid < stop)`);
  await workspace.close();
  await engine.close();
  return Number(share);
}

test("a policy's column becomes the order, which outlasts writes, a compaction and the loss of the column", async () => {
  await mirrored('guarded', { rollups: ['day, max(amount)'] });
  const role = `${db.name}_reader`;
  await db.query(`CREATE ROLE ${role}; GRANT SELECT ON guarded TO ${role}; ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON guarded USING (tenant = current_setting('app.tenant'))`);
  const sql = median('guarded', 'true');
  const settingsOf = (tenant: number) => [`ROLE ${role}`, `app.tenant = 'tenant-${tenant}'`];
  const expectAnswers = async () => {
    await expectPushed(db, sql, { settings: settingsOf(30) });
    await expectAnswerer(db, 'rollup', 'SELECT day, count(*), max(amount) FROM guarded GROUP BY 1');
  };
  await db.query('DELETE FROM guarded WHERE id % 1000 = 1');
  await refresh(db, 'guarded');
  expect(await shareRead('guarded')).toBe(1);

  await askOften((run) => ({ sql, settings: settingsOf(run) }));
  await db.query('UPDATE guarded SET amount = 2000 WHERE id % 5000 = 2');
  expect(await refresh(db, 'guarded')).toEqual(FOLDED);
  expect(await db.sift('status')).toMatch(/Clustered by +Leaves\npublic\.guarded +tenant +1 of 1/);
  expect(await shareRead('guarded')).toBeLessThan(0.15);
  expect(await refresh(db, 'guarded')).toEqual(UNCHANGED);
  await expectAnswers();

  const { base } = await manifestOf(db, 'guarded');
  await db.query(
    "DELETE FROM guarded WHERE id % 3000 = 30; INSERT INTO guarded VALUES (0, 'tenant-30', '2024-01-01', 1)",
  );
  await expectPushed(db, sql, { settings: settingsOf(30) });
  await refresh(db, 'guarded');
  expect((await manifestOf(db, 'guarded')).base).toEqual(base);
  await expectAnswers();

  expect(await refresh(db, 'guarded', { compact: true })).toEqual(BUILT);
  expect(await shareRead('guarded')).toBeLessThan(0.15);
  await expectAnswers();

  const wishes = join(db.dataDir, dirname(base[0]?.file ?? ''), WISHES);
  const notes = readdirSync(wishes).filter((name) => name.startsWith('filters'));
  expect(notes.map((name) => readFileSync(join(wishes, name), 'utf8').includes('tenant-'))).toEqual([false]);

  await db.query('ALTER TABLE guarded DROP tenant CASCADE; UPDATE guarded SET amount = 1 WHERE id = 5');
  expect(await refresh(db, 'guarded')).toEqual(FOLDED);
  expect(await clusteredBy('guarded')).toEqual([]);
  await expectPushed(db, sql);
});

test('a table stays in heap order if that is what its filters follow', async () => {
  await mirrored('dated');
  const { base } = await manifestOf(db, 'dated');
  await askOften((run) => ({ sql: median('dated', 'day >= $1'), params: [`2024-03-${run + 1}`] }));
  await refresh(db, 'dated');
  expect(await manifestOf(db, 'dated')).toMatchObject({ base, weighed: expect.any(String) });
  expect(await refresh(db, 'dated')).toEqual(UNCHANGED);
});

test('a range on a scattered column orders by it, and other filters do not change that at once', async () => {
  await mirrored('ranged');
  await askOften((run) => ({ sql: median('ranged', 'amount BETWEEN $1 AND $2'), params: [80 * run, 80 * run + 9] }));
  await refresh(db, 'ranged');
  expect(await clusteredBy('ranged')).toEqual(['amount']);
  const { base } = await manifestOf(db, 'ranged');
  await askOften(byTenant('ranged'), 100);
  await refresh(db, 'ranged');
  expect((await manifestOf(db, 'ranged')).base).toEqual(base);

  await add(db, 'ranged', { layout: { sortBy: 'day' } });
  expect(await manifestOf(db, 'ranged')).toMatchObject({ order: [3] });
  expect(await clusteredBy('ranged')).toEqual([]);
});

test('a budget of 0 turns it off', async () => {
  await mirrored('untouched', { sidecarBudget: 0 });
  await askOften(byTenant('untouched'));
  expect(await refresh(db, 'untouched')).toEqual(UNCHANGED);
  await add(db, 'untouched', { definition: { sidecarBudget: 10 } });
  expect(await clusteredBy('untouched')).toEqual(['tenant']);
});
