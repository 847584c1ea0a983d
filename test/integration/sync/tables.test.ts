import { expect, test } from 'vitest';
import { listCandidates, resolveTable } from '../../../sync/database/tables.js';
import { fileDatabase, testDatabase } from '../../support/database.js';
import { add, statusOf, targetOf } from '../../support/mirrors.js';

const db = await fileDatabase();
await db.query(`CREATE SCHEMA app; CREATE SCHEMA hidden; ALTER DATABASE ${db.name} SET search_path = app, public;
  CREATE TABLE orders (); CREATE TABLE app."LineItem" (); CREATE TABLE "it's ""odd"" %s" ("a""b" int);
  CREATE TABLE hidden.vault (); CREATE UNLOGGED TABLE scratch (); CREATE VIEW seen AS SELECT;
  CREATE MATERIALIZED VIEW kept AS SELECT;
  CREATE TABLE whole (n int) PARTITION BY LIST (n); CREATE TABLE piece PARTITION OF whole DEFAULT`);

test.each([
  ['ORDERS', 'public.orders'],
  ['public."orders"', 'public.orders'],
  ['"LineItem"', 'app."LineItem"'],
  ['LineItem', 'app."LineItem"'],
  ['app.lineitem', 'app."LineItem"'],
  ['hidden.vault', 'hidden.vault'],
  [`"it's ""odd"" %s"`, `public."it's ""odd"" %s"`],
  [`it's "odd" %s`, `public."it's ""odd"" %s"`],
])('%s names %s', async (typed, name) => {
  expect(await resolveTable(targetOf(db), typed)).toMatchObject({ name });
});

test.each([
  ['vault', /Did you mean hidden.vault/],
  ['nothing', /spelling/],
  ['a.b.c.d', /spelling/],
  ['"', /spelling/],
  ['', /spelling/],
])('"%s" names no table', async (typed, advice) => {
  await expect(resolveTable(targetOf(db), typed)).rejects.toMatchObject({ advice: expect.stringMatching(advice) });
});

test('a name that needs quoting can be mirrored', async () => {
  await add(db, `"it's ""odd"" %s"`);
  expect(await statusOf(db, `"it's ""odd"" %s"`)).toMatchObject({ leaves: 1, problem: undefined });
});

test('what cannot be mirrored is refused with its reason', async () => {
  await add(db, 'whole');
  const refused = {
    scratch: /unlogged/,
    seen: /a view/,
    piece: /partition of public.whole/,
    pg_class: /PostgreSQL/,
    'sift.pauses': /to sift/,
  };
  for (const [name, reason] of Object.entries(refused)) await expect(add(db, name)).rejects.toThrow(reason);

  const candidates = await listCandidates(targetOf(db));
  expect(candidates).toHaveLength(7);
  expect(candidates.filter(({ obstacle }) => obstacle).map(({ name }) => name)).toEqual(['public.scratch']);
});

test('a database without the extension says what to run', async () => {
  const bare = await testDatabase({ init: false });
  await expect(listCandidates(targetOf(bare))).rejects.toMatchObject({ advice: expect.stringContaining('sift init') });
});
