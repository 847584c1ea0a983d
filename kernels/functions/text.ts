// Kernels for the functions, casts and comparisons of text, varchar and char(n). Case and matching have files of their
// own.
import {
  type CallSite,
  comparisons,
  entriesFor,
  type Family,
  nativeKernel,
  type ScalarKernel,
  sharingKernel,
} from '../kernel.js';
import { cast, duck, joinSql, raiseIf, type Sql, sqlName } from '../sql.js';
import { isAscii, padded, TYPMOD_HEADER, trimmed } from '../types/text.js';
import { native, type Value } from '../value.js';

// A start before the first character uses up length in PostgreSQL, and counts from the end in DuckDB.
const anySubstring = sharingKernel((text, start, length) => {
  const left = duck`CASE WHEN ${start} < 1 THEN greatest(${cast(start, 'BIGINT')} + ${length} - 1, 0) ELSE ${length} END`;
  const value = duck`substring(${text}, greatest(${start}, 1), ${left})`;
  return duck`CASE WHEN ${start} IS NOT NULL AND ${length} IS NOT NULL THEN ${raiseIf(duck`${length} < 0`, value)} END`;
});
const plainSubstring = nativeKernel((text, start, length) => duck`substring(${text}, ${start}, ${length})`);

const substring: ScalarKernel = (site, text, start, length) => {
  const plain = Number(start.constant ?? -1) >= 1 && Number(length.constant ?? -1) >= 0;
  return (plain ? plainSubstring : anySubstring)(site, text, start, length);
};

const suffixFrom = sharingKernel((text, start) => duck`substring(${text}, if(${start} < 1, 1, ${start}))`);

/**
 * A cast to a length, such as `varchar(3)`. Only an explicit one has a kernel: it cuts the text, where an assignment
 * would raise.
 */
function toLength(cut: (...args: Parameters<ScalarKernel>) => ReturnType<ScalarKernel>): ScalarKernel {
  return (site, value, typmod, explicit) =>
    explicit.constant === 't' && Number(typmod.constant) > TYPMOD_HEADER ? cut(site, value, typmod) : undefined;
}

/**
 * The longest text that padding or repeating may make. DuckDB builds a few thousand at once, outside its memory limit.
 */
const LONGEST = 100_000;

/**
 * Makes a kernel refuse a nondeterministic collation, under which PostgreSQL raises an error for a search in a text.
 */
function searching(kernel: ScalarKernel): ScalarKernel {
  return (site, ...args) => (site.collation?.deterministic ? kernel(site, ...args) : undefined);
}

const position = searching(nativeKernel((text, part) => cast(duck`strpos(${text}, ${part})`, 'INTEGER')));

const splitPart = sharingKernel((text, separator, field) => {
  const whole = duck`CASE WHEN ${field} IN (1, -1) THEN ${text} WHEN ${field} IS NOT NULL THEN left(${text}, 0) END`;
  return raiseIf(
    duck`${field} = 0`,
    duck`if(${separator} = '', ${whole}, split_part(${text}, ${separator}, ${field}))`,
  );
});

function padding(name: string): ScalarKernel {
  return sharingKernel((text, length, fill) => {
    const cut = duck`left(${text}, if(${length} < 0, 0, ${length}))`;
    return raiseIf(
      duck`${length} > ${LONGEST}`,
      duck`if(${fill} = '', ${cut}, ${sqlName(name)}(${text}, ${length}, ${fill}))`,
    );
  });
}

/**
 * DuckDB's own reverse keeps combining marks with their letters and PostgreSQL's does not, so it serves only for ASCII.
 */
const reverse = sharingKernel(
  (text) => duck`if(${isAscii(text)}, reverse(${text}), array_to_string(list_reverse(string_split(${text}, '')), ''))`,
);

/** A kernel such as concat, which joins its arguments as their output functions print them. */
function joining(toSql: (texts: Sql) => Sql): ScalarKernel {
  return (site, ...args) => {
    const texts = args.map((arg) => outputOf(site, arg));
    return texts.every((text) => text !== undefined) ? native(site.type, toSql(joinSql(texts))) : undefined;
  };
}

/** What the value's output function prints. Undefined if no kernel can write that. */
export function outputOf(site: CallSite, value: Value): Sql | undefined {
  if (['text', 'varchar', 'name', 'bpchar', 'unknown'].includes(value.type.name)) return padded(value);
  if (value.type.name === 'bool') return duck`left(${cast(value.sql, 'VARCHAR')}, 1)`;
  return site.output(value);
}

/** `||` casts its other operand to text. For bool and char(n), that differs from what their output functions print. */
const anyConcatenation: ScalarKernel = (site, ...args) => {
  const texts = args.map((arg) => {
    if (arg.type.name === 'bool') return cast(arg.sql, 'VARCHAR');
    return arg.type.name === 'bpchar' ? trimmed(arg) : outputOf(site, arg);
  });
  return texts.every((text) => text !== undefined) ? native(site.type, duck`(${joinSql(texts, ' || ')})`) : undefined;
};

export const text: Family = {
  scalars: {
    ...entriesFor(['substring', 'substr'], (name) => ({
      [`${name}(text,int4,int4)`]: substring,
      [`${name}(text,int4)`]: suffixFrom,
    })),
    ...entriesFor(['length', 'char_length', 'character_length'], (name) => ({
      [`${name}(text)`]: nativeKernel((a) => cast(duck`length(${a})`, 'INTEGER')),
      [`${name}(bpchar)`]: (site, a) => native(site.type, cast(duck`length(${trimmed(a)})`, 'INTEGER')),
    })),
    'textcat(text,text)': nativeKernel((a, b) => duck`(${a} || ${b})`),
    'anytextcat(anynonarray,text)': anyConcatenation,
    'textanycat(text,anynonarray)': anyConcatenation,
    'concat(any)': joining((texts) => duck`concat(${texts})`),
    'concat_ws(text,any)': joining((texts) => duck`concat_ws(${texts})`),
    'left(text,int4)': nativeKernel((a, count) => duck`left(${a}, ${count})`),
    // Releases of PostgreSQL differ on the smallest count, which overflows when negated.
    'right(text,int4)': sharingKernel((a, count) => raiseIf(duck`${count} = -2147483648`, duck`right(${a}, ${count})`)),
    'strpos(text,text)': position,
    'position(text,text)': position,
    'starts_with(text,text)': searching(nativeKernel((a, prefix) => duck`starts_with(${a}, ${prefix})`)),
    'replace(text,text,text)': searching(nativeKernel((a, from, to) => duck`replace(${a}, ${from}, ${to})`)),
    'split_part(text,text,int4)': searching(splitPart),
    'translate(text,text,text)': nativeKernel((a, from, to) => duck`translate(${a}, ${from}, ${to})`),
    ...entriesFor(Object.entries({ btrim: 'trim', ltrim: 'ltrim', rtrim: 'rtrim' } as const), ([name, own]) => ({
      [`${name}(text)`]: nativeKernel((a) => duck`${own}(${a}, ' ')`),
      [`${name}(text,text)`]: nativeKernel((a, characters) => duck`${own}(${a}, ${characters})`),
    })),
    ...entriesFor(['lpad', 'rpad'], (name) => ({
      [`${name}(text,int4,text)`]: padding(name),
      [`${name}(text,int4)`]: (site, a, length) => padding(name)(site, a, length, native(a.type, duck`' '`)),
    })),
    'repeat(text,int4)': sharingKernel((a, count) =>
      raiseIf(duck`strlen(${a}) * ${count} > ${LONGEST}`, duck`repeat(${a}, ${count})`),
    ),
    'reverse(text)': reverse,
    'octet_length(text)': nativeKernel((a) => cast(duck`strlen(${a})`, 'INTEGER')),
    'ascii(text)': nativeKernel((a) => duck`ascii(${a})`),
    'md5(text)': nativeKernel((a) => duck`md5(${a})`),
    'text(bpchar)': (site, a) => native(site.type, trimmed(a)),
    'text(name)': nativeKernel((a) => a),
    'varchar(varchar,int4,bool)': toLength((site, value, typmod) =>
      native(site.type, duck`substring(${value.sql}, 1, ${Number(typmod.constant) - TYPMOD_HEADER})`),
    ),
    'bpchar(bpchar,int4,bool)': toLength((site, value, typmod) => {
      const width = Number(typmod.constant) - TYPMOD_HEADER;
      const sql = duck`rtrim(substring(${value.sql}, 1, ${width}), ' ')`;
      return { type: site.type, encoding: { kind: 'trimmed', width }, sql, rest: [] };
    }),
  },
  comparisons: {
    'citext_eq(citext,citext)': { operator: '=' },
    'citext_ne(citext,citext)': { operator: '<>' },
    ...comparisons('bpchar*(bpchar,bpchar)'),
    ...comparisons('name*(name,name)'),
    ...comparisons('name*text(name,text)'),
    ...comparisons('text*name(text,name)'),
    'texteq(text,text)': { operator: '=' },
    'textne(text,text)': { operator: '<>' },
    'text_lt(text,text)': { operator: '<' },
    'text_le(text,text)': { operator: '<=' },
    'text_gt(text,text)': { operator: '>' },
    'text_ge(text,text)': { operator: '>=' },
  },
};
