// A run as one tree: PostgreSQL's steps on top, and DuckDB's operators below the foreign scan.
import { total } from '../../mirror/manifest.js';
import type { Operator, Report } from '../../protocol/report.js';
import { formatCount } from '../format.js';

/** Layout runs on the event loop and holds up queries, so larger plans are cut short. */
const MOST_OPERATORS = 100;
const TABLE_ASSEMBLY_OPERATORS =
  /^(Union|(Right )?Anti Hash Join|Filter|Unnest|Dummy Scan|Column Data Scan|Empty Result)$/;

export interface Step {
  readonly engine: 'postgres' | 'duckdb';
  readonly name: string;
  readonly table?: string;
  readonly details: readonly string[];
  readonly rows?: number;
  readonly ms?: number;
  readonly children: readonly Step[];
}

/**
 * If the operator only assembles a table from its files and drops the removed rows, returns the scans under it.
 * Otherwise returns undefined.
 */
function piecesOf(operator: Operator): readonly Operator[] | undefined {
  const { name, table, details, children } = operator;
  if (table !== undefined) return table === 'working table' ? [] : [operator];
  if (details.length > 0 || !TABLE_ASSEMBLY_OPERATORS.test(name)) return undefined;
  const pieces = children.map(piecesOf);
  return pieces.every((each) => each !== undefined) ? pieces.flat() : undefined;
}

function allMs({ ms, children }: Operator): number {
  return ms + total(children.map(allMs));
}

/**
 * DuckDB scans a mirror's base, deltas and live rows separately. This merges them into the one scan a reader expects.
 */
function asOneScan(operator: Operator): Operator | undefined {
  const pieces = operator.children.length > 0 ? (piecesOf(operator) ?? []) : [];
  const tables = new Set(pieces.map(({ table }) => table?.replace(/ \((delta|live rows)\)$/, '')));
  const [first] = pieces;
  if (!first || tables.size > 1) return undefined;
  const details = [...first.details, `In ${formatCount(pieces.length, 'piece')}`];
  return { name: first.name, table: [...tables][0], details, rows: operator.rows, ms: allMs(operator), children: [] };
}

function duckdbSteps(operators: readonly Operator[], budget: { left: number }): readonly Step[] {
  const shown = operators.slice(0, Math.max(budget.left, 0)).map((each) => asOneScan(each) ?? each);
  budget.left -= shown.length;
  const steps = shown.map(
    ({ name, table, details, rows, ms, children }): Step => ({
      engine: 'duckdb',
      name: name.replace(/\bCte\b/, 'CTE'),
      table,
      details,
      // DuckDB reports no rows for a CTE operator, which passes on those of its second input.
      rows: name === 'Cte' ? (children.at(-1)?.rows ?? rows) : rows,
      ms,
      children: duckdbSteps(children, budget),
    }),
  );
  const rest: Step = { engine: 'duckdb', name: 'More operators', details: ['Too many to draw'], children: [] };
  return shown.length < operators.length ? [...steps, rest] : steps;
}

/** Returns the root of the tree. `above` names PostgreSQL's steps over the foreign scan, from the lowest up. */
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
