// The rows that stand in for a searched scan. Each leaf is a corpus of its own, so pruning one changes no score.
import { Decline } from '../../kernels/decline.js';
import { unionAll } from '../../kernels/storage.js';
import { at, type Rows } from '../../kernels/value.js';
import type { OpenPart } from '../../mirror/leaf.js';
import { total } from '../../mirror/manifest.js';
import { noRows, type OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import { parameterValue } from '../../translate/emit/fragment.js';
import type { ColumnId } from '../../translate/plan.js';
import { prune } from '../../translate/prune.js';
import type { CandidateScan } from '../candidate.js';
import type { StandIn } from '../kind.js';
import type { LookupClient } from '../lookup-client.js';
import type { Input } from '../recipe.js';
import { Answers } from './answers.js';
import { armOf, type SearchHits } from './arm.js';
import { Corpus, type Segment } from './corpus.js';
import { beginningsOf, excerptOf } from './excerpt.js';
import { Heap } from './heap.js';
import { type Item, type Search, SearchRewrite } from './plan.js';
import { programOf, readProgram, termsIn } from './program.js';
import { searchRecipe } from './recipe.js';
import { type Found, findHits } from './searcher.js';
import { type Scores, shortlisted } from './shortlist.js';
import { Stored, type StoredIndex } from './stored.js';
import { Tallies } from './tallies.js';

/** With more rows missing from the sidecar, a match that is not scored goes by lookup, which has a budget. */
const MOST_UNINDEXED_ROWS = 20_000;

interface Arm extends Rows {
  /** It has no more rows. */
  readonly most: number;
  /** False if the SQL itself holds them. */
  readonly readsFiles: boolean;
}

function bestAmong(scores: Scores, { best }: Search): Scores {
  if (!best) return scores;
  const ranked = [...scores].sort(([, a], [, b]) => b - a);
  const count = Number(best.count);
  const least = ranked[count - 1]?.[1];
  return new Map(ranked.filter(([, score], rank) => rank < count || (best.ties && score === least)));
}

class Reader {
  private readonly heap: Heap | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly candidate: CandidateScan,
    private readonly stored: Stored,
    private readonly lookupClient: LookupClient | undefined,
  ) {
    this.heap = lookupClient?.read && new Heap(lookupClient.read);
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

  async arms(leaf: OpenRelation, searches: readonly Search[], items: readonly Item[]): Promise<readonly Arm[]> {
    const found: Found[] = [];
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
      const findings = searches.map((search, index): SearchHits => {
        const first = part && this.indexes(part, search)?.[0];
        return {
          search,
          hits: at(found, index)[segment],
          isPlaced: first !== undefined,
          copies: first?.common?.copies ?? [],
        };
      });
      if (findings.some(({ search, hits }) => search.required && !hits)) return [];
      const source = { part, from, columnOf: (column: ColumnId) => at(values, this.position(column)) };
      const most = Math.min(...findings.map(({ search, hits }) => (search.required && hits ? hits.most : Infinity)));
      return { ...armOf(source, findings, items), most, readsFiles: true };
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
    const answers = new Answers(this.workspace, this.lookupClient, analyzer);
    const corpora: Corpus[] = [];
    for (const [field, column] of search.fields.entries()) {
      const onTheSpot = async (source: Rows, rows: number, part?: OpenPart): Promise<Segment> => ({
        kind: 'whole',
        ...(await answers.indexOf(source, this.position(column))),
        part,
        rows,
      });
      const segments: Segment[] = [];
      for (const part of leaves.flatMap(({ parts }) => parts)) {
        const index = this.indexes(part, search)?.[field];
        segments.push(await (index ? this.stored.open(part, index) : onTheSpot(part.stored, part.part.rows, part)));
      }
      if (live) {
        const beginnings = beginningsOf(termsIn(root).filter((term) => term.field === field));
        const origin = `${leafOid} ${this.input(column).name}`;
        const rows = beginnings && (await answers.listingsOf(live, this.position(column), origin));
        const excerpt = rows && (await excerptOf(this.workspace, rows, beginnings));
        segments.push(excerpt ?? (await onTheSpot(live, live.most)));
      }
      corpora.push(new Corpus(segments, search.scored, new Tallies(this.workspace.caches, this.lookupClient), answers));
    }
    return corpora;
  }

  /** Undefined unless the matches are few. */
  private async shortlist(
    { leafOid }: OpenRelation,
    search: Search,
    corpora: readonly Corpus[],
    items: readonly Item[],
  ): Promise<readonly Arm[] | undefined> {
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
  stored: Stored,
  lookupClient: LookupClient | undefined,
): Promise<StandIn | undefined> {
  const { fragment, run, scan, relation } = candidate;
  const reader = new Reader(workspace, candidate, stored, lookupClient);
  const rewrite = new SearchRewrite(scan, fragment.tables.length, {
    valueOf: (parameter) => parameterValue(fragment, run, parameter).constant ?? null,
    serves: (search) => reader.serves(search),
  });
  const program = prune(rewrite.program(fragment.program));
  const { searches, table } = rewrite;
  if (searches.length === 0) return undefined;

  const read = program.scans.find((each) => each.table === table)?.columns ?? [];
  const items = read.map(({ attnum }) => at(rewrite.items, attnum));
  const arms: Arm[] = [];
  for (const leaf of (await relation.apart?.()) ?? [relation]) arms.push(...(await reader.arms(leaf, searches, items)));
  const rows = arms.length > 0 ? unionAll(arms) : noRows(read.map(({ column }) => column.type));

  const fields = [...new Set(searches.flatMap((search) => search.fields))].map((field) => reader.input(field));
  // A scored table may have no files yet, and is then reported by its columns alone.
  const recipe = stored.recipeOf(fields[0]?.name) ?? searchRecipe(fields, '');
  const readsFiles = arms.some((arm) => arm.readsFiles);
  return {
    program,
    table,
    attnums: read.map(({ attnum }) => attnum),
    recipe,
    rows,
    leaves: relation.leaves,
    mostRows: Math.max(total(arms.map((arm) => arm.most)), 1),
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
  const stored = await Stored.of(workspace, candidate.relation);
  try {
    return await rewriteOnto(workspace, candidate, stored, lookupClient);
  } catch (error) {
    if (!(error instanceof Decline && error.reason.code === 'mirror-file')) throw error;
    return rewriteOnto(workspace, candidate, await stored.withoutLostFiles(), lookupClient);
  }
}
