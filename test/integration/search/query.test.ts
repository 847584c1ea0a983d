// The analyzer and the query language, row by row and with no server.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fileDatabase } from '../../support/database.js';
import { Random } from '../differential/random.js';
import { matches } from './support.js';

const db = await fileDatabase();
const TEXT = 'The Café’s DAMAGED parcel, e-mail: Straße 12 (Ørsted) ΟΔΟΣ Привет';

test.for([
  ['parcel damaged', true],
  ['parcel AND lost', false],
  ['CAFE strasse orsted οδος ПРИВЕТ 12', true],
  ['cafe\u0301', true],
  ['parcels', false],
  ['the', true],
  ['lost OR parcel', true],
  ['lost or parcel', false],
  ['lost wet OR parcel', true],
  ['lost (wet OR parcel)', false],
  ['{lost parcel}^2.5 cafe^10000', true],
  ['{lost wet}', false],
  ['parcel NOT lost', true],
  ['NOT damaged parcel', false],
  ['parcel AND NOT (lost OR cafe)', false],
  ['"damaged parcel"', true],
  ['"parcel damaged"', false],
  ['e-mail', true],
  ['mail-e', false],
  ['par* *cel pa?cel CAFÉ* прив?т e-ma*', true],
  ['pa?el', false],
  ['/par(c|k)el/ /CAFÉ/', true],
  ['/^parcel$/ /^[^b]a.e$/ /^\\d{2}$/ /(?!lost)[a-z]{1,40}/', true],
  ['/arce/', false],
  ['parcle~2 parcl~ превет~1', true],
  ['parcle~1', false],
  ['mail:strasse', true],
  ['parcel !!!', true],
  ['“damaged parcel” „e mail“', true],
  ['“parcel damaged”', false],
  ['parcel 12”', true],
  ['parcel\u00a0damaged\u3000cafe', true],
  ['lost\u00a0OR\u202fparcel', true],
  [' parcel\r\ndamaged\t\r\n', true],
  ["cafe's café’s", true],
  ['parcel / cafe / 12 /', true],
  ['-parcel +damaged, & #12.', true],
  ['', false],
  ['...', false],
] as const)('%s gives %s', async ([query, expected]) => {
  expect(await matches(db, TEXT, query)).toBe(expected);
});

test.for(['йод', 'がっこう', '한국어', 'Việt', 'ǣr', 'क़लम', 'άλφα'])(
  '%s is one word, composed or not',
  async (word) => {
    const [composed, decomposed] = [word.normalize('NFC'), word.normalize('NFD')];
    expect(await matches(db, `a ${composed}, b`, `"a ${decomposed} b" ${decomposed}*`)).toBe(true);
    expect(await matches(db, `a ${decomposed}, b`, `"a ${composed} b" ${'?'.repeat([...composed].length)}*`)).toBe(
      true,
    );
  },
);

test('invisible characters hide no word', async () => {
  const flag = '\u{1F3F4}\u{E0067}\u{E0062}\u{E007F}';
  expect(await matches(db, `par\u00adcel ${flag}lost x${'\u0323\u0301'.repeat(5000)}`, '"parcel lost x"')).toBe(true);
});

test('NULL and lists follow SQL', async () => {
  const [row] = await db.query(`SELECT NULL @@> 'a' AS a, 'a' @@> NULL AS b, 'a' @@> ANY ('{b,a}') AS c,
    'a' @@> ANY ('{b,NULL}') AS d, 'a' @@> ANY ('{a,NULL}') AS e, NULL @@> ANY ('{}') AS f, 'a' @@> ANY (NULL) AS g`);
  expect(row).toEqual({ a: null, b: null, c: true, d: null, e: true, f: false, g: null });
});

test.for([
  ['Parcel? :) (damaged', true],
  ['12" parcel', true],
  ['~12 ^cafe /parcel {e-mail} *', true],
  ['"damaged parcel" “e mail”', true],
  ['“parcel damaged”', false],
  ['lost OR parcel', false],
  ['NOT lost', false],
  ['()', false],
] as const)('as plain text, %s gives %s', async ([typed, found]) => {
  expect(await db.query('SELECT $1 @@> sift.plain_query($2) AS found', [TEXT, typed])).toEqual([{ found }]);
});

test('each row may bring its own query', async () => {
  const rows = await db.query("SELECT 'a b' @@> query AS found FROM unnest('{a,a,c,c,a,NULL,b}'::text[]) query");
  expect(rows.map(({ found }) => found)).toEqual([true, true, false, false, true, null, true]);
});

test('the operator works where no planner hook sees it', async () => {
  await db.query(
    "CREATE TABLE checked (note text CHECK (note @@> 'fine NOT bad')); INSERT INTO checked VALUES ('Fine')",
  );
  await expect(db.query("INSERT INTO checked VALUES ('fine, bad')")).rejects.toMatchObject({ code: '23514' });
});

test.for([
  ['a OR NOT b', 6],
  ['é (NOT b)', 4],
  ['a (b', 3],
  ['“é”\u00a0(b', 5],
  ['a) b', 2],
  ['a AND', 6],
  ['a "b c', 3],
  ['{a OR b}', 4],
  ['a^10001', 3],
  ['a~7', 3],
  ['a /(b/', 3],
  ['/(a)\\1/', 1],
  ['/((a?){40}){40}/', 1],
  ['/(\\y.?){60}/', 1],
  ['/a{255}b{255}/ /c{255}d{255}/', 16],
  ['/(^|$|.?){13}/', 1],
  ['/a)|(b/', 1],
  ['a '.repeat(257), 513],
  [`${'('.repeat(33)}a${')'.repeat(33)}`, 33],
  [`"${'a '.repeat(129)}"`, 1],
] as const)('malformed query %# names its position', async ([query, position]) => {
  await expect(matches(db, 'a', query)).rejects.toMatchObject({ code: '42601', internalPosition: String(position) });
});

test('the largest queries are accepted', async () => {
  for (const query of ['a '.repeat(256), `${'('.repeat(32)}a${')'.repeat(32)}`, `"${'a '.repeat(128)}"`]) {
    expect(await matches(db, 'a '.repeat(128), query)).toBe(true);
  }
});

test('memory grows neither with terms times words, nor with punctuation', async () => {
  const session = await db.connect();
  const [{ pid }] = (await session.query("SELECT pg_backend_pid() AS pid, 'a' @@> 'a'")).rows;
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
  const before = peak();
  await session.query(`SELECT repeat('word ', 10000) @@> (repeat('x* wxyz~1 ', 100) || repeat('! ', 100000))`);
  expect(peak() - before).toBeLessThan(20);
});

test('a cancel while regular expressions are compiled is no syntax error', async () => {
  const session = await db.connect('statement_timeout = 100');
  const sql = `SELECT 'a' @@> ANY (array_fill('/(a?){250}/'::text, '{100000}'))`;
  await expect(session.query(sql)).rejects.toMatchObject({ code: '57014' });
});

/** `level` is 0 for an OR, 1 for an AND and 2 for an item. */
type Written = { text: string; level: number; holds: (words: string) => boolean };

/** Over texts whose words are single letters, with only the parentheses that precedence needs. */
function written(random: Random, depth: number): Written {
  if (depth === 0 || random.chance(0.2)) {
    const [a, b] = [random.pick([...'abcd']), random.pick([...'abcd'])];
    const forms = [
      [a, a],
      [`${a.toUpperCase()}^2`, a],
      [`${a}*`, a],
      [`${a}~0`, a],
      [`"${a} ${b}"`, a + b],
      [`${a}-${b}`, a + b],
      [`/${a}|${b}/`, `${a}|${b}`],
      [`{${a} ! ${b}}`, `${a}|${b}`],
    ] as const;
    const [text, pattern] = random.pick(forms);
    return { text, level: 2, holds: (words) => new RegExp(pattern).test(words) };
  }
  const [a, b] = [written(random, depth - 1), written(random, depth - 1)];
  const within = (level: number, part: Written) => (part.level < level ? `(${part.text})` : part.text);
  const and = random.pick([' ', ' AND ', ' , ']);
  return random.pick<Written>([
    { text: `${a.text} OR ${b.text}`, level: 0, holds: (words) => a.holds(words) || b.holds(words) },
    { text: within(1, a) + and + within(1, b), level: 1, holds: (words) => a.holds(words) && b.holds(words) },
    { text: `${within(1, a)}${and}NOT ${within(2, b)}`, level: 1, holds: (words) => a.holds(words) && !b.holds(words) },
    { text: `NOT ${within(2, b)}${and}${within(1, a)}`, level: 1, holds: (words) => a.holds(words) && !b.holds(words) },
  ]);
}

test('random queries mean what their trees do', async () => {
  const random = new Random(process.env.SIFT_TEST_SEED ?? '1');
  const cases = random.some(2000, 2000, () => {
    const { text: query, holds } = written(random, 3);
    const words = random.some(0, 6, () => random.pick([...'abcd']));
    return { query, words: words.join(' '), found: holds(words.join('')) };
  });
  const sql = `SELECT * FROM json_to_recordset($1) cases (query text, words text, found bool)
    WHERE (words @@> query) IS DISTINCT FROM found`;
  expect(await db.query(sql, [JSON.stringify(cases)])).toEqual([]);
});

test('a phrase lies within one field, and weights name fields', async () => {
  const found = async (query: string) =>
    (await db.query(`SELECT sift.sections(a, b) @@> ${query} AS found FROM (VALUES ('x y', 'z')) t (a, b)`))[0]?.found;
  for (const query of ["'x z'", "sift.field_query('x b:z', 'a')"]) expect(await found(query), query).toBe(true);
  for (const query of [`'"y z"'`, "'b:x'", "sift.field_query('z', 'a')"]) expect(await found(query), query).toBe(false);
  await expect(found("sift.field_query('x', 'c')")).rejects.toMatchObject({ code: '42601' });
  await expect(found("ALL ('{x}')")).rejects.toMatchObject({ code: '0A000' });
});

test('any text is either a query or a syntax error', async () => {
  const pieces = [
    ...'(){}"/\\^~*?:,.-[]|+ \t\u001d019aé\u0301ßﬃ’“”\u00a0\u1161😀中',
    ' AND ',
    ' OR ',
    ' NOT ',
    'a:',
    ' b ',
    'x'.repeat(300),
  ];
  await db.query(`CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN RETURN (SELECT sift.sections(a, b) @@> query FROM (VALUES ('a é 0', query)) t (a, b));
    EXCEPTION WHEN syntax_error THEN
      ASSERT substring(SQLERRM FROM 'position (\\d+)')::int BETWEEN 1 AND length(query) + 1, query;
      RETURN 'malformed';
    END $$; SELECT setseed(0.5)`);
  const [outcomes] = await db.query(
    `SELECT array_agg(DISTINCT outcome(query)) AS parsed, array_agg(DISTINCT outcome(sift.plain_query(query))) AS plain
     FROM generate_series(1, $2) n, LATERAL (
       SELECT string_agg(($1::text[])[1 + floor(random() * cardinality($1))], '') AS query FROM generate_series(0, n % 12)) q`,
    [pieces, Number(process.env.SIFT_TEST_QUERIES ?? 10_000)],
  );
  expect(outcomes).toEqual({ parsed: ['false', 'malformed', 'true'], plain: ['false', 'true'] });
});

test('a program that the parser did not write is refused', async () => {
  for (const program of ['{}', '{"a 0 0 x","& 2 0 "}', '{"a 0 0 x","w 5 1 a"}', '{"a 0 0 x","f 0 1 "}', '{x,y}']) {
    await expect(db.query("SELECT sift.matches($1, 'a'::text)", [program])).rejects.toMatchObject({ code: '22023' });
  }
});
