// Gives DuckDB a long list of constants as one string. As an expression each, they would take far longer to write, to
// parse and to plan than to use.
import { bound, cast, duck, type Sql } from './sql.js';

/** Up to this many constants are written out. DuckDB can then skip row groups by each of them. */
const LONGEST_WRITTEN_LIST = 256;

export function isLongList(items: readonly unknown[]): boolean {
  return items.length > LONGEST_WRITTEN_LIST;
}

/** The texts as a VARCHAR[]. */
export function textList(texts: readonly (string | null)[]): Sql {
  return duck`from_json(${cast(bound(JSON.stringify(texts)), 'VARCHAR')}, '["VARCHAR"]')`;
}
