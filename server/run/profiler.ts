// DuckDB's profiler. What it writes holds the statement's literals, so it leaves the server only as a report.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { duck, quote } from '../../kernels/sql.js';
import type { Workspace } from '../../mirror/workspace.js';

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
    // The run has its answer, and its report will say less.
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

export function nodesOf(root: ProfileNode): readonly ProfileNode[] {
  return [root, ...(root.children ?? []).flatMap(nodesOf)];
}

export function infoOf({ extra_info: info }: ProfileNode, key: string): readonly string[] {
  return [info[key]].flat().filter((text) => typeof text === 'string');
}

/** As the statement names it. */
export function tableOf(scan: ProfileNode): string | undefined {
  return infoOf(scan, 'Table')[0]
    ?.replaceAll('"', '')
    .replace(/^(?!memory\.)(\w+)\.main\./, '$1.');
}

/** DuckDB says 0 where it made none. */
export function estimateOf(operator: ProfileNode): number | undefined {
  return Number(infoOf(operator, 'Estimated Cardinality')[0]) || undefined;
}
