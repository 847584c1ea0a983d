// Of the live rows' index, just the postings that one search can need. Each write makes other live rows, and DuckDB
// would take several times as long as the search to index them all.
import { bound, duck, quote, type Sql } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { RowListing } from './analyzer-client.js';
import type { Segment } from './corpus.js';
import { added } from './counts.js';
import { entriesIn } from './listing.js';
import { isLiteral, type Term, WILDCARD } from './program.js';
import { dictionaryOf, prefixOf } from './tables.js';

/**
 * A limit on the beginnings of words. Each is looked for in each listing, and meanwhile the server answers no other
 * call.
 */
const MOST_BEGINNINGS = 32;
const MOST_LINES = 16_384;
/** Postings of up to this many characters go into the SQL itself, which is quicker than creating a table. */
const LONGEST_INLINE = 2048;

/**
 * The texts with which the listing entries that the terms can need begin. Undefined if the terms may need any entry.
 */
export function beginningsOf(terms: readonly Term[]): readonly string[] | undefined {
  const beginnings = terms.flatMap((term) => {
    if (isLiteral(term)) return term.text.split(' ').map((word) => `${word},`);
    return term.form === WILDCARD ? prefixOf(term.text) : '';
  });
  return beginnings.length > MOST_BEGINNINGS || beginnings.includes('') ? undefined : beginnings;
}

function postingsFromJson(json: Sql): Sql {
  return duck`(SELECT line[1] AS word, CAST(line[2] AS INTEGER) AS frequency, line[3] AS positions,
      CAST(line[4] AS INTEGER) AS length, CAST(line[5] AS BIGINT) AS address, address AS place
    FROM (SELECT unnest(from_json(${json}, '[["VARCHAR"]]')) AS line))`;
}

async function tableOf(workspace: Workspace, json: string): Promise<Sql> {
  if (json.length <= LONGEST_INLINE) return postingsFromJson(quote(json));
  return workspace.cachedTable(['excerpt', json], async (create, table) => {
    await workspace.run(duck`${create} AS ${postingsFromJson(bound(json))}`);
    return table;
  });
}

/** A segment with the rows' entries that have one of the beginnings. Undefined if those are too many. */
export async function excerptOf(
  workspace: Workspace,
  rows: readonly RowListing[],
  beginnings: readonly string[],
): Promise<Segment | undefined> {
  const lines: (readonly string[])[] = [];
  for (const { address, listing, length } of rows) {
    for (const entry of entriesIn(listing, beginnings)) lines.push([...entry, String(length), address]);
    if (lines.length > MOST_LINES) return undefined;
  }
  const postings = await tableOf(workspace, JSON.stringify(lines));
  return {
    kind: 'excerpt',
    part: undefined,
    rows: Math.min(rows.length, lines.length),
    postings,
    dictionary: duck`(${dictionaryOf(postings)})`,
    totals: new Map([
      ['documents', rows.length],
      ['words', total(rows.map(({ length }) => length))],
    ]),
    counts: added(
      new Map(),
      lines.map((line) => [at(line, 0), 1]),
    ),
  };
}
