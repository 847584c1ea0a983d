// Walking a serialised query, to name its nodes in scripted replies.
import type { Stage } from '../../../protocol/calls.js';
import type { Expr, Query } from '../../../protocol/tree.js';

/** Every object in a tree, parents first. */
function objects(value: unknown): object[] {
  if (typeof value !== 'object' || value === null) return [];
  return [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(objects)];
}

export const queriesIn = (tree: unknown) => objects(tree).filter((node): node is Query => 'targets' in node);

export const exprsIn = (tree: unknown) =>
  objects(tree).filter((node): node is Expr => 'id' in node && 'type' in node && 'kind' in node);

export function find(tree: unknown, pattern: string): Expr {
  const found = exprsIn(tree).find((expr) => ('signature' in expr ? expr.signature : expr.kind).startsWith(pattern));
  if (!found) throw new Error(`the tree has no ${pattern}`);
  return found;
}

export const STAGES = ['rows', 'groups', 'having', 'windows', 'distinct', 'limit', 'whole'] as const;

/** The least that a fragment must return for PostgreSQL to do all that follows the stage. */
export function outputsAt(query: Query, stage: Stage): number[] {
  const done = (step: Stage) => STAGES.indexOf(stage) >= STAGES.indexOf(step);
  const keys = [
    ...(done('groups') ? (query.grouping?.keys ?? []) : []),
    ...(done('distinct') && !query.distinct?.on ? (query.distinct?.keys ?? []) : []),
  ].map((key) => query.targets[key]?.expr.id);
  const isOutput = (expr: Expr) =>
    (expr.kind === 'column' && expr.levelsUp === 0) ||
    (expr.kind !== 'parameter' && keys.includes(expr.id)) ||
    (done('groups') && (expr.kind === 'aggregate' || expr.kind === 'grouping')) ||
    (done('windows') && expr.kind === 'window');
  const needs = (value: unknown): number[] => {
    if (typeof value !== 'object' || value === null || 'targets' in value) return [];
    return 'id' in value && isOutput(value as Expr) ? [(value as Expr).id] : Object.values(value).flatMap(needs);
  };
  return [...new Set(needs([query.targets, done('having') ? undefined : query.having]))];
}
