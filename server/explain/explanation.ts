// What EXPLAIN says of a fragment, for people and for programs. The shim only prints it.
import type { ExplainOptions, Explanation, Property } from '../../protocol/calls.js';
import { misestimate, type Operator, type Report, type ScanRows, type TableReport } from '../../protocol/report.js';
import type { Fragment } from '../../translate/fragment.js';
import type { Plan } from '../../translate/plan.js';
import { operatorsOf } from '../../translate/traverse.js';

const MISESTIMATE = 4;
const MOST_COLUMNS = 8;
const MOST_GENERATIONS = 3;

export interface FragmentFacts extends Pick<Report, 'tables' | 'operators'> {
  readonly fragment: Fragment;
  readonly sql?: string;
  /** Absent if nothing ran. */
  readonly cached?: boolean;
}

function stepOf(plan: Plan): string | undefined {
  switch (plan.kind) {
    case 'join':
    case 'filter':
    case 'window':
    case 'scan':
      return plan.kind;
    case 'aggregate':
      return plan.keys.length > 0 ? 'group' : 'aggregate';
    case 'set':
      return plan.operator;
    case 'order':
      if (plan.keeps === 'candidates') return 'narrow to the top rows';
      return plan.limit ? (plan.keys.length > 0 ? 'top-N' : 'limit') : plan.keys.length > 0 ? 'sort' : undefined;
    default:
      return undefined;
  }
}

function some(items: readonly string[], most: number): string {
  return items.length > most ? `${items.slice(0, most).join(', ')} and ${items.length - most} more` : items.join(', ');
}

function isOff(scan: ScanRows): boolean {
  return (misestimate(scan) ?? 0) > MISESTIMATE;
}

function rowsText(scan: ScanRows): string {
  const flag = isOff(scan) ? ` (off by ${Math.round(misestimate(scan) ?? 0)} times)` : '';
  return `rows: estimated=${scan.estimated ?? 'unknown'} actual=${scan.actual}${flag}`;
}

function percentRead({ bytes }: TableReport): number | undefined {
  return bytes?.total ? Math.round((1000 * bytes.read) / bytes.total) / 10 : undefined;
}

function generationsOf({ generations }: TableReport): readonly string[] {
  return generations.map(({ id, writtenAt }) => `${id} of ${new Date(writtenAt).toISOString().replace(/\.\d+/, '')}`);
}

function tableText(table: TableReport, { guarded, verbose }: ExplainOptions, estimated: boolean): Property {
  const { name, columns, units, liveRows, generations } = table;
  const percent = percentRead(table);
  const counts = [
    units && generations.length > 0 && `units: read=${units.read} pruned=${units.pruned} sidecar=${units.sidecar}`,
    percent !== undefined && `bytes read: ${percent}%`,
    liveRows > 0 && `live rows: ${estimated ? 'about ' : ''}${liveRows}`,
  ];
  const lines = [
    ...(guarded ? [] : [counts.filter(Boolean).join('  '), ...(table.scans ?? []).map(rowsText)]),
    verbose && generations.length > 0 ? `generation: ${some(generationsOf(table), MOST_GENERATIONS)}` : '',
  ];
  const value = `${name} (${some(columns, verbose ? Infinity : MOST_COLUMNS) || 'no columns'})`;
  return { label: 'Sift Table', value, lines: lines.filter(Boolean) };
}

function known(values: Readonly<Record<string, string | number | boolean | undefined>>): readonly Property[] {
  return Object.entries(values).flatMap(([label, value]) => (value === undefined ? [] : { label, value }));
}

function grouped(label: string, item: string, groups: readonly (readonly Property[])[]): Property {
  return { label, item, groups: groups.map((properties) => ({ properties })) };
}

function tableGroup(table: TableReport, { guarded, verbose }: ExplainOptions): readonly Property[] {
  const { units, bytes, scans } = table;
  const scanGroup = (scan: ScanRows): readonly Property[] =>
    known({ 'Estimated Rows': scan.estimated ?? 'unknown', 'Rows Out': scan.actual, Misestimated: isOff(scan) });
  const counts = known({
    'Live Rows': table.liveRows,
    'Units Read': units?.read,
    'Units Pruned': units?.pruned,
    'Units From Sidecars': units?.sidecar,
    'Bytes Read': bytes?.read,
    'Bytes Stored': bytes?.total,
  });
  return [
    { label: 'Table', value: table.name },
    { label: 'Columns', list: table.columns },
    ...(verbose ? [{ label: 'Generations', list: generationsOf(table) }] : []),
    ...(guarded ? [] : [...counts, ...(scans ? [grouped('Scans', 'Scan', scans.map(scanGroup))] : [])]),
  ];
}

function operatorLines(operator: Operator, timing: boolean, indent = ''): readonly string[] {
  const { name, table, rows, ms, details, children } = operator;
  const measured = `rows=${rows}${timing ? ` time=${ms.toFixed(3)}` : ''}`;
  const line = [`${indent}${name}${table ? ` on ${table}` : ''} (${measured})`, ...details].join('  ');
  return [line, ...children.flatMap((child) => operatorLines(child, timing, `${indent}  `))];
}

function operatorsProperty(label: string, operators: readonly Operator[], timing: boolean): Property {
  const groups = operators.map(({ name, table, rows, estimatedRows, ms, details, children }) => [
    ...known({ Operator: name, Table: table, 'Estimated Rows': estimatedRows, 'Rows Out': rows }),
    ...known({ PhaseTimes: timing ? Number(ms.toFixed(3)) : undefined }),
    { label: 'Details', list: details },
    ...(children.length > 0 ? [operatorsProperty('Inputs', children, timing)] : []),
  ]);
  return grouped(label, 'Step', groups);
}

/**
 * Where row security or a view hides rows from the audience, it sees no counts and no SQL, which can hold values from
 * any row.
 */
export function explanationOf(
  { fragment, tables, operators, sql, cached }: FragmentFacts,
  explainOptions: ExplainOptions,
): Explanation {
  const { guarded, verbose, timing } = explainOptions;
  const steps = [...new Set(operatorsOf(fragment.program).flatMap((plan) => stepOf(plan) ?? []))];
  const shown = verbose && !guarded ? { operators, sql } : {};
  const withheld = known({
    'Sift Withheld': guarded && (verbose || operators) ? 'counts and SQL, which would tell of hidden rows' : undefined,
  });
  const lines = (label: string, texts?: readonly string[]): readonly Property[] =>
    texts ? [{ label, lines: texts }] : [];
  return {
    text: [
      { label: 'Sift Runs', value: steps.join(', ') },
      ...tables.map((table) => tableText(table, explainOptions, cached === undefined)),
      ...lines(
        'Sift Operators',
        shown.operators?.flatMap((operator) => operatorLines(operator, timing)),
      ),
      ...lines('Sift SQL', shown.sql?.split('\n')),
      ...withheld,
    ],
    structured: [
      { label: 'Sift Runs', list: steps },
      grouped(
        'Sift Tables',
        'Sift Table',
        tables.map((table) => tableGroup(table, explainOptions)),
      ),
      ...(shown.operators ? [operatorsProperty('Sift Operators', shown.operators, timing)] : []),
      ...known({ 'Sift SQL': shown.sql }),
      ...withheld,
    ],
  };
}
