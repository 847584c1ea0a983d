// `sift refresh`: brings mirrors up to date now.
import { refreshManually } from '../../jobs/manual-refresh.js';
import { readMirrors } from '../../sync/database/mirrors.js';
import { withExtension } from '../../sync/database/session.js';
import { collectGarbage } from '../../sync/files/garbage.js';
import { readSetup } from '../connection.js';
import { eachTable, resolveMirrors } from '../each-table.js';

export async function refresh(names: readonly string[]): Promise<void> {
  const { target } = await readSetup('write');
  const tables = names.length > 0 ? await resolveMirrors(target, names) : await withExtension(target, readMirrors);
  if (tables.length === 0) console.log('No table is mirrored yet. Run `sift add --all`.');

  await eachTable(tables, async (table, options) => {
    const { built, folded } = await refreshManually(target, table, options);
    if (built > 0) return 'rebuilt';
    return folded > 0 ? 'refreshed' : 'unchanged';
  });
  // Under `sift serve --no-refresh`, nothing else removes the files of dropped tables.
  await collectGarbage(target);
}
