// citext compares as its lower case in the database's collation, in whichever schema the extension lies.
import { describe, expect, test } from 'vitest';
import { expectPushed, expectSame, expectWhole } from '../../support/compare.js';
import { fileDatabase } from '../../support/database.js';

const databases = { icu: await fileDatabase(), c: await fileDatabase({ locale: 'c' }) };
for (const db of Object.values(databases)) {
  await db.query(`CREATE SCHEMA tools; CREATE EXTENSION citext SCHEMA tools; ALTER DATABASE ${db.name} SET search_path = public, tools;
    CREATE TABLE people AS SELECT id, (ARRAY['Ana', 'ANA', 'Émile', 'émile', 'bob', NULL])[1 + id % 6]::tools.citext AS name FROM generate_series(1, 600) id`);
  await db.accelerate();
}

const GROUPS = 'SELECT min(id), count(*) FROM people GROUP BY name';

describe.each(Object.entries(databases))('under %s', (_, db) => {
  test.each([
    GROUPS,
    "SELECT id, name = 'aNA' AS a, name IN ('ÉMILE', 'Bob') AS b, name LIKE 'a%' AS c, name::text = 'Ana' AS d FROM people",
    'SELECT count(*), count(DISTINCT a.name) FROM people a JOIN people b USING (name)',
  ])('%s needs no lookup', async (sql) => {
    expect(await expectWhole(db, sql)).toBe(0);
  });

  test('another collation orders, but does not decide the case', async () => {
    await expectPushed(db, `SELECT id, name COLLATE "C" = 'ÉMILE', name COLLATE "C" < 'b' FROM people`);
  });

  test('min and max keep the spelling that PostgreSQL does', async () => {
    await expectSame(db, 'SELECT min(name), max(name) FROM people');
  });

  test('a letter with rules of its own is left to PostgreSQL, in live rows and in files', async () => {
    await db.query("INSERT INTO people VALUES (601, 'İ'), (602, 'i'), (603, 'i̇'), (604, 'ΟΣ'), (605, 'ος')");
    expect(await expectWhole(db, GROUPS)).toBe(1);
    await db.sift('refresh');
    expect(await expectWhole(db, GROUPS)).toBe(1);
  });
});
