// Estimates the size of a table's mirror, for `sift add --dry-run`. A sample of its pages is written to a scratch
// folder, in the same way as a build would write them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { duck, tableIn } from '../../kernels/sql.js';
import { loadCsv } from '../../mirror/csv.js';
import { openEngine } from '../../mirror/engine.js';
import { spoolCsv } from '../../mirror/workspace.js';
import { oid } from '../../protocol/type.js';
import { type RetryOptions, retryOnContention } from '../database/contention.js';
import { type SyncSession, type SyncTarget, withExtension } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { previewDefinition } from '../options/definition.js';
import { type LayoutChanges, layoutOptions } from '../options/layout.js';
import type { Layout } from '../options/stored.js';
import { indexBytesOf, withWorkspace, writePart } from './file.js';
import { describeLeaf } from './leaf.js';

/** Enough for DuckDB to fill a row group, and so to compress as it would in a build. */
const SAMPLE_PAGES = 2048;
const SAMPLE_RUNS = 16;

export interface Estimate {
  /** The table's size in PostgreSQL, with TOAST and without indexes. */
  readonly heapBytes: number;
  readonly rows: number;
  readonly bytes: number;
}

const leafSize = z.object({ oid, name: z.string(), heap: z.number(), whole: z.number() });
type LeafSize = z.infer<typeof leafSize>;

function leafSizes(session: SyncSession, table: Table): Promise<LeafSize[]> {
  return session.rows(
    leafSize,
    `SELECT c.oid, c.relname AS name, pg_relation_size(c.oid)::float8 AS heap,
       (pg_relation_size(c.oid) + coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)), 0))::float8 AS whole
     FROM pg_class c WHERE c.relkind <> 'p' AND sift.obstacle(c.oid) IS NULL
       AND c.oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) ORDER BY whole DESC`,
    table.oid,
  );
}

/** Writes a sample of the leaf, and scales its rows and bytes up to the whole leaf. */
async function sampleLeaf(
  session: SyncSession,
  leaf: LeafSize,
  layout: Layout | undefined,
  scratch: string,
): Promise<Omit<Estimate, 'heapBytes'>> {
  const { pages, columns: all } = await describeLeaf(session, leaf);
  const columns = all.filter(({ name }) => !layout?.excluded?.some((each) => each.name === name));
  // An empty list of columns would ask for all of them. No column has the number 0, so adding that keeps the list from
  // being empty.
  const wanted = [layout?.where?.text ?? '', [0, ...columns.map(({ number }) => number)]];
  const stride = Math.ceil(pages / SAMPLE_RUNS);
  // Where most of the table is in TOAST, each heap page stands for more data, so fewer pages are read.
  const run = Math.min(Math.ceil(((SAMPLE_PAGES / SAMPLE_RUNS) * leaf.heap) / leaf.whole), stride);
  const pieces: Buffer[] = [];
  let sampled = 0;
  for (let first = 0; first < pages; first += stride) {
    const read = 'SELECT sift.read_pages($1::oid, $2, $3, $4, $5)';
    pieces.push(...(await session.column(z.instanceof(Buffer), read, leaf.oid, first, first + run, ...wanted)));
    sampled += Math.min(run, pages - first);
  }
  if (pieces.length === 0) return { rows: 0, bytes: 0 };

  const engine = await openEngine(scratch);
  const { rows, bytes } = await withWorkspace(engine, new AbortController().signal, (workspace) => {
    const types = columns.map(({ type }) => type);
    const source = { ...spoolCsv(workspace, pieces, types.length + 1), fromHeap: true, types };
    return writePart(workspace, 'sample', pages, (catalog) =>
      loadCsv(workspace.connection, duck`CREATE TABLE ${tableIn(catalog, 'rows')}`, source),
    );
  }).finally(() => engine.close());
  const leafRows = (rows * pages) / sampled;
  const dataBytes = Math.max(bytes - indexBytesOf(rows, rows), 0);
  return { rows: leafRows, bytes: (dataBytes * pages) / sampled + indexBytesOf(leafRows, leafRows) };
}

/**
 * The estimate leaves out sidecars. Only the largest partition is sampled, and stands for the others. Changes nothing.
 */
export function estimateMirror(
  target: SyncTarget,
  table: Table,
  retry: RetryOptions = {},
  changes?: LayoutChanges,
): Promise<Estimate> {
  const estimate = async (session: SyncSession): Promise<Estimate> => {
    const { layout } = await previewDefinition(session, table, await layoutOptions(session, table, changes));
    const leaves = await leafSizes(session, table);
    const heapBytes = leaves.reduce((sum, { whole }) => sum + whole, 0);
    const [largest] = leaves;
    if (!largest?.heap) return { heapBytes, rows: 0, bytes: 0 };
    const scratch = mkdtempSync(join(tmpdir(), 'sift-estimate-'));
    const { rows, bytes } = await sampleLeaf(session, largest, layout, scratch).finally(() =>
      rmSync(scratch, { recursive: true }),
    );
    const scale = heapBytes / largest.whole;
    return { heapBytes, rows: Math.round(rows * scale), bytes: Math.round(bytes * scale) };
  };
  return withExtension(
    target,
    (session) => retryOnContention(table.name, retry, () => estimate(session)),
    retry.signal,
  );
}
