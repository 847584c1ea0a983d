// Has PostgreSQL read the few rows of a shortlist from the heap; see shortlist.ts. Their values go into the SQL itself.
import { bound, cast, duck } from '../../kernels/sql.js';
import { decode } from '../../kernels/storage.js';
import { native, type Rows, type Value } from '../../kernels/value.js';
import { type Line, parseCsv } from '../../mirror/csv.js';
import { BOOL, FLOAT8 } from '../../protocol/builtins.js';
import type { HeapRead, Lookup } from '../../protocol/calls.js';
import type { ReadHeap } from '../lookup-client.js';
import type { Input } from '../recipe.js';
import type { Analyzer } from './program.js';
import type { ReadListings, Scores } from './shortlist.js';

/** With more rows than this, a join in DuckDB is as quick, and reads no heap. */
const MOST_ROWS = 1024;
const MOST_LISTING_BYTES: number = 2 ** 20;
/** A limit on the rows' text over all the leaves of a scan, because the translator limits the length of SQL. */
const MOST_CHARACTERS: number = 2 ** 17;

/** A column of the table, or else the search's outcome for the row. */
export type OutputColumn = Input | 'match' | 'score';

export class HeapReader {
  private charactersLeft: number = MOST_CHARACTERS;

  constructor(private readonly readHeap: ReadHeap) {}

  listings(leaf: number, fields: readonly Input[], { stem }: Analyzer): ReadListings {
    const columns = fields.map(({ name }) => name);
    const lookup = { kind: 'listings', leaf, columns, bytes: MOST_LISTING_BYTES, stem: stem || undefined } as const;
    return async (addresses) => {
      const lines = await this.read(lookup, addresses);
      return lines && new Map(lines.map(([address, ...listings]) => [Number(address), listings]));
    };
  }

  /** The rows at the addresses of `scores`. Undefined if they are too many or too long. */
  async rows(leaf: number, scores: Scores, wanted: readonly OutputColumn[]): Promise<Rows | undefined> {
    const columns = wanted.flatMap((each) => (typeof each === 'string' ? [] : each.name));
    const addresses = [...scores.keys()];
    const lookup = { kind: 'heap', leaf, columns, bytes: this.charactersLeft } as const;
    const rows =
      columns.length > 0 ? await this.read(lookup, addresses) : addresses.map((address) => [String(address)]);
    if (!rows) return undefined;
    // The score takes the address's place.
    const lines = rows.map((row) => row.with(0, String(scores.get(Number(row[0])))));
    const data = cast(bound(JSON.stringify(lines)), 'VARCHAR');
    if (data.text.length > this.charactersLeft) return undefined;
    this.charactersLeft -= data.text.length;

    const valueFor = (each: OutputColumn): Value => {
      if (each === 'match') return native(BOOL, duck`true`);
      if (each === 'score') return native(FLOAT8, cast(duck`line[1]`, 'DOUBLE'));
      return decode(each.type, each.encoding, duck`line[${columns.indexOf(each.name) + 2}]`);
    };
    return { from: duck`(SELECT unnest(from_json(${data}, '[["VARCHAR"]]')) AS line)`, values: wanted.map(valueFor) };
  }

  /** Each line starts with its address. */
  private async read(lookup: Lookup & HeapRead, addresses: readonly number[]): Promise<readonly Line[] | undefined> {
    if (addresses.length > MOST_ROWS) return undefined;
    const answer = await this.readHeap(
      lookup,
      addresses.toSorted((a, b) => a - b),
    );
    if (answer.length >= lookup.bytes) return undefined;
    const lines = parseCsv(answer);
    if (lines.length !== addresses.length) throw new RangeError('the heap lacks a row that a search has found');
    return lines;
  }
}
