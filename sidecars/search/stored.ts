// Finds and opens the index files that the parts of a relation have.
import type { OpenPart } from '../../mirror/leaf.js';
import type { OpenRelation } from '../../mirror/relation.js';
import type { Workspace } from '../../mirror/workspace.js';
import { contentsOf } from '../contents.js';
import type { Recipe } from '../recipe.js';
import { type CommonWords, commonTable, commonWordsOf } from './common.js';
import type { Segment } from './corpus.js';
import type { Analyzer } from './program.js';
import { SEARCH_KIND } from './recipe.js';
import { tablesIn } from './tables.js';

/** The index of one column of one part. */
export interface StoredIndex {
  readonly recipe: Recipe;
  readonly file: string;
  readonly common: CommonWords | undefined;
}

function isOf(column: string | undefined): (index: StoredIndex) => boolean {
  return ({ recipe }) => recipe.inputs[0]?.name === column;
}

export class StoredIndexes {
  private constructor(
    private readonly workspace: Workspace,
    /** By the part's file. */
    private readonly indexes: ReadonlyMap<string, readonly StoredIndex[]>,
  ) {}

  static async of(workspace: Workspace, { leaves }: OpenRelation): Promise<StoredIndexes> {
    const contents = await Promise.all(leaves.map(({ manifest }) => contentsOf(workspace, manifest)));
    const indexes = new Map<string, StoredIndex[]>();
    for (const built of contents.flatMap((each) => each.built).filter(({ recipe }) => recipe.kind === SEARCH_KIND)) {
      const { recipe, files = {} } = built;
      const common = commonWordsOf(built);
      for (const [part, file] of Object.entries(files)) {
        indexes.set(part, [...(indexes.get(part) ?? []), { recipe, file, common: common[part] }]);
      }
    }
    return new StoredIndexes(workspace, indexes);
  }

  /**
   * Leaves out the files that cannot be opened. Their part is then indexed during the run, or searched without its
   * table of common words.
   */
  async withoutLostFiles(): Promise<StoredIndexes> {
    const opens = (file: string): Promise<boolean> =>
      this.workspace.attach(file).then(
        () => true,
        () => false,
      );
    const left = new Map<string, StoredIndex[]>();
    for (const [part, indexes] of this.indexes) {
      const usable: StoredIndex[] = [];
      for (const index of indexes) {
        const common = index.common && (await opens(index.common.file)) ? index.common : undefined;
        if (await opens(index.file)) usable.push({ ...index, common });
      }
      left.set(part, usable);
    }
    return new StoredIndexes(this.workspace, left);
  }

  recipeOf(column: string | undefined): Recipe | undefined {
    return [...this.indexes.values()].flat().find(isOf(column))?.recipe;
  }

  /**
   * One index for each column. They must number the part's rows alike, so files are used for all of them or for none.
   * A file that another analyzer made is never read.
   */
  indexesOf({ part }: OpenPart, columns: readonly string[], { name }: Analyzer): readonly StoredIndex[] | undefined {
    const usable = this.indexes.get(part.file)?.filter(({ recipe }) => recipe.analyzer === name) ?? [];
    const found = columns.flatMap((column) => usable.find(isOf(column)) ?? []);
    return found.length === columns.length ? found : undefined;
  }

  async open(part: OpenPart, { file, common }: StoredIndex): Promise<Segment> {
    return {
      kind: 'whole',
      ...tablesIn(await this.workspace.attach(file)),
      part,
      rows: part.part.rows,
      common: common && { ...common, table: commonTable(await this.workspace.attach(common.file)) },
    };
  }
}
