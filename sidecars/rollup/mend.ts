// A rollup's minimum or maximum is lost with the row that held it, and a query that needs it fails. This computes it
// again for just the groups concerned, in a copy of the rollup that later queries read for up to a minute.
//
// The copy keeps the stored counts and sums, so a query subtracts all the removed rows from it as usual.
import { columnRef, duck, joinSql, type Sql } from '../../kernels/sql.js';
import { findGrowingTable, growingTables, openGrowingTable } from '../../mirror/growing-table.js';
import { keptRows, type OpenLeaf, openLeaf } from '../../mirror/leaf.js';
import { type Removal, without } from '../../mirror/removal.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { LookupClient } from '../lookup-client.js';
import { ADDED, columnsOf, keysOf, type Recipe, signedRowsOf } from '../recipe.js';
import { groupsSql, narrowed, sameGroup } from './merge.js';

interface MendedIndex {
  /** The removal whose rows the extremes leave out. It is set once the copy is whole. */
  without?: Pick<Removal, 'rows' | 'pages'>;
}

/** By the stored rollup's table. */
const MENDED = growingTables<MendedIndex>('mended_rollups');

/** The table to read for a leaf's rollup: the mended copy if the snapshot sees none of the rows that it left out. */
export function mendedOr(workspace: Workspace, stored: Sql, { removal }: OpenLeaf): Sql {
  const copy = removal && findGrowingTable(workspace, MENDED, stored.text);
  return copy?.index.without && removal?.includes(copy.index.without) ? copy.name : stored;
}

/** Mends the extremes whose rows the leaf's change log removes. Resolves to whether there were any. */
export async function mendExtremes(
  workspace: Workspace,
  query: LookupClient['query'],
  recipe: Recipe,
  stored: Sql,
  leaf: OpenLeaf,
): Promise<boolean> {
  const { manifest, removal } = leaf;
  const states = recipe.states.filter((state) => 'witness' in state);
  if (!removal || states.length === 0) return false;
  const tests = await removal.tests({ first: 0, last: Infinity });
  const hasLost = joinSql(
    states.map(({ witness }) => {
      const address = duck`(SELECT ${columnRef(witness.name)} AS address)`;
      return duck`(${columnRef(witness.name)} IS NOT NULL AND NOT EXISTS (FROM ${without(address, tests)}))`;
    }),
    ' OR ',
  );
  const current = mendedOr(workspace, stored, leaf);
  if ((await query(duck`SELECT 1 FROM ${current} WHERE ${hasLost} LIMIT 1`)).length === 0) return false;

  const { parts } = await openLeaf(workspace, manifest, recipe.inputs, removal);
  const rows = signedRowsOf(recipe, recipe.inputs, parts.map(keptRows), ADDED);
  const lost = duck`(SELECT ${[...keysOf(recipe), duck`true AS is_lost`]} FROM ${current} WHERE ${hasLost})`;
  const names = [...new Set(states.flatMap(columnsOf).map(({ name }) => name))].map(columnRef);
  const select = duck`WITH lost AS MATERIALIZED ${lost}
    SELECT s.* REPLACE (${names.map((name) => duck`if(is_lost, e.${name}, s.${name}) AS ${name}`)}) FROM ${current} s
    LEFT JOIN lost l ON ${sameGroup(recipe, duck`s`, duck`l`)}
    LEFT JOIN (${groupsSql(narrowed(recipe, states, duck`lost`), rows)}) e ON ${sameGroup(recipe, duck`s`, duck`e`)}`;

  findGrowingTable(workspace, MENDED, stored.text)?.retire();
  const copy = openGrowingTable(workspace, MENDED, {
    key: stored.text,
    columns: () => duck`FROM ${stored}`,
    newIndex: (): MendedIndex => ({}),
  });
  // This may take as long as a scan, so it is the run's own statement, which ends when the run is stopped.
  await copy.complete;
  await query(duck`INSERT INTO ${copy.name} ${select}`);
  copy.index.without = { rows: removal.rows, pages: removal.pages };
  return true;
}
