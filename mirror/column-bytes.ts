// How many bytes each column of a generation file takes.
import { LRUCache } from 'lru-cache';
import { duck, quote, type Sql } from '../kernels/sql.js';
import type { OpenPart } from './leaf.js';
import type { Workspace } from './workspace.js';

/** Files never change. */
const known: LRUCache<string, ReadonlyMap<string, number>> = new LRUCache({ max: 4096 });

/** A segment reaches to the next one in its block, or else to the block's end. */
function bytesSql(catalog: string): Sql {
  const block = duck`(SELECT block_size FROM pragma_database_size() WHERE database_name = ${quote(catalog)})`;
  const end = duck`coalesce(lead(block_offset) OVER (PARTITION BY block_id ORDER BY block_offset), ${block})`;
  return duck`SELECT column_name, coalesce(sum(bytes) FILTER (block_id >= 0), 0) FROM (
      SELECT column_name, block_id, ${end} - block_offset + coalesce(len(additional_block_ids), 0) * ${block} AS bytes
      FROM pragma_storage_info(${quote(`${catalog}.rows`)})
    ) GROUP BY 1`;
}

/** By the file's names for them. A column that is constant in every row group takes none. */
export async function columnBytes(workspace: Workspace, { part }: OpenPart): Promise<ReadonlyMap<string, number>> {
  const cached = known.get(part.file);
  if (cached) return cached;
  const rows = await workspace.query(bytesSql(await workspace.attach(part.file)));
  const bytes = new Map(rows.map(([name, size]) => [String(name), Number(size)]));
  known.set(part.file, bytes);
  return bytes;
}
