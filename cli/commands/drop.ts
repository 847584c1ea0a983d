// `sift drop`: removes mirrors.
import { dropMirror } from '../../sync/mirrors.js';
import { readSetup } from '../connection.js';
import { eachTable, resolveMirrors } from '../each-table.js';

export async function drop(names: readonly string[]): Promise<void> {
  const { target } = await readSetup('write');
  await eachTable(await resolveMirrors(target, names), async (table, options) => {
    await dropMirror(target, table, options);
    return 'no longer mirrored';
  });
}
