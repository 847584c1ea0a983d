// Kernels for casts from text to integers, booleans and uuids. DuckDB accepts more forms than PostgreSQL, so each cast
// first checks the text against PostgreSQL's grammar.
import { entriesFor, type Family, type ScalarKernel, sharingKernel } from '../kernel.js';
import { cast, duck, quote, raiseIf, type Sql } from '../sql.js';

const BLANKS = '[ \\t\\n\\v\\f\\r]*';
const INTEGER = `${BLANKS}[+-]?[0-9]+${BLANKS}`;
const TRUE = `${BLANKS}([tT]([rR]([uU][eE]?)?)?|[yY]([eE][sS]?)?|[oO][nN]|1)${BLANKS}`;
const FALSE = `${BLANKS}([fF]([aA]([lL]([sS][eE]?)?)?)?|[nN][oO]?|[oO][fF][fF]?|0)${BLANKS}`;
const UUID = '[0-9a-fA-F]{4}(-?[0-9a-fA-F]{4}){7}';

function matches(text: Sql, pattern: string): Sql {
  return duck`regexp_full_match(${text}, ${quote(pattern)})`;
}

function checkedCast(grammar: string, read: (text: Sql) => Sql): ScalarKernel {
  return sharingKernel((text) => raiseIf(duck`NOT ${matches(text, grammar)}`, read(text)));
}

export const textInput: Family = {
  scalars: entriesFor(['text', 'varchar'], (type) => ({
    [`${type}::int2`]: checkedCast(INTEGER, (text) => cast(text, 'SMALLINT')),
    [`${type}::int4`]: checkedCast(INTEGER, (text) => cast(text, 'INTEGER')),
    [`${type}::int8`]: checkedCast(INTEGER, (text) => cast(text, 'BIGINT')),
    [`${type}::bool`]: checkedCast(`${TRUE}|${FALSE}`, (text) => matches(text, TRUE)),
    [`${type}::uuid`]: checkedCast(`${UUID}|\\{${UUID}\\}`, (text) => cast(text, 'UUID')),
  })),
};
