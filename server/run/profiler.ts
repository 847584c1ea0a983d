// Runs statements under DuckDB's profiler, and reads its output. A profile holds the statement's literals, so it never
// leaves the server as it is. server/explain/ makes reports from it.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { duck, quote } from '../../kernels/sql.js';
import type { Workspace } from '../../mirror/workspace.js';

/** One operator of a profile, with the field names of DuckDB's JSON. */
export interface ProfileNode {
  readonly type: string;
  /** In seconds. */
  readonly timing: number;
  readonly intermediate_rows: number;
  readonly row_groups_scanned?: number;
  readonly total_row_groups_to_scan?: number;
  readonly rows_scanned?: number;
  readonly extra_info: Readonly<Record<string, unknown>>;
  readonly children?: readonly ProfileNode[];
}

const node: z.ZodType<ProfileNode> = z.object({
  type: z.string(),
  timing: z.number(),
  intermediate_rows: z.number(),
  row_groups_scanned: z.number().optional(),
  total_row_groups_to_scan: z.number().optional(),
  rows_scanned: z.number().optional(),
  extra_info: z.record(z.string(), z.unknown()),
  children: z.array(z.lazy(() => node)).optional(),
});

const profile = z.object({ operator: z.array(node) });

function rootsIn(path: string): readonly ProfileNode[] {
  try {
    return profile.parse(JSON.parse(readFileSync(path, 'utf8'))).operator;
  } catch {
    // An unreadable profile must not fail a run that has its answer. The report then lacks these operators.
    return [];
  }
}

/** Adds the profile of the last statement that `run` runs to `profiles`. */
export async function profiled<T>(workspace: Workspace, profiles: ProfileNode[], run: () => Promise<T>): Promise<T> {
  const { connection } = workspace;
  const path = workspace.spoolPath('.json');
  try {
    await connection.run(duck`SET enable_profiling = 'json'; SET profiling_output = ${quote(path)}`.text);
    const result = await run();
    profiles.push(...rootsIn(path));
    return result;
  } finally {
    await connection.run('RESET enable_profiling');
  }
}

/** Lists the operator and all those below it, parents first. */
export function nodesOf(root: ProfileNode): readonly ProfileNode[] {
  return [root, ...(root.children ?? []).flatMap(nodesOf)];
}

/** Returns one entry of the operator's `extra_info` as a list, since DuckDB writes either a string or an array. */
export function infoOf({ extra_info: info }: ProfileNode, key: string): readonly string[] {
  return [info[key]].flat().filter((text) => typeof text === 'string');
}

/** The table that a scan reads, without the quotes and the schema that DuckDB adds to the name in the statement. */
export function tableOf(scan: ProfileNode): string | undefined {
  return infoOf(scan, 'Table')[0]
    ?.replaceAll('"', '')
    .replace(/^(?!memory\.)(\w+)\.main\./, '$1.');
}

/** The number of rows that DuckDB's planner expected. Undefined if it made no estimate, which it reports as 0. */
export function estimateOf(operator: ProfileNode): number | undefined {
  return Number(infoOf(operator, 'Estimated Cardinality')[0]) || undefined;
}
