// Each migration meets a mirror that has a base, a delta and a log. The steps of a list build on each other.
import { expect, test } from 'vitest';
import { type Manifest, parseManifest } from '../../../mirror/manifest.js';
import { resolveTable } from '../../../sync/database/tables.js';
import { collectGarbage } from '../../../sync/files/garbage.js';
import { refreshMirror } from '../../../sync/refresh/refresh.js';
import { expectPushed, expectSame } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';
import { add, createLarge, filesOf, manifestOf, refresh, statusOf, targetOf } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.serve('--no-refresh');

/** `columns`: new base files without a build, which takes only the columns concerned from PostgreSQL. */
type Copied = 'nothing' | 'columns' | `${number} leaf`;
/** The last is what stays accelerated until the refresh. */
type Step = [name: string, ddl: string, copied: Copied, unaffected?: string];

async function baseFiles() {
  const rows = await db.query('SELECT manifest FROM sift.manifests');
  return rows.flatMap(({ manifest }) => (parseManifest(manifest) as Manifest).base.map(({ file }) => file));
}

async function migrating(table: string, steps: Step[]) {
  const mirror = await resolveTable(targetOf(db), table);
  let touched = 0;
  test.each(steps.map(([name, ...rest]) => [name, rest] as const))('%s', async (_, [ddl, copied, unaffected]) => {
    const nameNow = async () => (await db.query('SELECT $1::oid::regclass::text AS name', [mirror.oid]))[0]?.name;
    const write = async () => db.query(`UPDATE ${await nameNow()} SET id = id WHERE id % 500 = ${++touched}`);
    const before = await baseFiles();
    await write();
    await db.query(ddl);
    await write();
    const name = await nameNow();
    await expectSame(db, `SELECT * FROM ${name}`);
    if (unaffected) await expectPushed(db, `SELECT ${unaffected} FROM ${name}`);

    const { built } = await refreshMirror(targetOf(db), mirror);
    const isRewritten = (await baseFiles()).some((file) => !before.includes(file));
    expect(built > 0 ? `${built} leaf` : isRewritten ? 'columns' : 'nothing').toBe(copied);
    await write();
    await expectPushed(db, `SELECT * FROM ${name}`);
    expect((await statusOf(db, name))?.problem).toBeUndefined();
  });
}

await createLarge(db, 't');
await db.query(`CREATE TYPE mood AS ENUM ('sad', 'glad', 'calm'); CREATE SCHEMA elsewhere;
  ALTER TABLE t ADD price numeric(6,2) DEFAULT 1.5, ADD mood mood, ADD moods mood[] DEFAULT '{calm}', ADD net cidr DEFAULT '10.0.0.1';
  UPDATE t SET mood = (enum_range(mood))[id % 3]; CREATE TYPE tone AS ENUM ('low', 'high');
  ALTER TABLE t ADD tone tone DEFAULT 'low'; UPDATE t SET tone = 'high' WHERE id % 3 = 0`);
await add(db, 't');
const swap = (rename: string, a: string, b: string, spare: string) =>
  `${rename} ${a} TO ${spare}; ${rename} ${b} TO ${a}; ${rename} ${spare} TO ${b}`;

await migrating('t', [
  ['add a column', 'ALTER TABLE t ADD note text, ADD amount numeric', 'nothing', 'id, n'],
  [
    'add columns with defaults',
    `ALTER TABLE t ADD extra int NOT NULL DEFAULT 7, ADD at timestamptz DEFAULT now(), ADD code char(4) DEFAULT 'it''s',
       ADD doc jsonb DEFAULT '{"a": [1.50]}', ADD tags text[] DEFAULT '{a,"b c"}', ADD rate numeric DEFAULT 0.10,
       ADD span interval DEFAULT '1 mon 2 days', ADD flag bool DEFAULT true, ADD other tone DEFAULT 'low';
     ALTER TABLE t ALTER extra SET DEFAULT 8; INSERT INTO t (id) VALUES (5000)`,
    'nothing',
    'label, note',
  ],
  ['rename a column', 'ALTER TABLE t RENAME label TO title', 'nothing', '*'],
  ['swap two names', swap('ALTER TABLE t RENAME', 'n', 'extra', 'x'), 'nothing', '*'],
  ['drop a column', 'ALTER TABLE t DROP note, DROP extra', 'nothing', '*'],
  ['replace a column by a namesake', 'ALTER TABLE t DROP n, ADD n int DEFAULT 9', 'nothing', 'title'],
  ['widen columns', 'ALTER TABLE t ALTER title TYPE varchar COLLATE "C", ALTER price TYPE numeric', 'nothing', 'n'],
  ['add a label', "ALTER TYPE mood ADD VALUE 'mad' BEFORE 'sad'", 'nothing', 'tone'],
  ['rename a label', "ALTER TYPE tone RENAME VALUE 'low' TO 'deep'", 'nothing', 'mood'],
  ['swap two labels', swap('ALTER TYPE tone RENAME VALUE', "'deep'", "'high'", "'x'"), 'nothing', 'mood'],
  ['rename an enum', 'ALTER TYPE tone RENAME TO pitch', 'nothing', '*'],
  ['rename a label that arrays hold', "ALTER TYPE mood RENAME VALUE 'calm' TO 'at ease'", 'columns', 'tone'],
  ['retype a column in place', 'ALTER TABLE t ALTER net TYPE inet', 'columns', 'mood'],
  ['retype a column by a rewrite', 'ALTER TABLE t ALTER n TYPE bigint USING n + id', '1 leaf'],
  ['add a column with a volatile default', 'ALTER TABLE t ADD luck float8 DEFAULT random()', '1 leaf'],
  ['VACUUM FULL', 'VACUUM FULL t', '1 leaf'],
  ['CLUSTER', 'CLUSTER t USING t_pkey', '1 leaf'],
  ['TRUNCATE', 'TRUNCATE t; INSERT INTO t (id) SELECT generate_series(1, 2000)', '1 leaf'],
  [
    'disable and enable triggers',
    'ALTER TABLE t DISABLE TRIGGER ALL; DELETE FROM t WHERE id = 99; ALTER TABLE t ENABLE TRIGGER ALL',
    '1 leaf',
  ],
  ['rename the table', 'ALTER TABLE t RENAME TO renamed', 'nothing', '*'],
  ['move the table', 'ALTER TABLE renamed SET SCHEMA elsewhere', 'nothing', '*'],
]);

const partition = (name: string, from: number) =>
  `CREATE TABLE ${name} PARTITION OF p FOR VALUES FROM (${from}) TO (${from + 2000}) WITH (fillfactor = 10);
   INSERT INTO p (id) SELECT generate_series(${from}, ${from + 1999})`;
await db.query(`CREATE TABLE p (id int, n int DEFAULT 1) PARTITION BY RANGE (id);
  ${partition('p1', 0)}; ${partition('p2', 2000)};
  CREATE TABLE loose (n int, id int) WITH (fillfactor = 10); INSERT INTO loose SELECT 2, generate_series(6000, 7999)`);
await add(db, 'p');

await migrating('p', [
  ['create a partition', partition('p3', 4000), '1 leaf'],
  ['attach a partition', 'ALTER TABLE p ATTACH PARTITION loose FOR VALUES FROM (6000) TO (8000)', '1 leaf'],
  ['add a column to every partition', "ALTER TABLE p ADD kind text DEFAULT 'old'", 'nothing', 'n'],
  ['truncate a partition', 'TRUNCATE p3', '1 leaf'],
  ['detach a partition', 'ALTER TABLE p DETACH PARTITION p1', 'nothing', '*'],
  ['drop a partition', 'DROP TABLE p2', 'nothing', '*'],
]);

test('DROP TABLE', async () => {
  const files = (await manifestOf(db, 'loose')).base.map(({ file }) => file);
  await db.query('DROP TABLE p');
  const remaining = () => collectGarbage(targetOf(db)).then(() => filesOf(db).filter((file) => files.includes(file)));
  await expect.poll(remaining, { timeout: 30_000, interval: 300 }).toEqual([]);
});

test('a sidecar is not mistaken for that of the column that now has its name', async () => {
  await db.query('CREATE TABLE totals AS SELECT id AS a, 1 AS b FROM generate_series(1, 60000) AS id');
  await add(db, 'totals');
  expect((await manifestOf(db, 'totals')).sidecars).toBeDefined();
  await db.query(swap('ALTER TABLE totals RENAME', 'a', 'b', 'x'));
  expect(await expectPushed(db, 'SELECT sum(a) FROM totals')).toEqual([['60000']]);
  await refresh(db, 'totals');
  expect(await expectPushed(db, 'SELECT sum(a) FROM totals')).toEqual([['60000']]);
});

test('compaction takes a dropped column out of the files', async () => {
  await db.query('ALTER TABLE totals DROP a');
  await refresh(db, 'totals');
  await refresh(db, 'totals', { compact: true });
  expect((await manifestOf(db, 'totals')).base[0]?.encodings).toHaveLength(1);
});

test('a build that was stopped keeps its files, whatever is written or altered meanwhile', async () => {
  await createLarge(db, 'long', 12_000);
  await add(db, 'long');
  await db.query('VACUUM FULL long');
  await db.query("INSERT INTO long VALUES (0, 0, 'logged'); UPDATE long SET n = 50 WHERE id % 300 = 1");
  const [before, stop] = [filesOf(db), new AbortController()];
  const sizes = { fileUnits: 1, batchUnits: 1 };
  const written = () => filesOf(db).filter((file) => !before.includes(file));
  const onProgress = () => written().length >= 2 && stop.abort(new Error('stopped'));
  await expect(refresh(db, 'long', { sizes, onProgress, signal: stop.signal })).rejects.toThrow('stopped');
  const finished = written();

  await db.query('DELETE FROM long WHERE id % 300 = 2; UPDATE long SET n = 51 WHERE id % 600 = 1');
  await db.query('VACUUM long');
  await db.query('ALTER TABLE long ADD extra int DEFAULT 3, DROP label; INSERT INTO long VALUES (-1, 1, 4)');
  await collectGarbage(targetOf(db));
  await refresh(db, 'long', { sizes });
  const { base } = await manifestOf(db, 'long');
  expect(base.length).toBeGreaterThan(2);
  expect(base.map(({ file }) => file)).toEqual(expect.arrayContaining(finished));
  await expectPushed(db, 'SELECT * FROM long');
});
