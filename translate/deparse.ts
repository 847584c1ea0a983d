// Writes the typed plan's expressions as PostgreSQL's SQL again, for EXPLAIN and for advice that people read and paste.
// Nothing here goes to DuckDB.
import { COMPARISONS } from '../kernels/table.js';
import type { Parameter } from '../protocol/tree.js';
import type { PgType } from '../protocol/type.js';
import type { AppliedScalar, ColumnId, Measure, Program, Scalar } from './plan.js';
import { operatorsOf } from './traverse.js';

/** What to write for the leaves of an expression. */
export interface Naming {
  column(id: ColumnId): string;
  parameter(parameter: Parameter): string;
  /** Stands for what cannot be written here, such as a subquery. */
  unknown(): string;
}

const OPERATORS: readonly (readonly [RegExp, string])[] = [
  [/^((int|float)\d+pl|numeric_add)$/, '+'],
  [/^((int|float)\d+mi|numeric_sub)$/, '-'],
  [/^((int|float)\d+|numeric_)mul$/, '*'],
  [/^((int|float)\d+|numeric_)div$/, '/'],
  [/^(int\d+|numeric_)mod$/, '%'],
  [/^jsonb?_(object_field|array_element)$/, '->'],
  [/^jsonb?_(object_field|array_element)_text$/, '->>'],
  [/^jsonb?_extract_path$/, '#>'],
  [/^jsonb?_extract_path_text$/, '#>>'],
  [/^jsonb_contains$/, '@>'],
  [/^textcat$/, '||'],
  [/^textlike$/, 'LIKE'],
];

function nameOf(signature: string): string {
  return signature.replace(/\(.*/, '');
}

/** A type with its modifier, such as `numeric(12,2)` or `varchar(10)`. */
export function deparseType({ name, typmod, element }: PgType): string {
  if (element) return `${deparseType(element)}[]`;
  if (typmod === undefined || typmod < 0) return name;
  if (name === 'numeric') return `numeric(${(typmod - 4) >> 16},${(((typmod - 4) & 0x7ff) ^ 0x400) - 0x400})`;
  return `${name}(${name === 'varchar' || name === 'bpchar' ? typmod - 4 : typmod})`;
}

/** The expression in parentheses, unless it can be an operand as it is. */
function term(sql: string): string {
  let bare = sql.replace(/'[^']*'|"[^"]*"/g, '');
  while (/\([^()]*\)/.test(bare)) bare = bare.replace(/\([^()]*\)/g, '');
  return /[ -]/.test(bare) ? `(${sql})` : sql;
}

function deparseApplied({ kind, signature, type, args }: AppliedScalar, naming: Naming): string {
  const texts = args.map((arg) => deparse(arg, naming));
  const [a = '', b = ''] = texts.map(term);
  const name = nameOf(signature);
  const operator = COMPARISONS.get(signature)?.operator ?? OPERATORS.find(([pattern]) => pattern.test(name))?.[1];
  if (kind === 'distinct') return `${a} IS DISTINCT FROM ${b}`;
  if (kind === 'nullif') return `NULLIF(${texts.join(', ')})`;
  if (kind !== 'call') return operator ? `${a} ${operator} ${kind.toUpperCase()} (${texts[1]})` : naming.unknown();
  if (operator) return `${a} ${operator} ${b}`;
  if (name === 'NOT') return `NOT ${a}`;
  if (name.startsWith('IS ')) return `${a} ${name}`;
  if (name === 'ARRAY') return `ARRAY[${texts.join(', ')}]`;
  if (name === 'SUBSCRIPT')
    return `(${texts[0]})${texts
      .slice(1)
      .map((index) => `[${index}]`)
      .join('')}`;
  if (name === 'RELABEL' && type.collation?.oid !== args[0]?.type.collation?.oid) return naming.unknown();
  const isCast = name === 'RELABEL' || name === 'CAST VIA TEXT' || (name === type.name && (!b || type.typmod));
  if (isCast) return `${a}::${deparseType(type)}`;
  if (name === 'OTHER' || name === 'FIELD') return naming.unknown();
  return `${/^(extract|position|overlay)$/.test(name) ? `pg_catalog.${name}` : name}(${texts.join(', ')})`;
}

export function deparse(scalar: Scalar, naming: Naming): string {
  const inner = (operand: Scalar): string => deparse(operand, naming);
  switch (scalar.kind) {
    case 'column':
      return naming.column(scalar.column);
    case 'parameter':
      return naming.parameter(scalar);
    case 'and':
    case 'or':
      return scalar.args.map((arg) => term(inner(arg))).join(` ${scalar.kind.toUpperCase()} `);
    case 'coalesce':
      return `COALESCE(${scalar.args.map(inner).join(', ')})`;
    case 'case': {
      const branches = scalar.branches.map(({ when, result }) => `WHEN ${inner(when)} THEN ${inner(result)}`);
      return `CASE ${branches.join(' ')} ELSE ${inner(scalar.otherwise)} END`;
    }
    case 'sublink':
      return naming.unknown();
    default:
      return deparseApplied(scalar, naming);
  }
}

export function deparseMeasure({ signature, args, distinct, countsRows, filter }: Measure, naming: Naming): string {
  const name = nameOf(signature);
  const list = args.map((arg) => deparse(arg, naming)).join(', ') || (name === 'count' ? '*' : '');
  return `${name}(${distinct ? 'DISTINCT ' : ''}${countsRows ? `(${list})` : list})${filter ? ` FILTER (WHERE ${deparse(filter, naming)})` : ''}`;
}

/** A naming that writes a computed column as its definition. `given` names the columns of tables. */
export function withDefinitions(program: Program, given: Naming): Naming {
  const definitions = new Map<ColumnId, () => string>();
  const naming: Naming = { ...given, column: (id) => definitions.get(id)?.() ?? given.column(id) };
  for (const plan of operatorsOf(program)) {
    const keys = plan.kind === 'aggregate' ? [...plan.keys, ...plan.carried] : [];
    for (const { column, expr } of plan.kind === 'extend' ? plan.computed : keys) {
      definitions.set(column.id, () => deparse(expr, naming));
    }
    for (const each of 'measures' in plan ? plan.measures : []) {
      definitions.set(each.column.id, () => deparseMeasure(each, naming));
    }
    for (const { column, original } of plan.kind === 'cte' ? plan.columns : []) {
      definitions.set(column.id, () => naming.column(original.id));
    }
  }
  return naming;
}
