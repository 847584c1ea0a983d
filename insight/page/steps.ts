// A run as one tree: PostgreSQL's steps on top, and DuckDB's operators below the foreign scan.
import { total } from '../../mirror/manifest.js';
import type { Operator, Report } from '../../protocol/report.js';

/** Laying out a graph holds up the server's queries. */
const MOST_OPERATORS = 100;

export interface Step {
  readonly engine: 'postgres' | 'duckdb';
  readonly name: string;
  readonly table?: string;
  readonly details: readonly string[];
  readonly rows?: number;
  readonly estimatedRows?: number;
  readonly ms?: number;
  readonly children: readonly Step[];
}

/** A mirror is scanned file by file, which is one scan to the reader. */
function mergeScans(operators: readonly Operator[]): readonly Operator[] {
  const alike = new Map<unknown, Operator[]>();
  for (const each of operators) {
    const key = each.table === undefined ? each : each.table;
    alike.set(key, [...(alike.get(key) ?? []), each]);
  }
  return [...alike.values()].flatMap(([first, ...others]) => {
    if (!first || others.length === 0) return first ?? [];
    const sum = (figure: (scan: Operator) => number): number => total([first, ...others].map(figure));
    const estimated = sum(({ estimatedRows }) => estimatedRows ?? Number.NaN);
    return {
      ...first,
      name: `${first.name} ×${others.length + 1}`,
      rows: sum(({ rows }) => rows),
      ms: sum(({ ms }) => ms),
      estimatedRows: Number.isNaN(estimated) ? undefined : estimated,
    };
  });
}

function duckdbSteps(operators: readonly Operator[], budget: { left: number }): readonly Step[] {
  const shown = operators.slice(0, Math.max(budget.left, 0));
  budget.left -= shown.length;
  const steps = shown.map((each): Step => {
    const children = each.name === 'Union' ? mergeScans(each.children) : each.children;
    return { ...each, engine: 'duckdb', children: duckdbSteps(children, budget) };
  });
  const rest: Step = { engine: 'duckdb', name: 'More operators', details: ['Too many to draw'], children: [] };
  return shown.length < operators.length ? [...steps, rest] : steps;
}

export function stepsOf({ operators = [], rows, time }: Report, above: readonly string[]): Step {
  const prepares = (root: Operator): Operator => ({ ...root, details: [...root.details, 'Prepares a lookup'] });
  const roots = [...operators.slice(-1), ...operators.slice(0, -1).map(prepares)];
  const scan: Step = {
    engine: 'postgres',
    name: 'Foreign Scan',
    details: [above.length > 0 ? "Receives DuckDB's rows" : "Returns DuckDB's rows as they are"],
    rows,
    ms: time.transfer,
    children: duckdbSteps(roots, { left: MOST_OPERATORS }),
  };
  return above.reduce((below, name): Step => ({ engine: 'postgres', name, details: [], children: [below] }), scan);
}
