// The rows that stand in for a searched scan. Each leaf is a corpus of its own, so pruning one changes no score.
import { Decline } from '../../kernels/decline.js';
import { unionAll } from '../../kernels/storage.js';
import { at, type Rows } from '../../kernels/value.js';
import type { OpenPart } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { noRows, type OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import { parameterValue } from '../../translate/emit/parameters.js';
import type { ColumnId } from '../../translate/plan.js';
import { prune } from '../../translate/prune.js';
import type { CandidateScan } from '../candidate.js';
import type { StandIn } from '../kind.js';
import type { LookupClient } from '../lookup-client.js';
import type { Input } from '../recipe.js';
import { AnalyzerClient } from './analyzer-client.js';
import { Corpus, type Segment } from './corpus.js';
import { Counter } from './counts.js';
import { beginningsOf, excerptOf } from './excerpt.js';
import { HeapReader } from './heap.js';
import { joinHits, type SearchHits } from './join-hits.js';
import { type Search, type SearchColumn, SearchRewrite } from './plan.js';
import { programOf, readProgram, termsIn } from './program.js';
import { searchRecipe } from './recipe.js';
import { findHits, type HitsBySegment } from './searcher.js';
import { type Scores, shortlisted } from './shortlist.js';
import { type StoredIndex, StoredIndexes } from './stored.js';

/** With more rows missing from the sidecar, a match that is not scored goes by lookup, which has a budget. */
const MOST_UNINDEXED_ROWS = 20_000;

interface MatchedRows extends Rows {
  /** A bound on the number of rows. */
  readonly most: number;
  /** False if the SQL itself holds the rows. */
  readonly readsFiles: boolean;
}

function bestAmong(scores: Scores, { best }: Search): Scores {
  if (!best) return scores;
  const ranked = [...scores].sort(([, a], [, b]) => b - a);
  const count = Number(best.count);
  const least = ranked[count - 1]?.[1];
  return new Map(ranked.filter(([, score], rank) => rank < count || (best.ties && score === least)));
}

class SearchReader {
  private readonly heap: HeapReader | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly candidate: CandidateScan,
    private readonly stored: StoredIndexes,
    private readonly lookupClient: LookupClient | undefined,
  ) {
    this.heap = lookupClient?.read && new HeapReader(lookupClient.read);
  }

  input(column: ColumnId): Input {
    const input = this.candidate.inputs.get(column);
    if (!input) throw new RangeError(`column ${column} is not of the searched scan`);
    return input;
  }

  serves(search: Search): boolean {
    const program = readProgram(search.program);
    if (!program || search.scored || search.program === null) return program !== undefined;
    const parts = this.candidate.relation.leaves.flatMap((leaf) => leaf.parts);
    const lacking = parts.filter((part) => !this.indexes(part, search));
    return lacking.length < parts.length && total(lacking.map(({ part }) => part.rows)) <= MOST_UNINDEXED_ROWS;
  }

  async matchedRows(
    leaf: OpenRelation,
    searches: readonly Search[],
    items: readonly SearchColumn[],
  ): Promise<readonly MatchedRows[]> {
    const found: HitsBySegment[] = [];
    for (const search of searches) {
      const corpora = await this.corpora(leaf, search);
      const few = corpora && searches.length === 1 && (await this.shortlist(leaf, search, corpora, items));
      if (few) return few;
      found.push(corpora ? await findHits(corpora, programOf(search.program).root) : []);
    }
    const sources = [
      ...leaf.leaves.flatMap(({ parts }) => parts).map((part) => ({ part, ...part.stored })),
      ...(leaf.live ? [{ part: undefined, ...leaf.live }] : []),
    ];
    return sources.flatMap(({ part, from, values }, segment) => {
      const searchHits = searches.map((search, index): SearchHits => {
        const first = part && this.indexes(part, search)?.[0];
        return {
          search,
          hits: at(found, index)[segment],
          isPlaced: first !== undefined,
          copies: first?.common?.copies ?? [],
        };
      });
      if (searchHits.some(({ search, hits }) => search.required && !hits)) return [];
      const source = { part, from, columnOf: (column: ColumnId) => at(values, this.position(column)) };
      const most = Math.min(...searchHits.map(({ search, hits }) => (search.required && hits ? hits.most : Infinity)));
      return { ...joinHits(source, searchHits, items), most, readsFiles: true };
    });
  }

  private position(column: ColumnId): number {
    return this.candidate.relation.columns.findIndex(({ name }) => name === this.input(column).name);
  }

  private indexes(part: OpenPart, { fields, program }: Search): readonly StoredIndex[] | undefined {
    const columns = fields.map((field) => this.input(field).name);
    return this.stored.indexesOf(part, columns, programOf(program).analyzer);
  }

  /** For each field: a segment for each part of the leaf, and then one for its live rows. Undefined for a NULL query. */
  private async corpora(
    { leaves, live, leafOid }: OpenRelation,
    search: Search,
  ): Promise<readonly Corpus[] | undefined> {
    if (search.program === null) return undefined;
    if (search.scored && leaves.some(({ manifest }) => manifest.predicate !== undefined)) {
      throw new Decline('unsupported', 'a partial mirror lacks the rows that a score depends on');
    }
    const { root, analyzer } = programOf(search.program);
    const analyzerClient = new AnalyzerClient(this.workspace, this.lookupClient, analyzer);
    const corpora: Corpus[] = [];
    for (const [field, column] of search.fields.entries()) {
      const indexNow = async (source: Rows, rows: number, part?: OpenPart): Promise<Segment> => ({
        kind: 'whole',
        ...(await analyzerClient.indexOf(source, this.position(column))),
        part,
        rows,
      });
      const segments: Segment[] = [];
      for (const part of leaves.flatMap(({ parts }) => parts)) {
        const index = this.indexes(part, search)?.[field];
        segments.push(await (index ? this.stored.open(part, index) : indexNow(part.stored, part.part.rows, part)));
      }
      if (live) {
        const beginnings = beginningsOf(termsIn(root).filter((term) => term.field === field));
        const origin = `${leafOid} ${this.input(column).name}`;
        const rows = beginnings && (await analyzerClient.listingsOf(live, this.position(column), origin));
        const excerpt = rows && (await excerptOf(this.workspace, rows, beginnings));
        segments.push(excerpt ?? (await indexNow(live, live.most)));
      }
      corpora.push(
        new Corpus(segments, search.scored, new Counter(this.workspace.caches, this.lookupClient), analyzerClient),
      );
    }
    return corpora;
  }

  /** The matching rows as values in the SQL; see shortlist.ts. Undefined unless they are few. */
  private async shortlist(
    { leafOid }: OpenRelation,
    search: Search,
    corpora: readonly Corpus[],
    items: readonly SearchColumn[],
  ): Promise<readonly MatchedRows[] | undefined> {
    const { heap, lookupClient } = this;
    if (!heap || !lookupClient || leafOid === undefined || !search.required) return undefined;
    const { root, analyzer } = programOf(search.program);
    const fields = search.fields.map((field) => this.input(field));
    const matches = await shortlisted(corpora, root, lookupClient, heap.listings(leafOid, fields, analyzer));
    if (!matches) return undefined;
    const hits = bestAmong(matches, search);
    if (hits.size === 0) return [];
    const wanted = items.map((item) => (item.kind === 'plain' ? this.input(item.column) : item.kind));
    const rows = await heap.rows(leafOid, hits, wanted);
    return rows && [{ ...rows, most: hits.size, readsFiles: false }];
  }
}

async function rewriteOnto(
  workspace: Workspace,
  candidate: CandidateScan,
  stored: StoredIndexes,
  lookupClient: LookupClient | undefined,
): Promise<StandIn | undefined> {
  const { fragment, run, scan, relation } = candidate;
  const reader = new SearchReader(workspace, candidate, stored, lookupClient);
  const rewrite = new SearchRewrite(scan, fragment.tables.length, {
    valueOf: (parameter) => parameterValue(fragment, run, parameter).constant ?? null,
    serves: (search) => reader.serves(search),
  });
  const program = prune(rewrite.program(fragment.program));
  const { searches, table } = rewrite;
  if (searches.length === 0) return undefined;

  const read = program.scans.find((each) => each.table === table)?.columns ?? [];
  const items = read.map(({ attnum }) => at(rewrite.items, attnum));
  const matchedRows: MatchedRows[] = [];
  for (const leaf of (await relation.openEachLeaf?.()) ?? [relation])
    matchedRows.push(...(await reader.matchedRows(leaf, searches, items)));
  const rows = matchedRows.length > 0 ? unionAll(matchedRows) : noRows(read.map(({ column }) => column.type));

  const fields = [...new Set(searches.flatMap((search) => search.fields))].map((field) => reader.input(field));
  // A scored table may have no files yet, and is then reported by its columns alone.
  const recipe = stored.recipeOf(fields[0]?.name) ?? searchRecipe(fields, '');
  const readsFiles = matchedRows.some((arm) => arm.readsFiles);
  return {
    program,
    table,
    attnums: read.map(({ attnum }) => attnum),
    recipe,
    rows,
    leaves: relation.leaves,
    mostRows: Math.max(total(matchedRows.map((arm) => arm.most)), 1),
    needsOptimiser: readsFiles,
    readsRows: readsFiles,
    isInline: !readsFiles,
    isLarge: false,
    retry: 'without-heap-reads',
  };
}

/** Undefined if the scan is not searched, or no sidecar helps with it. */
export async function rewriteSearchedScan(
  workspace: Workspace,
  candidate: CandidateScan,
  lookupClient: LookupClient | undefined,
): Promise<StandIn | undefined> {
  if (!candidate.fragment.program.parameters.some(({ type }) => type.name === '_text')) return undefined;
  const stored = await StoredIndexes.of(workspace, candidate.relation);
  try {
    return await rewriteOnto(workspace, candidate, stored, lookupClient);
  } catch (error) {
    if (!(error instanceof Decline && error.reason.code === 'mirror-file')) throw error;
    return rewriteOnto(workspace, candidate, await stored.withoutLostFiles(), lookupClient);
  }
}
