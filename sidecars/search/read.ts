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
import { type Built, contentsOf } from '../contents.js';
import type { Factored } from '../factor.js';
import type { Input, Recipe } from '../recipe.js';
import type { Subject } from '../subject.js';
import { Answers } from './answers.js';
import { armOf, type Finding } from './arm.js';
import { commonTable } from './common.js';
import { Corpus, type Segment } from './corpus.js';
import type { Errands } from './errands.js';
import { Heap } from './heap.js';
import { type Item, type Search, SearchRewrite } from './plan.js';
import { programOf, readProgram } from './program.js';
import { searchRecipe } from './recipe.js';
import { type Found, findHits } from './searcher.js';
import { type Scores, shortlisted } from './shortlist.js';
import { tablesIn } from './tables.js';

/** With more rows missing from the sidecar, a match that is not scored goes by lookup, which has a budget. */
const MOST_UNINDEXED_ROWS = 20_000;

interface Arm extends Rows {
  /** It has no more rows. */
  readonly most: number;
  /** False if the SQL itself holds them. */
  readonly readsFiles: boolean;
}

export interface SearchReading extends Pick<Factored, 'program' | 'table' | 'attnums'>, Omit<Arm, keyof Rows> {
  readonly recipe: Recipe;
  readonly rows: Rows;
}

/** The sidecars of each part's file. */
type Stored = ReadonlyMap<string, readonly Built[]>;

async function storedFor(workspace: Workspace, { leaves }: OpenRelation): Promise<Stored> {
  const stored = new Map<string, Built[]>();
  for (const { built } of await Promise.all(leaves.map(({ manifest }) => contentsOf(workspace, manifest)))) {
    for (const each of built.filter(({ recipe }) => recipe.kind === 'search')) {
      for (const part of Object.keys(each.files ?? {})) stored.set(part, [...(stored.get(part) ?? []), each]);
    }
  }
  return stored;
}

/** A part is then indexed on the spot, or searched without its table of common words. */
async function withoutLostFiles(workspace: Workspace, stored: Stored): Promise<Stored> {
  const opens = (file = ''): Promise<boolean> =>
    workspace.attach(file).then(
      () => true,
      () => false,
    );
  const left = new Map<string, Built[]>();
  for (const [part, sidecars] of stored) {
    const usable: Built[] = [];
    for (const each of sidecars) {
      const common = each.common?.[part];
      if (!(await opens(each.files?.[part]))) continue;
      usable.push(common && !(await opens(common.file)) ? { ...each, common: undefined } : each);
    }
    left.set(part, usable);
  }
  return left;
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
    private readonly subject: Subject,
    private readonly stored: Stored,
    private readonly errands: Errands | undefined,
  ) {
    this.heap = errands?.read && new Heap(errands.read);
  }

  input(column: ColumnId): Input {
    const input = this.subject.inputs.get(column);
    if (!input) throw new RangeError(`column ${column} is not of the searched scan`);
    return input;
  }

  serves(search: Search): boolean {
    const program = readProgram(search.program);
    if (!program || search.scored || search.program === null) return program !== undefined;
    const parts = this.subject.relation.leaves.flatMap((leaf) => leaf.parts);
    const lacking = parts.filter((part) => !this.sidecars(part, search));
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
      const findings = searches.map((search, index): Finding => {
        const sidecars = part && search.program !== null ? this.sidecars(part, search) : undefined;
        const copies = (part && sidecars?.[0]?.common?.[part.part.file]?.copies) ?? [];
        return { search, hits: at(found, index)[segment], isPlaced: sidecars !== undefined, copies };
      });
      if (findings.some(({ search, hits }) => search.required && !hits)) return [];
      const source = { part, from, columnOf: (column: ColumnId) => at(values, this.position(column)) };
      const most = Math.min(...findings.map(({ search, hits }) => (search.required && hits ? hits.most : Infinity)));
      return { ...armOf(source, findings, items), most, readsFiles: true };
    });
  }

  private position(column: ColumnId): number {
    return this.subject.relation.columns.findIndex(({ name }) => name === this.input(column).name);
  }

  /**
   * One for each field. They must agree on the part's places, so it is read from sidecars for all of them or for none.
   * A sidecar that another analyzer made is never read.
   */
  private sidecars({ part }: OpenPart, { fields, program }: Search): readonly Built[] | undefined {
    const { name } = programOf(program).analyzer;
    const usable = this.stored.get(part.file)?.filter(({ recipe }) => recipe.analyzer === name) ?? [];
    const found = fields.flatMap(
      (field) => usable.find(({ recipe }) => recipe.inputs[0]?.name === this.input(field).name) ?? [],
    );
    return found.length === fields.length ? found : undefined;
  }

  private async segment(part: OpenPart, { files, common }: Built): Promise<Segment> {
    const { file, rows } = part.part;
    const words = common?.[file];
    const tables = tablesIn(await this.workspace.attach(files?.[file] ?? ''));
    const table = words && commonTable(await this.workspace.attach(words.file));
    return { ...tables, part, rows, common: words && table ? { ...words, table } : undefined };
  }

  /** For each field: a segment for each part of the leaf, and then one for its live rows. Undefined for a NULL query. */
  private async corpora({ leaves, live }: OpenRelation, search: Search): Promise<readonly Corpus[] | undefined> {
    if (search.program === null) return undefined;
    if (search.scored && leaves.some(({ manifest }) => manifest.predicate !== undefined)) {
      throw new Decline('unsupported', 'a partial mirror lacks the rows that a score depends on');
    }
    const answers = new Answers(this.workspace, this.errands, programOf(search.program).analyzer);
    const corpora: Corpus[] = [];
    for (const [field, column] of search.fields.entries()) {
      const onTheSpot = async (source: Rows, rows: number, part?: OpenPart): Promise<Segment> => ({
        ...(await answers.indexOf(source, this.position(column))),
        part,
        rows,
      });
      const segments: Segment[] = [];
      for (const part of leaves.flatMap(({ parts }) => parts)) {
        const sidecar = this.sidecars(part, search)?.[field];
        segments.push(await (sidecar ? this.segment(part, sidecar) : onTheSpot(part.stored, part.part.rows, part)));
      }
      if (live) segments.push(await onTheSpot(live, live.most));
      corpora.push(new Corpus(segments, search.scored, this.errands, answers));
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
    const { heap, errands } = this;
    if (!heap || !errands || leafOid === undefined || !search.required) return undefined;
    const { root, analyzer } = programOf(search.program);
    const fields = search.fields.map((field) => this.input(field));
    const matches = await shortlisted(corpora, root, errands, heap.listings(leafOid, fields, analyzer));
    if (!matches) return undefined;
    const hits = bestAmong(matches, search);
    if (hits.size === 0) return [];
    const wanted = items.map((item) => (item.kind === 'plain' ? this.input(item.column) : item.kind));
    const rows = await heap.rows(leafOid, hits, wanted);
    return rows && [{ ...rows, most: hits.size, readsFiles: false }];
  }
}

async function readingFrom(
  workspace: Workspace,
  subject: Subject,
  stored: Stored,
  errands: Errands | undefined,
): Promise<SearchReading | undefined> {
  const { fragment, run, scan, relation } = subject;
  const reader = new Reader(workspace, subject, stored, errands);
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
  const sidecar = [...stored.values()].flat().find(({ recipe }) => recipe.inputs[0]?.name === fields[0]?.name);
  const recipe = sidecar?.recipe ?? searchRecipe(fields, '');
  const attnums = read.map(({ attnum }) => attnum);
  const most = total(arms.map((arm) => arm.most));
  return { program, table, attnums, recipe, rows, most, readsFiles: arms.some(({ readsFiles }) => readsFiles) };
}

/** Undefined if the scan is not searched, or no sidecar helps with it. */
export async function searchReading(
  workspace: Workspace,
  subject: Subject,
  errands: Errands | undefined,
): Promise<SearchReading | undefined> {
  if (!subject.fragment.program.parameters.some(({ type }) => type.name === '_text')) return undefined;
  const stored = await storedFor(workspace, subject.relation);
  try {
    return await readingFrom(workspace, subject, stored, errands);
  } catch (error) {
    if (!(error instanceof Decline && error.reason.code === 'mirror-file')) throw error;
    return readingFrom(workspace, subject, await withoutLostFiles(workspace, stored), errands);
  }
}
