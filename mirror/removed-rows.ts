// Keeps the old values of the rows that the change log removes from a generation. Finding them means scanning for their
// addresses, so each is fetched once, for all the queries that subtract it from a sidecar.
import { duck, EMPTY } from '../kernels/sql.js';
import { conform, unionAll } from '../kernels/storage.js';
import { at, type Encoding, type Rows } from '../kernels/value.js';
import { growingTables, openGrowingTable } from './growing-table.js';
import { leavingRows, type NamedColumn, type OpenLeaf, openLeaf } from './leaf.js';
import { filesIn } from './manifest.js';
import { addressed, selectAddressed } from './part.js';
import { pageOf } from './ranges.js';
import { Removal, within } from './removal.js';
import { storedRows, type Workspace } from './workspace.js';

/** The index holds the addresses and pages that have been looked for, whether or not the generation had rows there. */
const REMOVED_ROWS = growingTables<Set<number>>('removed_rows');

const EVERYWHERE = { first: 0, last: Infinity } as const;

/** The encodings are those of all the parts together, so each holds the values of any one. */
function inEncodings({ from, values }: Rows, encodings: readonly Encoding[]): Rows {
  return { from, values: values.map((value, position) => conform(value, at(encodings, position)) ?? value) };
}

/** Tables of the rows that the leaf's change log removes, with these columns and `address`. No row is in two of them. */
export async function removedRows(
  workspace: Workspace,
  { manifest, parts, removal }: OpenLeaf,
  columns: readonly NamedColumn[],
): Promise<readonly Rows[]> {
  if (!removal || parts.every(({ leaving }) => leaving.length === 0)) return [];
  const all = unionAll((await openLeaf(workspace, manifest, columns)).parts.map(({ stored }) => addressed(stored)));
  const encodings = all.values.slice(1).map(({ encoding }) => encoding);
  const table = openGrowingTable(workspace, REMOVED_ROWS, {
    key: JSON.stringify([filesIn(manifest).map(({ file }) => file), columns]),
    columns: () => selectAddressed(all),
    newIndex: () => new Set(),
  });

  const sought = table.index;
  const isMissing = (address: number): boolean => !sought.has(address) && !sought.has(pageOf(address));
  if (removal.addresses.some(isMissing)) {
    await table.append(async (name) => {
      const missing = removal.addresses.filter(isMissing);
      const { parts: losing } = await openLeaf(workspace, manifest, columns, new Removal(workspace, missing));
      const arms = losing.flatMap(leavingRows);
      if (arms.length > 0) {
        const found = selectAddressed(unionAll(arms.map((rows) => addressed(inEncodings(rows, encodings)))));
        // A page may be logged after some of its rows.
        const isNew = missing.some((address) => address === pageOf(address))
          ? duck` ANTI JOIN ${name} USING (address)`
          : EMPTY;
        // With parameters DuckDB would plan it twice, which takes longer than finding a few rows.
        await workspace.connection.run(duck`INSERT INTO ${name} FROM (${found})${isNew}`.text);
      }
      for (const address of missing) sought.add(address);
    });
  }

  const name = await table.name;
  const types = columns.map(({ type }) => type);
  return (await removal.tests(EVERYWHERE)).map((test) => storedRows(within(name, test), types, encodings));
}
