// The rows that stand in for a searched scan. Each leaf is a corpus of its own, so pruning one changes no score.
import { Decline } from '../../kernels/decline.js';
import { unionAll } from '../../kernels/storage.js';
import { at, native, type Rows, type Value } from '../../kernels/value.js';
import { keptRows, type OpenPart } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { noRows, type OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { PgType } from '../../protocol/type.js';
import { parameterValue } from '../../translate/emit/fragment.js';
import type { ColumnId } from '../../translate/plan.js';
import { prune } from '../../translate/prune.js';
import { BOOL } from '../../translate/types.js';
import { contentsOf } from '../contents.js';
import type { Factored } from '../factor.js';
import type { Recipe } from '../recipe.js';
import type { Subject } from '../subject.js';
import { indexOnTheSpot, type Segment } from './corpus.js';
import { type Hits, Searcher, visible } from './hits.js';
import { type Item, type Search, SearchRewrite } from './plan.js';
import { type Program, readProgram } from './program.js';
import { searchRecipe } from './recipe.js';
import { tablesIn } from './tables.js';

/** With more rows missing from the sidecar, a match that is not scored goes by lookup, which has a budget. */
const MOST_UNINDEXED_ROWS = 20_000;
const FLOAT8: PgType = { oid: 701, name: 'float8' };
const NO_HITS = 'SELECT 0::BIGINT AS place, 0::BIGINT AS address, 0::DOUBLE AS score WHERE false';

export interface SearchReading extends Pick<Factored, 'program' | 'table' | 'attnums'> {
  readonly recipe: Recipe;
  readonly rows: Rows;
}

/** One column of one part. */
interface Stored {
  readonly recipe: Recipe;
  readonly part: string;
  readonly file: string;
}

async function storedFor(workspace: Workspace, { leaves }: OpenRelation): Promise<readonly Stored[]> {
  const contents = await Promise.all(leaves.map(({ manifest }) => contentsOf(workspace, manifest)));
  return contents
    .flatMap(({ built }) => built.filter(({ recipe }) => recipe.kind === 'search'))
    .flatMap(({ recipe, files = {} }) => Object.entries(files).map(([part, file]) => ({ recipe, part, file })));
}

function programOf({ program }: Search): Program {
  const read = readProgram(program);
  if (!read) throw new RangeError('a search has no program');
  return read;
}

function bestOf(hits: string, most: number, { best }: Search): string {
  if (!best || most <= best.count) return hits;
  const leaders = (table: string): string => `(FROM ${table} ORDER BY score DESC, place LIMIT ${best.count})`;
  if (!best.ties) return leaders(hits);
  return `(WITH hits AS MATERIALIZED (FROM ${hits}) FROM hits WHERE score >= (SELECT min(score) FROM ${leaders('hits')}))`;
}

class Reader {
  constructor(
    private readonly workspace: Workspace,
    private readonly subject: Subject,
    private readonly stored: readonly Stored[],
  ) {}

  private position(column: ColumnId): number {
    return this.subject.relation.columns.findIndex(({ name }) => name === this.subject.inputs.get(column)?.name);
  }

  /** A sidecar that another analyzer made is never read. */
  private index(part: OpenPart, field: ColumnId, { analyzer }: Program): Stored | undefined {
    const column = this.subject.inputs.get(field)?.name;
    return this.stored.find(
      ({ recipe, part: file }) =>
        file === part.part.file && recipe.inputs[0]?.name === column && recipe.analyzer === analyzer.name,
    );
  }

  serves(search: Search): boolean {
    const program = readProgram(search.program);
    if (!program || search.scored || search.program === null) return program !== undefined;
    const parts = this.subject.relation.leaves.flatMap((leaf) => leaf.parts);
    const lacking = parts.filter((part) => !this.indexes(part, search));
    return lacking.length < parts.length && total(lacking.map(({ part }) => part.rows)) <= MOST_UNINDEXED_ROWS;
  }

  /** The fields of a part must agree on its places, so it is read from the sidecar for all of them or for none. */
  private indexes(part: OpenPart, search: Search): readonly Stored[] | undefined {
    const found = search.fields.flatMap((field) => this.index(part, field, programOf(search)) ?? []);
    return found.length === search.fields.length ? found : undefined;
  }

  private async segments({ leaves, live }: OpenRelation, search: Search, field: number): Promise<Segment[]> {
    const position = this.position(at(search.fields, field));
    const onTheSpot = (rows: Rows, part?: OpenPart): Segment => ({
      ...indexOnTheSpot(this.subject.run.host, programOf(search).analyzer, rows, position),
      part,
    });
    const segments: Segment[] = [];
    for (const part of leaves.flatMap(({ parts }) => parts)) {
      const file = this.indexes(part, search)?.[field]?.file;
      segments.push(file ? { ...tablesIn(await this.workspace.attach(file)), part } : onTheSpot(part.stored, part));
    }
    return live ? [...segments, onTheSpot(live)] : segments;
  }

  /** For each part of the leaf, and then its live rows. */
  private async hits(leaf: OpenRelation, search: Search): Promise<readonly (Hits | undefined)[]> {
    if (search.program === null) return [];
    if (search.scored && leaf.leaves.some(({ manifest }) => manifest.predicate !== undefined)) {
      throw new Decline('unsupported', 'a partial mirror lacks the rows that a score depends on');
    }
    const fields: Segment[][] = [];
    for (const field of search.fields.keys()) fields.push(await this.segments(leaf, search, field));
    return new Searcher(this.subject.run.host, fields, programOf(search).root, search.scored).find();
  }

  async arms(leaf: OpenRelation, searches: readonly Search[], items: readonly Item[]): Promise<readonly Rows[]> {
    const found: (readonly (Hits | undefined)[])[] = [];
    for (const search of searches) found.push(await this.hits(leaf, search));
    const parts = leaf.leaves.flatMap((each) => each.parts);
    const sources = [
      ...parts.map((part) => ({ part, rows: part.stored })),
      ...(leaf.live ? [{ rows: leaf.live }] : []),
    ];
    return sources.flatMap((source, segment) => {
      const hits = found.map((each) => each[segment]);
      const missed = searches.some(({ required }, index) => required && !hits[index]);
      return missed ? [] : [this.arm(source, searches, hits, items)];
    });
  }

  private arm(
    { part, rows }: { readonly part?: OpenPart; readonly rows: Rows },
    searches: readonly Search[],
    hits: readonly (Hits | undefined)[],
    items: readonly Item[],
  ): Rows {
    const isFiltered = searches.some(({ required }) => required);
    const needsRows = items.some((item) => item.kind === 'plain' || !item.search.required);
    const all = part && !isFiltered ? keptRows(part).from : rows.from;
    const tables = searches.map((search, index) => {
      const { sql, most } = hits[index] ?? { sql: NO_HITS, most: 0 };
      const table = search.required ? bestOf(visible(`(${sql})`, { part }), most, search) : `(${sql})`;
      // Only a bare table has a rowid.
      const byPlace = part && !all.startsWith('(') && search.program !== null && this.indexes(part, search);
      const on = byPlace ? `t.rowid = h${index}.place` : `t.address = h${index}.address`;
      return { table: `${table} h${index}`, join: `${search.required ? '' : 'LEFT '}JOIN ${table} h${index} ON ${on}` };
    });
    const alone = isFiltered && !needsRows && searches.length === 1;
    return {
      from: alone ? at(tables, 0).table : [`${all} t`, ...tables.map(({ join }) => join)].join(' '),
      values: items.map((item) =>
        item.kind === 'plain'
          ? at(rows.values, this.position(item.column))
          : this.outcome(item.kind, item.search, `h${searches.indexOf(item.search)}.score`, rows),
      ),
    };
  }

  private outcome(kind: 'match' | 'score', search: Search, score: string, { values }: Rows): Value {
    const [type, hit, miss] = kind === 'match' ? [BOOL, 'true', 'false'] : [FLOAT8, score, '0'];
    if (search.required) return native(type, hit);
    const textless = search.fields.map((field) => `${at(values, this.position(field)).sql} IS NULL`).join(' AND ');
    const isNull = { textless, all: 'true', none: 'false' }[programOf(search).nulls];
    return native(type, `(CASE WHEN ${score} IS NOT NULL THEN ${hit} WHEN NOT (${isNull}) THEN ${miss} END)`);
  }
}

/** Undefined if the scan is not searched, or no sidecar helps with it. */
export async function searchReading(workspace: Workspace, subject: Subject): Promise<SearchReading | undefined> {
  const { fragment, run, scan, relation, inputs } = subject;
  if (!fragment.program.parameters.some(({ type }) => type.name === '_text')) return undefined;
  const stored = await storedFor(workspace, relation);
  const reader = new Reader(workspace, subject, stored);
  const rewrite = new SearchRewrite(scan, fragment.tables.length, {
    valueOf: (parameter) => parameterValue(fragment, run, parameter).constant ?? null,
    serves: (search) => reader.serves(search),
  });
  const program = prune(rewrite.program(fragment.program));
  const { searches, table } = rewrite;
  if (searches.length === 0) return undefined;

  const read = program.scans.find((each) => each.table === table)?.columns ?? [];
  const items = read.map(({ attnum }) => at(rewrite.items, attnum));
  const arms: Rows[] = [];
  for (const leaf of (await relation.apart?.()) ?? [relation]) arms.push(...(await reader.arms(leaf, searches, items)));
  const rows = arms.length > 0 ? unionAll(arms) : noRows(read.map(({ column }) => column.type));

  const fields = [...new Set(searches.flatMap((search) => search.fields))].flatMap((field) => inputs.get(field) ?? []);
  const recipe =
    stored.find((each) => each.recipe.inputs[0]?.name === fields[0]?.name)?.recipe ?? searchRecipe(fields, '');
  return { program, table, attnums: read.map(({ attnum }) => attnum), recipe, rows };
}
