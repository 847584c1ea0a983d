import { describe, expect, test } from 'vitest';
import { FORCED } from '../../../equiv/answer.js';
import { explain } from '../../../equiv/execution.js';
import type { Lookup } from '../../../protocol/calls.js';
import type { Query } from '../../../protocol/tree.js';
import { fileDatabase } from '../../support/database.js';
import { scriptedServer } from './scripted.js';
import { answering, cut, reply } from './scripted-server.js';
import { exprsIn, find } from './tree-walk.js';

const db = await fileDatabase();
await db.query(`
  CREATE TABLE t AS SELECT 1 AS a, 'x' AS s, now() AS at, '[]'::jsonb AS j;
  CREATE FUNCTION inverse(n int) RETURNS int STABLE LANGUAGE sql AS 'SELECT 100 / n FROM generate_series(1, 1)';
  CREATE FUNCTION counted(n int) RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) + n FROM t); END';
  CREATE FUNCTION slow(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN LOOP END LOOP; END';
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`);
const server = await scriptedServer(db);

/** The shim's answer to one lookup, or else why the child ran. */
async function answer(sql: string, lookup: (query: Query) => Lookup, body: string, options = {}, columns?: number[]) {
  let asked: Lookup;
  let answered: string | undefined;
  server.script = (call, line, attachments) => {
    if (call.call === 'plan') {
      asked = lookup(call.query);
      const [table] = call.query.ranges;
      const relations = columns && table?.kind === 'table' ? [{ range: table.id, columns }] : [];
      reply(line, { reply: 'plan', cuts: [cut({ relations })] });
    } else if (call.call === 'run') reply(line, { reply: 'lookup', lookup: asked }, body);
    else {
      [answered] = attachments;
      answering()(call, line, []);
    }
  };
  const { pushed, why } = await explain(await db.session(...FORCED), { sql, ...options });
  return pushed ? answered : why;
}

const columnsIn = (tree: unknown) => exprsIn(tree).flatMap((expr) => (expr.kind === 'column' ? [expr.id] : []));

function firstTarget({ targets }: Query): Lookup {
  return { kind: 'value', expr: targets[0]?.expr.id ?? 0, inputs: [...new Set(columnsIn(targets))] };
}

function lastRange({ ranges }: Query): Lookup {
  const range = ranges.at(-1);
  return { kind: 'rows', range: range?.kind === 'function' ? range.id : 0, inputs: columnsIn(range) };
}

test('a value is computed from its inputs and the parameters in place', async () => {
  expect(await answer('SELECT repeat(s, a) || $1 FROM t', firstTarget, '7,"a,",2\n8,,1\n', { params: ['!'] })).toBe(
    '7,t,"a,a,!"\n8,t,\n',
  );
});

test('an input may be any subexpression, and there may be none', async () => {
  const sql = 'SELECT to_hex(sum(a)), upper($1) FROM t';
  const options = { params: ['x'] };
  const value = (query: Query, at: number, ...inputs: number[]): Lookup => ({
    kind: 'value',
    expr: query.targets[at]?.expr.id ?? 0,
    inputs,
  });
  expect(await answer(sql, (q) => value(q, 0, find(q, 'sum').id), '1,255\n', options)).toBe('1,t,ff\n');
  expect(await answer(sql, (q) => value(q, 1), '1\n', options)).toBe('1,t,X\n');
  expect(await answer(sql, (q) => value(q, 0), '1\n', options)).toMatch(/needs more than its inputs/);
});

test("it is evaluated under the session's settings, and crosses under the canonical ones", async () => {
  const options = { settings: ["TimeZone = 'Asia/Kolkata'", "DateStyle = 'German'"] };
  const body = '1,2024-03-01 20:00:00+00\n';
  expect(await answer('SELECT at::text FROM t', firstTarget, body, options)).toBe('1,t,02.03.2024 01:30:00 IST\n');
  expect(await answer("SELECT date_trunc('day', at) FROM t", firstTarget, body, options)).toBe(
    '1,t,2024-03-01 18:30:00+00\n',
  );
});

test('an error fails only its own line, across batches', async () => {
  const inputs = Array.from({ length: 3072 }, (_, line) => (line % 1024 > 1020 ? 0 : line % 50));
  const body = inputs.map((n, line) => `${line},${n}\n`).join('');
  expect(await answer('SELECT inverse(a) FROM t', firstTarget, body)).toBe(
    inputs.map((n, line) => (n ? `${line},t,${Math.trunc(100 / n)}\n` : `${line},f,\n`)).join(''),
  );
});

test('a timeout is not taken for a failed line', async () => {
  const options = { settings: ["statement_timeout = '300ms'"] };
  expect(await answer('SELECT slow(a) FROM t', firstTarget, '1,1\n', options)).toMatch(/statement timeout/);
});

test('a volatile expression is refused', async () => {
  expect(await answer('SELECT a + random() FROM t', firstTarget, '1,1\n')).toMatch(/needs more than its inputs/);
});

test('a query inside a function uses the normal plan while the connection is busy', async () => {
  expect(await answer('SELECT counted(a) FROM t', firstTarget, '1,10\n')).toBe('1,t,11\n');
  expect(server.calls.map(({ call }) => call)).toEqual(['plan', 'run', 'resume']);
});

test('a function range gives numbered rows', async () => {
  expect(await answer('SELECT n FROM t, generate_series(1, a) n', lastRange, '1,2\n2,0\n3,\n')).toBe(
    '1,t,1,1\n1,t,2,2\n',
  );
  expect(await answer('SELECT 1 FROM t, jsonb_each(j)', lastRange, '1,"{""k"": 5}"\n2,7\n')).toBe(
    '1,t,1,k,5\n2,f,,,\n',
  );
  expect(await answer('SELECT 1 FROM t, jsonb_to_recordset(j) r (k int, l text)', lastRange, '1,"[{""k"":5}]"\n')).toBe(
    '1,t,1,5,\n',
  );
  expect(await answer('SELECT 1 FROM t, lower(s)', lastRange, '1,A\n2,\n')).toBe('1,t,1,a\n2,t,1,\n');
});

test('ranks are dense, under the collation named', async () => {
  const [caseless] = await db.query("SELECT 'caseless'::regcollation::oid AS oid");
  const rank = async (collation: number) => {
    const lines = await answer('TABLE t', () => ({ kind: 'rank', type: 25, collation }), '1,B\n2,a\n3,b\n4,c\n');
    return lines?.trim().split('\n').sort();
  };
  expect(await rank(100)).toEqual(['1,t,3', '2,t,1', '3,t,2', '4,t,4']);
  expect(await rank(caseless?.oid)).toEqual(['1,t,2', '2,t,1', '3,t,2', '4,t,3']);
});

describe('rows by address', () => {
  const read = async (kind: 'heap' | 'listings', body: string, columns = ['s'], table = 't', bytes = 1000) => {
    const [{ leaf } = {}] = await db.query('SELECT $1::regclass::oid AS leaf', [table]);
    return answer('SELECT a, s FROM t', () => ({ kind, leaf, columns, bytes }), body, {}, [1, 2]);
  };

  test('are those that the snapshot sees', async () => {
    const addresses = `1\n2\n65000\n${2 ** 40 + 1}\n`;
    expect(await read('heap', addresses, ['s', 'a'])).toBe('1,x,1\n');
    expect(await read('listings', addresses)).toBe('1,"1;x,1,0"\n');
  });

  test.for(['0\n', '65536\n', '2\n1\n', '1\n1\n', '-1\n', '\n', `${2 ** 50 + 1}\n`])('%j are refused', async (body) => {
    expect(await read('heap', body)).toMatch('ascending order');
  });

  test('are cut off at the limit, even within a row', async () => {
    expect(await read('heap', '1\n', ['s', 'a'], 't', 3)).toBe('1,x');
    expect(await read('listings', '1\n', ['s'], 't', 4)).toBe('1,"1');
  });

  test('hold nothing that the query does not read', async () => {
    for (const columns of [['j'], ['ctid'], ['absent']])
      expect(await read('heap', '1\n', columns)).toMatch('does not read');
    expect(await read('heap', '1\n', ['rolname'], 'pg_authid')).toMatch('does not read');
    expect(await read('listings', '1\n', ['a'])).toMatch('not text');
  });

  test('hold other columns only if the mirror does, and they are as the server knows them', async () => {
    await db.query('CREATE TABLE wide AS SELECT 1 AS a, 2 AS b, 3 AS secret; CREATE TABLE bare AS TABLE wide');
    await db.sift('add', 'wide', '--exclude-columns', 'secret');
    const readOther = async (table: string, column: string, facts: string) => {
      const [{ leaf } = {}] = await db.query('SELECT $1::regclass::oid AS leaf', [table]);
      const lookup = { kind: 'heap', leaf, columns: [column], facts: [facts], bytes: 1000 } as const;
      return answer(`SELECT x.a FROM ${table} x, t`, () => lookup, '1\n', {}, [1]);
    };
    expect(await readOther('wide', 'b', '2/23/-1/0/0')).toBe('1,2\n');
    expect(await readOther('wide', 'b', '2/20/-1/0/0')).toBe('');
    expect(await readOther('wide', 'secret', '3/23/-1/0/0')).toBe('');
    expect(await readOther('wide', 'ctid', '')).toBe('');
    expect(await readOther('bare', 'b', '2/23/-1/0/0')).toBe('');
  });
});
