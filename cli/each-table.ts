// What `add`, `refresh` and `drop` share: finding the tables, and working through them with a progress bar.
import { Presets, SingleBar } from 'cli-progress';
import type { Progress, RefreshOptions } from '../sync/refresh.js';
import { Refusal } from '../sync/refusal.js';
import type { SyncTarget } from '../sync/session.js';
import { type Candidate, resolveTable, type Table } from '../sync/tables.js';
import { report } from './errors.js';
import { interruption } from './interrupt.js';

/** Every name is resolved before any work starts, so that a typing error changes nothing. */
export async function resolveTables(target: SyncTarget, names: readonly string[]): Promise<Candidate[]> {
  const tables = new Map<number, Candidate>();
  for (const name of names) {
    const table = await resolveTable(target, name);
    tables.set(table.oid, table);
  }
  return [...tables.values()];
}

export async function resolveMirrors(target: SyncTarget, names: readonly string[]): Promise<Candidate[]> {
  const tables = await resolveTables(target, names);
  for (const { name, mirrored } of tables) {
    if (!mirrored)
      throw new Refusal(`${name} is not mirrored`, '`sift status` lists the mirrors; `sift add` makes one.');
  }
  return tables;
}

/** `work` returns what to print for its table. One table's failure fails the command, but stops no other table. */
export async function eachTable(
  tables: readonly Table[],
  work: (table: Table, options: RefreshOptions) => Promise<string>,
): Promise<void> {
  const signal = interruption();
  for (const [index, table] of tables.entries()) {
    // Drawn on standard error, and only if that is a terminal.
    const format = '{bar} {percentage}%  {duration_formatted}  {name} ({place})';
    const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, barsize: 30 }, Presets.shades_classic);
    bar.start(1, 0, { name: table.name, place: `${index + 1} of ${tables.length}` });
    const onProgress = ({ done, total }: Progress): void => bar.update(done / Math.max(total, 1));
    const start = performance.now();
    try {
      const outcome = await work(table, { signal, onProgress }).finally(() => bar.stop());
      console.log(`${table.name}: ${outcome} (${((performance.now() - start) / 1000).toFixed(1)} s)`);
    } catch (error) {
      signal.throwIfAborted();
      report(error, table.name);
    }
  }
}
