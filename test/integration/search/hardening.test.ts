// Searching goes on when an administrator locks down or renames the extension's schema.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../../cli/package.js';
import { createRole, fileDatabase } from '../../support/database.js';
import { add } from '../../support/mirrors.js';
import { createDocuments, expectSearched } from './support.js';

const db = await fileDatabase();
await createDocuments(db, 'notes', 200);
await add(db, 'notes', {
  definition: { search: ['title', 'body'].map((column) => ({ column, weight: 1 })), stemmer: 'en' },
});
await db.serve('--no-refresh');

const ranking = (schema: string) =>
  `SELECT id, ${schema}.score(body) FROM notes WHERE ${schema}.sections(title, body) @@> 'damaging' ORDER BY 2 DESC, 1`;
const ranked = await expectSearched(db, ranking('sift'), { ordered: true });

test('matches, scores and facets outlast a rename of the schema', async () => {
  const facets = (schema: string) =>
    db.query(`SELECT * FROM ${schema}.facets('notes', 'title, body', 'source', 'damaging')`);
  const counts = await facets('sift');
  expect([counts.length, ranked.length > 50]).toEqual([3, true]);

  await db.query(`ALTER SCHEMA sift RENAME TO "Moved"; CREATE SCHEMA sift;
    CREATE FUNCTION sift.score(text) RETURNS int RETURN 7`);
  try {
    expect(await expectSearched(db, ranking('"Moved"'), { ordered: true })).toEqual(ranked);
    expect(await facets('"Moved"')).toEqual(counts);
    expect(await db.query("SELECT sift.score('mine')")).toEqual([{ score: 7 }]);
  } finally {
    await db.query('DROP SCHEMA sift CASCADE; ALTER SCHEMA "Moved" RENAME TO sift');
  }
});

test('a searched table is written to without any right to the functions in the schema', async () => {
  const role = await createRole(db, 'writer');
  await db.query(`GRANT ALL ON notes TO ${role}; REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA sift FROM PUBLIC`);
  const writer = await db.connect(`ROLE ${role}`);
  expect((await writer.query('UPDATE notes SET body = body WHERE id = 1')).rowCount).toBe(1);
  await expect(writer.query(ranking('sift'))).rejects.toMatchObject({ code: '42501' });
});

test("the manual's grant lets a role search again, in constraints and policies too", async () => {
  const role = await createRole(db, 'clerk');
  const [grant = ''] = /GRANT EXECUTE[^;]*/.exec(readFileSync(join(packageRoot, 'docs/search.md'), 'utf8')) ?? [];
  await db.query(`GRANT ALL ON notes TO ${role}; REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA sift FROM PUBLIC;
    ${grant.replace(/TO \w+$/, `TO ${role}`)}; ALTER TABLE notes ADD CHECK (NOT source @@> 'spam')`);
  expect(await expectSearched(db, ranking('sift'), { ordered: true, settings: [`ROLE ${role}`] })).toEqual(ranked);

  await db.query(
    "ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON notes USING (body @@> 'damaging')",
  );
  const clerk = await db.connect(`ROLE ${role}`);
  const insert = (source: string) => clerk.query("INSERT INTO notes VALUES (0, '', 'damages owed', $1)", [source]);
  await insert('web');
  await expect(insert('spam')).rejects.toMatchObject({ code: '23514' });
  expect((await clerk.query("DELETE FROM notes WHERE body @@> 'owing' RETURNING id")).rows).toEqual([{ id: 0 }]);
});
