import { pipeline } from 'node:stream/promises';
import { to as copyTo } from 'pg-copy-streams';
import { beforeAll, describe, expect, test } from 'vitest';
import { explain } from '../../../equiv/execution.js';
import { fileDatabase } from '../../support/database.js';
import { compareNames, connectUnloaded, nameTable } from './support.js';

const db = await fileDatabase();

beforeAll(async () => {
  await db.query(`
    CREATE TABLE t (gone int, id int PRIMARY KEY, also_gone text, name text COLLATE "C", amount numeric(8,2));
    ALTER TABLE t DROP gone;
    INSERT INTO t SELECT i, 'x', CASE WHEN i % 5 > 0 THEN chr(65 + i % 40) END, i * 1.5 FROM generate_series(1, 50) i;
    CREATE TABLE parent (id int); CREATE TABLE child () INHERITS (parent);
    INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2);
    CREATE TABLE copied (id int)`);
  for (const table of ['t', 'parent']) await nameTable(db, table);
  // The two tables now have dropped columns in different places.
  await db.query('ALTER TABLE t DROP also_gone');
  for (const schema of ['public', 'fast']) {
    await db.query(`
      CREATE VIEW ${schema}.v AS SELECT id, to_jsonb(t) AS whole FROM ${schema}.t;
      CREATE FUNCTION ${schema}.family() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT id FROM ${schema}.parent';
      CREATE VIEW ${schema}.own AS SELECT id FROM ONLY ${schema}.parent;
      CREATE FUNCTION ${schema}.alone(n int = 0) RETURNS SETOF int LANGUAGE sql STABLE
        AS 'SELECT id FROM ${schema}.own WHERE id > n';
      CREATE FUNCTION ${schema}.nested() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT * FROM ${schema}.alone()';
      CREATE FUNCTION ${schema}.above(n int) RETURNS TABLE (id int, name text) LANGUAGE sql STABLE
        AS 'SELECT id, name FROM ${schema}.t WHERE id > n'`);
  }
  await db.query("ALTER TABLE t ADD later text DEFAULT 'new'");
});

const QUERIES = [
  'SELECT * FROM $schema.t',
  'SELECT count(*) FROM $schema.t',
  'SELECT max(name), min(name) FROM $schema.t',
  'SELECT t::text, to_jsonb(t), t IS NULL AS n, (t).name FROM $schema.t',
  'SELECT b::text FROM $schema.t a LEFT JOIN $schema.t b ON b.id = a.id + 40',
  'SELECT * FROM $schema.t AS a (x, y) JOIN $schema.t b USING (amount)',
  'WITH c AS MATERIALIZED (SELECT id FROM $schema.t) SELECT sum(id) FROM c',
  'WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id + 1 FROM r JOIN $schema.t ON id = n) SELECT count(*) FROM r',
  'SELECT id, (SELECT max(amount) FROM $schema.t b WHERE b.id < a.id) FROM $schema.t a',
  'SELECT 1 AS one WHERE EXISTS (SELECT FROM (SELECT id FROM $schema.t UNION SELECT 0) u WHERE id = 7)',
  'SELECT * FROM generate_series(1, (SELECT count(*) FROM $schema.t)), (VALUES ((SELECT 1 FROM $schema.t LIMIT 1))) v',
  'SELECT * FROM $schema.v',
];

describe('a foreign table answers as its heap table does', () => {
  test.each([...QUERIES, 'SELECT * FROM $schema.parent', 'SELECT * FROM ONLY $schema.parent'])(
    'expanded: %s',
    async (sql) => {
      const client = await db.session('sift.enabled = off');
      expect(await compareNames(client, sql)).toBeUndefined();
      const { nodes } = await explain(client, { sql: sql.replaceAll('$schema', 'fast') });
      expect(nodes.map((node) => node['Node Type'])).not.toContain('Foreign Scan');
    },
  );

  test.each(QUERIES)('in the statement that loads the library: %s', async (sql) => {
    const client = await connectUnloaded(db);
    expect(await compareNames(client, sql)).toBeUndefined();
    await client.end();
  });

  test('the statement that loads the library says why it is not accelerated', async () => {
    const { why } = await explain(await connectUnloaded(db), { sql: 'SELECT count(*) FROM fast.t' });
    expect(why).toContain('before sift was loaded');
  });

  test('inside an inlined function, scanned again for each outer row', async () => {
    const sql = 'SELECT n, (SELECT max(name) || count(*) FROM $schema.above(n)) FROM generate_series(40, 51) n';
    expect(await compareNames(await db.session(), sql)).toBeUndefined();
  });

  test.each(['family', 'alone', 'nested'])('with and without ONLY inside the inlined function %s', async (name) => {
    const sql = `SELECT (SELECT sum(id) FROM $schema.${name}() id), count(*) FROM $schema.parent`;
    expect(await compareNames(await db.session(), sql)).toBeUndefined();
  });

  test('or raises an error where ONLY cannot be known', async () => {
    const unclear = /cannot tell whether foreign table "parent" is read with ONLY/;
    await expect(db.query('SELECT * FROM fast.family(), fast.alone()')).rejects.toThrow(unclear);
    const client = await connectUnloaded(db);
    await expect(client.query('SELECT * FROM ONLY fast.parent')).rejects.toThrow(unclear);
    expect((await client.query('SELECT * FROM ONLY fast.parent')).rows).toEqual([{ id: 1 }]);
  });

  test('as the source of a write, in COPY and in a cursor', async () => {
    const client = await db.connect();
    await client.query(`
      INSERT INTO copied SELECT id FROM fast.t;
      WITH d AS (DELETE FROM copied USING fast.t WHERE copied.id = t.id AND t.id > 2 RETURNING 1) SELECT FROM d;
      MERGE INTO copied USING fast.t ON copied.id = t.id WHEN MATCHED THEN UPDATE SET id = t.amount * 10`);
    let text = '';
    await pipeline(
      client.query(copyTo('COPY (SELECT c.id FROM copied c, fast.t WHERE t.id = 1 ORDER BY 1) TO STDOUT')),
      async (chunks) => {
        for await (const chunk of chunks) text += chunk;
      },
    );
    expect(text).toBe('15\n30\n');

    await client.query('BEGIN; DECLARE c SCROLL CURSOR FOR SELECT id FROM fast.t ORDER BY id; MOVE 3 c');
    expect((await client.query('FETCH PRIOR c')).rows).toEqual([{ id: 2 }]);
    await client.end();
  });

  test("a point read uses the heap table's index", async () => {
    const { nodes } = await explain(await db.connect('enable_seqscan = off'), {
      sql: 'SELECT * FROM fast.t WHERE id = 3',
    });
    expect(nodes).toMatchObject([{ 'Node Type': 'Index Scan', 'Relation Name': 't' }]);
  });
});

describe('what a second name cannot do is refused', () => {
  const REFUSED = [
    'SELECT id FROM fast.t FOR UPDATE',
    'SELECT id FROM (SELECT id FROM fast.t) s FOR SHARE',
    'SELECT ctid FROM fast.t',
    'SELECT tableoid FROM fast.t',
  ];
  const WRITES = ['INSERT INTO fast.t (id) VALUES (99)', 'UPDATE fast.t SET id = 1', 'DELETE FROM fast.t'];

  test.each([...REFUSED, ...WRITES])('%s names the heap table', async (sql) => {
    await expect(db.query(sql)).rejects.toMatchObject({ code: '0A000', hint: 'Use its heap table, public.t.' });
  });

  test.each([...REFUSED, ...WRITES, 'TRUNCATE fast.t'])('%s, in the statement that loads the library', async (sql) => {
    const client = await connectUnloaded(db);
    await expect(client.query(sql)).rejects.toMatchObject({ code: '0A000' });
    await client.end();
  });

  test('a policy that reads its own foreign table raises instead of overflowing the stack', async () => {
    await db.query('CREATE TABLE loop (id int); ALTER TABLE loop ENABLE ROW LEVEL SECURITY');
    await nameTable(db, 'loop');
    await db.query('CREATE POLICY p ON loop USING (id IN (SELECT id FROM fast.loop))');
    const client = await db.connect('ROLE pg_read_all_data');
    await expect(client.query('SELECT * FROM fast.loop')).rejects.toMatchObject({ code: '54001' });
  });
});

test('ANALYZE of the whole database has nothing to warn of', async () => {
  const client = await db.connect();
  const notices: unknown[] = [];
  client.on('notice', ({ message }) => notices.push(message));
  await client.query('ANALYZE');
  expect(notices).toEqual([]);
});
