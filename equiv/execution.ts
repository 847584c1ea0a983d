// Which engine really ran a query, from EXPLAIN ANALYZE.
import type pg from 'pg';
import { z } from 'zod';
import { REASONS } from '../protocol/reasons.js';
import { ask, type Question } from './answer.js';

interface PlanNode {
  readonly 'Node Type': string;
  readonly 'Actual Loops': number;
  readonly 'Relation Name'?: string;
  readonly 'Sift Engine'?: 'duckdb' | 'heap';
  readonly 'Sift Reason'?: string;
  readonly 'Sift Reason Code'?: string;
  readonly 'Sift Lookups'?: number;
  readonly 'Sift Lookups Time'?: number;
  readonly 'Sift Sidecar'?: string;
  readonly 'Sift Cached'?: boolean;
  readonly Plans?: readonly PlanNode[];
}

const planNode: z.ZodType<PlanNode> = z.looseObject({
  'Node Type': z.string(),
  'Actual Loops': z.number(),
  'Relation Name': z.string().optional(),
  'Sift Engine': z.enum(['duckdb', 'heap']).optional(),
  'Sift Reason': z.string().optional(),
  'Sift Reason Code': z.string().optional(),
  'Sift Lookups': z.number().optional(),
  'Sift Lookups Time': z.number().optional(),
  'Sift Sidecar': z.string().optional(),
  'Sift Cached': z.boolean().optional(),
  Plans: z.lazy(() => z.array(planNode)).optional(),
});

const explained = z.tuple([
  z.object({ Plan: planNode, 'Sift Reason': z.string().optional(), 'Sift Reason Code': z.string().optional() }),
]);

export interface Execution {
  /** DuckDB did every scan of a table, every join and every grouping. */
  readonly pushed: boolean;
  /** How many fragments DuckDB answered. */
  readonly fragments: number;
  /** Why it was not pushed: sift's own reason where it gave one. Empty if it was. */
  readonly why: string;
  /** Set if the server was down or unfit, so that the run shows nothing about sift's answer. */
  readonly outage?: string;
  /** The plan's nodes that ran, parents first. */
  readonly nodes: readonly PlanNode[];
}

const HEAVY_NODES = new Set(['Hash Join', 'Merge Join', 'Nested Loop', 'Aggregate', 'Group']);

function nodesThatRan(node: PlanNode): PlanNode[] {
  return node['Actual Loops'] > 0 ? [node, ...(node.Plans ?? []).flatMap(nodesThatRan)] : [];
}

/** `timed` also asks for the times of sift's phases, which slows a normal plan down. */
export async function explain(client: pg.ClientBase, question: Question, timed = false): Promise<Execution> {
  const answer = await ask(client, {
    ...question,
    sql: `EXPLAIN (ANALYZE, TIMING ${timed}, FORMAT JSON) ${question.sql}`,
  });
  if (answer.kind === 'error') return { pushed: false, fragments: 0, why: answer.message, nodes: [] };

  const [top] = explained.parse(JSON.parse(answer.rows[0]?.[0] ?? ''));
  const nodes = nodesThatRan(top.Plan);
  const others = nodes.filter((node) => node['Sift Engine'] !== 'duckdb');
  const heavy = others.filter((node) => node['Relation Name'] !== undefined || HEAVY_NODES.has(node['Node Type']));
  const fragments = nodes.length - others.length;
  if (fragments > 0 && heavy.length === 0) return { pushed: true, fragments, why: '', nodes };

  const reason = [...nodes, top].map((node) => node['Sift Reason']).find((text) => text !== undefined);
  const kinds = [...new Set(heavy.map((node) => node['Node Type']))];
  const outage = [...nodes, top].find((node) => REASONS.get(node['Sift Reason Code'] ?? '')?.outage)?.['Sift Reason'];
  return {
    pushed: false,
    fragments,
    why: reason ?? `PostgreSQL ran ${kinds.join(', ') || 'all of it'}`,
    outage,
    nodes,
  };
}
