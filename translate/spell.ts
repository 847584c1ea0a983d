// Writes the typed plan's expressions as PostgreSQL's SQL again, for people to read and to paste.
import { COMPARISONS } from '../kernels/table.js';
import type { Parameter } from '../protocol/tree.js';
import type { PgType } from '../protocol/type.js';
import type { AppliedScalar, ColumnId, Measure, Plan, Program, Scalar } from './plan.js';
import { mapInputs, mapOperands, mapScalars } from './traverse.js';

export interface Vocabulary {
  column(id: ColumnId): string;
  parameter(parameter: Parameter): string;
  /** Stands for what has no spelling here, such as a subquery. */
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

/** `numeric` keeps its modifier as precision and scale, the character types as a length. */
export function spellType({ name, typmod, element }: PgType): string {
  if (element) return `${spellType(element)}[]`;
  if (typmod === undefined || typmod < 0) return name;
  if (name === 'numeric') return `numeric(${(typmod - 4) >> 16},${(((typmod - 4) & 0x7ff) ^ 0x400) - 0x400})`;
  return `${name}(${name === 'varchar' || name === 'bpchar' ? typmod - 4 : typmod})`;
}

/** In parentheses, unless it is one term. */
function term(sql: string): string {
  let bare = sql.replace(/'[^']*'|"[^"]*"/g, '');
  while (/\([^()]*\)/.test(bare)) bare = bare.replace(/\([^()]*\)/g, '');
  return /[ -]/.test(bare) ? `(${sql})` : sql;
}

function spellApplied({ kind, signature, type, args }: AppliedScalar, words: Vocabulary): string {
  const texts = args.map((arg) => spell(arg, words));
  const [a = '', b = ''] = texts.map(term);
  const name = nameOf(signature);
  const operator = COMPARISONS.get(signature)?.operator ?? OPERATORS.find(([pattern]) => pattern.test(name))?.[1];
  if (kind === 'distinct') return `${a} IS DISTINCT FROM ${b}`;
  if (kind === 'nullif') return `NULLIF(${texts.join(', ')})`;
  if (kind !== 'call') return operator ? `${a} ${operator} ${kind.toUpperCase()} (${texts[1]})` : words.unknown();
  if (operator) return `${a} ${operator} ${b}`;
  if (name === 'NOT') return `NOT ${a}`;
  if (name.startsWith('IS ')) return `${a} ${name}`;
  if (name === 'ARRAY') return `ARRAY[${texts.join(', ')}]`;
  if (name === 'SUBSCRIPT')
    return `(${texts[0]})${texts
      .slice(1)
      .map((index) => `[${index}]`)
      .join('')}`;
  if (name === 'RELABEL' && type.collation?.oid !== args[0]?.type.collation?.oid) return words.unknown();
  const isCast = name === 'RELABEL' || name === 'CAST VIA TEXT' || (name === type.name && (!b || type.typmod));
  if (isCast) return `${a}::${spellType(type)}`;
  if (name === 'OTHER') return words.unknown();
  return `${/^(extract|position|overlay)$/.test(name) ? `pg_catalog.${name}` : name}(${texts.join(', ')})`;
}

export function spell(scalar: Scalar, words: Vocabulary): string {
  const inner = (operand: Scalar): string => spell(operand, words);
  switch (scalar.kind) {
    case 'column':
      return words.column(scalar.column);
    case 'parameter':
      return words.parameter(scalar);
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
      return words.unknown();
    default:
      return spellApplied(scalar, words);
  }
}

export function spellMeasure({ signature, args, distinct, filter }: Measure, words: Vocabulary): string {
  const name = nameOf(signature);
  const list = args.map((arg) => spell(arg, words)).join(', ') || (name === 'count' ? '*' : '');
  return `${name}(${distinct ? 'DISTINCT ' : ''}${list})${filter ? ` FILTER (WHERE ${spell(filter, words)})` : ''}`;
}

/** Every operator of the program, those in its CTEs and sublinks included, inputs first. */
export function operatorsOf({ plan, ctes }: Pick<Program, 'plan' | 'ctes'>): readonly Plan[] {
  const found: Plan[] = [];
  const inScalar = (scalar: Scalar): Scalar => {
    if (scalar.kind === 'sublink') visit(scalar.plan);
    return mapOperands(scalar, inScalar);
  };
  const visit = (each: Plan): Plan => {
    mapScalars(mapInputs(each, visit), inScalar);
    found.push(each);
    return each;
  };
  for (const root of [...ctes.map((cte) => cte.plan), plan]) visit(root);
  return found;
}

/** Words in which a computed column is spelled as its definition. `given.column` is asked for the others. */
export function withDefinitions(program: Program, given: Vocabulary): Vocabulary {
  const definitions = new Map<ColumnId, () => string>();
  const words: Vocabulary = { ...given, column: (id) => definitions.get(id)?.() ?? given.column(id) };
  for (const plan of operatorsOf(program)) {
    const keys = plan.kind === 'aggregate' ? [...plan.keys, ...plan.carried] : [];
    for (const { column, expr } of plan.kind === 'extend' ? plan.computed : keys) {
      definitions.set(column.id, () => spell(expr, words));
    }
    for (const each of 'measures' in plan ? plan.measures : []) {
      definitions.set(each.column.id, () => spellMeasure(each, words));
    }
    for (const { column, source } of plan.kind === 'cte' ? plan.columns : []) {
      definitions.set(column.id, () => words.column(source.id));
    }
  }
  return words;
}
