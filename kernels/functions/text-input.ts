// Casts from text. DuckDB reads more spellings than PostgreSQL, so each cast first checks PostgreSQL's grammar.
import { type Family, forEach, type ScalarKernel, spelledSharing } from '../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../sql.js';

const BLANKS = '[ \\t\\n\\v\\f\\r]*';
const INTEGER = `${BLANKS}[+-]?[0-9]+${BLANKS}`;
const TRUE = `${BLANKS}([tT]([rR]([uU][eE]?)?)?|[yY]([eE][sS]?)?|[oO][nN]|1)${BLANKS}`;
const FALSE = `${BLANKS}([fF]([aA]([lL]([sS][eE]?)?)?)?|[nN][oO]?|[oO][fF][fF]?|0)${BLANKS}`;
const UUID = '[0-9a-fA-F]{4}(-?[0-9a-fA-F]{4}){7}';

function matches(text: Sql, pattern: string): Sql {
  return duck`regexp_full_match(${text}, ${quote(pattern)})`;
}

function reading(grammar: string, read: (text: Sql) => Sql): ScalarKernel {
  return spelledSharing((text) => raiseIf(duck`NOT ${matches(text, grammar)}`, read(text)));
}

export const textInput: Family = {
  scalars: forEach(['text', 'varchar'], (type) => ({
    [`${type}::int2`]: reading(INTEGER, (text) => cast(text, 'SMALLINT')),
    [`${type}::int4`]: reading(INTEGER, (text) => cast(text, 'INTEGER')),
    [`${type}::int8`]: reading(INTEGER, (text) => cast(text, 'BIGINT')),
    [`${type}::bool`]: reading(`${TRUE}|${FALSE}`, (text) => matches(text, TRUE)),
    [`${type}::uuid`]: reading(`${UUID}|\\{${UUID}\\}`, (text) => cast(text, 'UUID')),
  })),
};
