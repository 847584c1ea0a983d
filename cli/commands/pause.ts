// `sift pause` and `sift resume`.
import { pauseMirrors, resumeMirrors } from '../../sync/database/pause.js';
import { withExtension } from '../../sync/database/session.js';
import type { Table } from '../../sync/database/tables.js';
import { readSetup } from '../connection.js';
import { resolveMirrors } from '../each-table.js';

function listOf(tables: readonly Table[]): string {
  return tables.map(({ name }) => name).join(', ') || 'all mirrors';
}

export async function pause(names: readonly string[]): Promise<void> {
  const { target } = await readSetup('none');
  const tables = await resolveMirrors(target, names);
  await withExtension(target, (session) => pauseMirrors(session, tables));
  console.log(`Paused ${listOf(tables)}. Answers stay current, but get slower as changes pile up. Next: sift resume`);
}

export async function resume(names: readonly string[]): Promise<void> {
  const { target } = await readSetup('none');
  const tables = await resolveMirrors(target, names);
  const wasPaused = await withExtension(target, (session) => resumeMirrors(session, tables));
  console.log(wasPaused ? `Resumed ${listOf(tables)}.` : 'There was no such pause.');
}
