// Builds path columns: one file for each part of the leaf. A part's file never changes, so a refresh computes the columns
// only for the new parts, and reuses the other files.
import { duck, tableIn } from '../../kernels/sql.js';
import { type FileRef, rowCount, total } from '../../mirror/manifest.js';
import { ADDRESS } from '../../mirror/removal.js';
import { type BuildContext, type RecipeBuilder, TooLarge } from '../build.js';
import { ADDED, keysOf, selectOver, signedRowsOf } from '../recipe.js';

/** By default, automatic path columns may take this share of the size of the leaf's own files. */
const BUDGET_SHARE = 0.5;

export function newPathsBuilder(context: BuildContext): RecipeBuilder {
  const { workspace, manifest, relation } = context;
  let spentBytes = 0;
  const build: RecipeBuilder['build'] = async ({ recipe, before, isDeclared }) => {
    const files = new Map<string, FileRef>();
    const bytes = (): number => total([...files.values()].map((file) => file.bytes));
    for (const { part, stored } of relation.leaves.flatMap(({ parts }) => parts)) {
      const fill = async (catalog: string): Promise<void> => {
        const rows = signedRowsOf(recipe, relation.columns, [stored], ADDED);
        const select = selectOver(recipe, rows, [ADDRESS, ...keysOf(recipe)]);
        await workspace.run(duck`CREATE TABLE ${tableIn(catalog, 'rows')} AS ${select}`);
      };
      files.set(part.file, context.reusableFile(before?.files?.[part.file]) ?? (await context.writeFile(fill)));
      if (!isDeclared && spentBytes + bytes() > context.budgetBytes(BUDGET_SHARE)) throw new TooLarge('budget');
    }
    spentBytes += bytes();
    const names = Object.fromEntries([...files].map(([part, { file }]) => [part, file]));
    return { details: { rows: rowCount(manifest), files: names }, files: [...files.values()] };
  };
  return { build };
}
