import { expect, test } from 'vitest';
import { evalOnce, hoistSubqueries } from '../../../kernels/lambdas.js';
import {
  bound,
  cast,
  columnRef,
  duck,
  joinSql,
  quote,
  raiseIf,
  sqlName,
  subquery,
  tableIn,
} from '../../../kernels/sql.js';

const [a, b] = [columnRef('v1'), columnRef('v2')];

test('SQL knows its columns, its checks and its subqueries, however deeply they lie', () => {
  const checked = cast(raiseIf(duck`${b} = 0`, duck`${a} // ${b}`), 'BIGINT');
  const whole = duck`coalesce(${[checked, subquery(duck`SELECT 1`)]})`;
  expect(whole.columns.toSorted()).toEqual(['v1', 'v2', 'v2']);
  expect(whole).toMatchObject({ mayRaise: true, hasSubquery: true });
  expect(checked).toMatchObject({ mayRaise: true, hasSubquery: false, castTo: 'BIGINT' });
  expect(duck`${a} + 1`).toMatchObject({ mayRaise: false, hasSubquery: false });
});

test('a text that looks like SQL is only a text', () => {
  const lookalike = quote("v3 (SELECT 'inexact'::BOOLEAN) $1 g1.rows");
  const sql = duck`${a} = ${lookalike}`;
  expect(sql.text).toBe("v1 = 'v3 (SELECT ''inexact''::BOOLEAN) $1 g1.rows'");
  expect(sql).toMatchObject({ columns: ['v1'], mayRaise: false, hasSubquery: false });
  expect(sql.parameterised()).toEqual({ text: sql.text, values: [] });
  expect(hoistSubqueries([lookalike], (operand) => operand)).toBe(lookalike);
});

test('bound values are part of the text, by which results are cached, and become parameters in order', () => {
  const among = (...words: string[]) => duck`${a} IN (${words.map(bound)}) AND ${b} = ${quote('kept')}`;
  expect(among("it's", 'x').text).toBe("v1 IN ('it''s', 'x') AND v2 = 'kept'");
  expect(among("it's", 'x').parameterised()).toEqual({
    text: "v1 IN ($1::VARCHAR, $2::VARCHAR) AND v2 = 'kept'",
    values: ["it's", 'x'],
  });
  expect(among('x').equals(among('y'))).toBe(false);
});

test('tables can be renamed without touching a text that spells their name', () => {
  const sql = duck`FROM ${tableIn('g1', 'rows')} WHERE ${a} = ${quote('g1.rows')}`;
  const renamed = sql.render((each) => (each.kind === 'table' ? tableIn('sift_ab', each.name) : undefined));
  expect(renamed).toBe("FROM sift_ab.rows WHERE v1 = 'g1.rows'");
});

test('a string counts as one character of the size', () => {
  expect(duck`f(${quote('x'.repeat(1000))}, 'in the template')`.size).toBe('f(., .)'.length);
});

test('only a name is used in place of a variable', () => {
  const twice = (sql: typeof a) => evalOnce(sql, 'x', (x) => duck`${x} * ${x}`).text;
  expect(twice(a)).toBe('v1 * v1');
  expect(twice(duck`abs(${a})`)).toBe('list_transform([abs(v1)], lambda x: x * x)[1]');
});

test('SQL cannot be used as a string, nor any text as a name', () => {
  expect(() => `abs(${a})`).toThrow(/used as a string/);
  expect(() => [a, b].join(', ')).toThrow(/used as a string/);
  expect(() => duck`LIKE '%${quote('x')}%'`).toThrow(/inside quotes/);
  expect(() => sqlName('a; b')).toThrow(/generated name/);
  expect(joinSql([a, b], ' + ').text).toBe('v1 + v2');
});
