import { beforeAll, describe, expect, test } from 'vitest';
import { createRole, fileDatabase } from '../../support/database.js';
import { connectUnloaded, importTables } from './support.js';

const db = await fileDatabase();
const [alice, bob, clerk, stranger] = [
  await createRole(db, 'alice'),
  await createRole(db, 'bob'),
  await createRole(db, 'clerk'),
  await createRole(db, 'stranger'),
];
const DENIED = { code: '42501' };

beforeAll(async () => {
  await db.query(`
    CREATE TABLE notes (gone int, owner name, size int, secret text);
    ALTER TABLE notes DROP gone;
    INSERT INTO notes VALUES ('${alice}', 1, 'a'), ('${alice}', 2, 'a'), ('${bob}', 40, 'b'), ('${clerk}', 500, 'c');
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (owner = current_user);
    GRANT SELECT ON notes TO ${alice}, ${bob};
    GRANT SELECT (size) ON notes TO ${clerk};
    CREATE TABLE open AS SELECT 1 AS id;
    GRANT SELECT ON open TO PUBLIC;
    CREATE SCHEMA hidden;
    CREATE TABLE hidden.inside AS SELECT 1 AS id;
    GRANT SELECT ON hidden.inside TO PUBLIC`);
  await importTables(db, 'notes', 'open', 'hidden.inside');
  await db.query(`
    IMPORT FOREIGN SCHEMA hidden FROM SERVER sift INTO fast;
    GRANT USAGE ON SCHEMA fast TO PUBLIC;
    CREATE VIEW as_owner AS SELECT size FROM fast.notes;
    ALTER VIEW as_owner OWNER TO ${alice};
    CREATE VIEW as_invoker WITH (security_invoker) AS SELECT size FROM fast.notes;
    GRANT SELECT ON as_owner, as_invoker TO PUBLIC;
    REVOKE SELECT ON fast.open FROM PUBLIC;
    GRANT SELECT ON fast.open TO ${alice};
    CREATE POLICY through_view ON notes TO ${alice} USING (current_user = '${stranger}' AND size = 40)`);
});

describe.each([
  ['expanded', (role: string) => db.connect('sift.min_cost = 0', `ROLE ${role}`)],
  ['in the statement that loads the library', (role: string) => connectUnloaded(db, `ROLE ${role}`)],
])('%s', (_, connect) => {
  async function valueAs(role: string, sql: string) {
    const client = await connect(role);
    const { rows } = await client.query({ text: sql, rowMode: 'array' }).finally(() => client.end());
    return rows[0]?.[0];
  }

  test("the heap table's grants and policies decide", async () => {
    expect(await valueAs(alice, 'SELECT sum(size) FROM fast.notes')).toBe('3');
    expect(await valueAs(bob, 'SELECT sum(size) FROM fast.notes')).toBe('40');
    await expect(valueAs(stranger, 'SELECT count(*) FROM fast.notes')).rejects.toMatchObject(DENIED);
    await expect(valueAs(stranger, 'SELECT FROM fast.notes LIMIT 0')).rejects.toMatchObject(DENIED);
  });

  test('column grants apply by name', async () => {
    expect(await valueAs(clerk, 'SELECT sum(size) FROM fast.notes')).toBe('500');
    expect(await valueAs(clerk, 'SELECT count(*) FROM fast.notes')).toBe('1');
    for (const value of ['max(secret)', 'max(owner::text)', 'count(notes)']) {
      await expect(valueAs(clerk, `SELECT ${value} FROM fast.notes`)).rejects.toMatchObject(DENIED);
    }
  });

  test("the foreign table's own grants can narrow access", async () => {
    expect(await valueAs(alice, 'SELECT id FROM fast.open')).toBe(1);
    await expect(valueAs(bob, 'SELECT id FROM fast.open')).rejects.toMatchObject(DENIED);
  });

  test("the heap table's schema stays shut", async () => {
    await expect(valueAs(alice, 'SELECT id FROM fast.inside')).rejects.toThrow('permission denied for schema hidden');
  });

  test("a view lends its owner's policies, while current_user stays the reader", async () => {
    expect(await valueAs(stranger, 'SELECT sum(size) FROM as_owner')).toBe('40');
    await expect(valueAs(stranger, 'SELECT sum(size) FROM as_invoker')).rejects.toMatchObject(DENIED);
  });
});

describe('a prepared plan', () => {
  async function prepare(...settings: string[]) {
    const client = await db.connect('sift.min_cost = 0', ...settings);
    await client.query('PREPARE total AS SELECT sum(size) FROM fast.notes');
    return { client, total: async () => (await client.query('EXECUTE total')).rows[0].sum };
  }

  test('follows the role', async () => {
    const { client, total } = await prepare();
    expect(await total()).toBe('543');
    await client.query(`SET ROLE ${alice}`);
    expect(await total()).toBe('3');
  });

  test('follows row_security', async () => {
    const { client, total } = await prepare(`ROLE ${alice}`);
    expect(await total()).toBe('3');
    await client.query('SET row_security = off');
    await expect(total()).rejects.toMatchObject(DENIED);
  });

  test('follows a new policy and a revoked grant', async () => {
    const { total } = await prepare(`ROLE ${bob}`);
    expect(await total()).toBe('40');
    await db.query(`CREATE POLICY small ON notes AS RESTRICTIVE TO ${bob} USING (size < 10)`);
    expect(await total()).toBeNull();
    await db.query(`REVOKE SELECT ON notes FROM ${bob}`);
    await expect(total()).rejects.toMatchObject(DENIED);
  });
});
