// Bounds how much SQL one translation may write. An operand is repeated in the guards of those after it, so SQL can
// grow with the square of a query's length, or exponentially with its depth. Writing that much would hold up the
// server, and DuckDB cannot be stopped while it parses.
import { Decline } from '../../kernels/decline.js';
import type { Sql } from '../../kernels/sql.js';

/** Both limits are in characters. A piece of SQL is counted again in each larger piece that holds it. */
const LONGEST_PIECE = 1_000_000;
const MOST_WRITTEN = 8_000_000;

/** Unlike other declines, this ends the search for a cut: each further attempt could cost as much. */
export class TooComplex extends Decline {
  constructor() {
    super('too-complex', 'the query is too large to translate');
  }
}

/** Throws TooComplex if the text is too long to be part of one piece of SQL. */
export function requireShort(text: string): void {
  if (text.length > LONGEST_PIECE) throw new TooComplex();
}

export class Budget {
  private written = 0;

  /** Counts `sql` against the limits and returns it. Throws TooComplex past either. */
  spend(sql: Sql): Sql {
    this.written += sql.text.length;
    requireShort(sql.text);
    if (this.written > MOST_WRITTEN) throw new TooComplex();
    return sql;
  }
}
