// Joins the hits of one part, or of live rows, to the columns that the plan reads.
import { at, native, partsOf, type Rows, type Value } from '../../kernels/value.js';
import { keptRows } from '../../mirror/leaf.js';
import { BOOL, FLOAT8 } from '../../protocol/builtins.js';
import type { ColumnId } from '../../translate/plan.js';
import { type Segment, visible } from './corpus.js';
import { type Hits, listed, selectOf } from './hits.js';
import type { Item, Search } from './plan.js';
import { programOf } from './program.js';

const NO_HITS: Hits = listed('SELECT 0::BIGINT AS place, 0::BIGINT AS address, 0::DOUBLE AS score WHERE false', 0);

/** What one search found here. */
export interface SearchHits {
  readonly search: Search;
  readonly hits: Hits | undefined;
  /** Whether a hit's place is its rowid. */
  readonly isPlaced: boolean;
  /** The part's columns that the table of common words holds too. */
  readonly copies: readonly string[];
}

export interface SearchedRows extends Pick<Segment, 'part'> {
  readonly from: string;
  columnOf(column: ColumnId): Value;
}

function bestOf(hits: string, most: number, { best }: Search): string {
  if (!best || most <= best.count) return hits;
  const leaders = (table: string): string => `(FROM ${table} ORDER BY score DESC, place LIMIT ${best.count})`;
  if (!best.ties) return leaders(hits);
  return `(WITH hits AS MATERIALIZED (FROM ${hits}) FROM hits WHERE score >= (SELECT min(score) FROM ${leaders('hits')}))`;
}

function outcome(kind: 'match' | 'score', search: Search, score: string, { columnOf }: SearchedRows): Value {
  const [type, hit, miss] = kind === 'match' ? [BOOL, 'true', 'false'] : [FLOAT8, score, '0'];
  if (search.required) return native(type, hit);
  const textless = search.fields.map((field) => `${columnOf(field).sql} IS NULL`).join(' AND ');
  const isNull = { textless, all: 'true', none: kind === 'match' ? 'false' : textless }[
    programOf(search.program).nulls
  ];
  return native(type, `(CASE WHEN ${score} IS NOT NULL THEN ${hit} WHEN NOT (${isNull}) THEN ${miss} END)`);
}

/** The hits, if they have all that the plan reads. */
function hitsAlone(source: SearchedRows, findings: readonly SearchHits[], items: readonly Item[]): string | undefined {
  const { search, hits = NO_HITS, copies } = at(findings, 0);
  const columns = items.flatMap((item) => (item.kind === 'plain' ? partsOf(source.columnOf(item.column)) : []));
  const isCopied = (column: string): boolean => hits.kind !== 'listed' && copies.includes(column);
  if (findings.length > 1 || !search.required || !columns.every(isCopied)) return undefined;
  return `${visible(`(${selectOf(hits, columns)})`, source)} h0`;
}

function hitsWithRows(source: SearchedRows, findings: readonly SearchHits[]): string {
  const isFiltered = findings.some(({ search }) => search.required);
  const all = source.part && !isFiltered ? keptRows(source.part).from : source.from;
  const joins = findings.map(({ search, hits = NO_HITS, isPlaced }, index) => {
    const found = `(${selectOf(hits)})`;
    // Only a bare table has a rowid.
    const on = isPlaced && !all.startsWith('(') ? `t.rowid = h${index}.place` : `t.address = h${index}.address`;
    const table = search.required ? `JOIN ${bestOf(visible(found, source), hits.most, search)}` : `LEFT JOIN ${found}`;
    return `${table} h${index} ON ${on}`;
  });
  return [`${all} t`, ...joins].join(' ');
}

export function armOf(source: SearchedRows, findings: readonly SearchHits[], items: readonly Item[]): Rows {
  const scoreOf = (search: Search): string => `h${findings.findIndex((each) => each.search === search)}.score`;
  return {
    from: hitsAlone(source, findings, items) ?? hitsWithRows(source, findings),
    values: items.map((item) =>
      item.kind === 'plain'
        ? source.columnOf(item.column)
        : outcome(item.kind, item.search, scoreOf(item.search), source),
    ),
  };
}
