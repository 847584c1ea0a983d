import { comparisons, type Family, forEach, type ScalarKernel, spelled, spelledSharing } from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { padded, TYPMOD_HEADER, trimmed } from '../types/text.js';
import { native } from '../value.js';

function like(operator: 'LIKE' | 'NOT LIKE'): ScalarKernel {
  return (site, subject, pattern) => {
    if (!site.collation?.deterministic) return undefined;
    const text = padded(subject);
    // Without ESCAPE, DuckDB has much faster ways to match.
    if (pattern.constant?.includes('\\') === false) return native(site.type, `(${text} ${operator} ${pattern.sql})`);
    const shared = site.share(pattern.sql);
    // Whether PostgreSQL objects to a last backslash depends on how far the match got.
    const dangling = `suffix(replace(${shared}, '\\\\', ''), '\\')`;
    return native(site.type, raiseIf(dangling, `(${text} ${operator} ${shared} ESCAPE '\\')`));
  };
}

// A start before the first character uses up length in PostgreSQL, and counts from the end in DuckDB.
const anySubstring = spelledSharing((text, start, length) => {
  const left = `CASE WHEN ${start} < 1 THEN greatest(${cast(start, 'BIGINT')} + ${length} - 1, 0) ELSE ${length} END`;
  const value = `substring(${text}, greatest(${start}, 1), ${left})`;
  return `CASE WHEN ${start} IS NOT NULL AND ${length} IS NOT NULL THEN ${raiseIf(`${length} < 0`, value)} END`;
});
const plainSubstring = spelled((text, start, length) => `substring(${text}, ${start}, ${length})`);

const substring: ScalarKernel = (site, text, start, length) => {
  const plain = Number(start.constant ?? -1) >= 1 && Number(length.constant ?? -1) >= 0;
  return (plain ? plainSubstring : anySubstring)(site, text, start, length);
};

const suffixFrom = spelledSharing((text, start) => `substring(${text}, if(${start} < 1, 1, ${start}))`);

/** An explicit cast to a length, which cuts where an assignment would raise. */
function toLength(cut: (...args: Parameters<ScalarKernel>) => ReturnType<ScalarKernel>): ScalarKernel {
  return (site, value, typmod, explicit) =>
    explicit.constant === 't' && Number(typmod.constant) > TYPMOD_HEADER ? cut(site, value, typmod) : undefined;
}

export const text: Family = {
  scalars: {
    ...forEach(['text', 'bpchar', 'name'], (type) => ({
      [`${type}like(${type},text)`]: like('LIKE'),
      [`${type}nlike(${type},text)`]: like('NOT LIKE'),
    })),
    ...forEach(['substring', 'substr'], (name) => ({
      [`${name}(text,int4,int4)`]: substring,
      [`${name}(text,int4)`]: suffixFrom,
    })),
    ...forEach(['length', 'char_length', 'character_length'], (name) => ({
      [`${name}(text)`]: spelled((a) => cast(`length(${a})`, 'INTEGER')),
      [`${name}(bpchar)`]: (site, a) => native(site.type, cast(`length(${trimmed(a)})`, 'INTEGER')),
    })),
    'textcat(text,text)': spelled((a, b) => `(${a} || ${b})`),
    'text(bpchar)': (site, a) => native(site.type, trimmed(a)),
    'text(name)': spelled((a) => a),
    'varchar(varchar,int4,bool)': toLength((site, value, typmod) =>
      native(site.type, `substring(${value.sql}, 1, ${Number(typmod.constant) - TYPMOD_HEADER})`),
    ),
    'bpchar(bpchar,int4,bool)': toLength((site, value, typmod) => {
      const width = Number(typmod.constant) - TYPMOD_HEADER;
      const sql = `rtrim(substring(${value.sql}, 1, ${width}), ' ')`;
      return { type: site.type, encoding: { kind: 'trimmed', width }, sql, rest: [] };
    }),
  },
  comparisons: {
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
