// The steps of a FROM clause, which filter its rows or add columns to them, and their SQL. from-clause.ts collects them.
import { duck, EMPTY, joinSql, type Sql } from '../../kernels/sql.js';

/** `sql AS column` */
export interface SelectItem {
  readonly column: Sql;
  readonly sql: Sql;
}

/** `SELECT *, items` */
export interface SelectStep {
  readonly kind: 'add';
  readonly alias: Sql;
  /** By the names of their columns. */
  readonly items: Map<string, SelectItem>;
  /** The first column that computes each text of SQL. */
  readonly columns: Map<string, Sql>;
  /** Set if an item may be a window function, whose value depends on which other rows have come this far. */
  mayHaveWindows?: true;
}

export function addItem({ items, columns }: SelectStep, item: SelectItem): void {
  items.set(item.column.text, item);
  if (!columns.has(item.sql.text)) columns.set(item.sql.text, item.column);
}

export interface FilterStep {
  readonly kind: 'filter';
  readonly condition: Sql;
  /** Set if the condition says that two columns are equal, so that a hash join can test it. */
  readonly isEquality?: boolean;
}

export type Step =
  | FilterStep
  /** Keeps the rows that have a match in the table, or those that have none. */
  | { readonly kind: 'match'; readonly type: 'SEMI' | 'ANTI'; readonly table: Sql; readonly on: Sql }
  | SelectStep
  /** Adds a column that the optimiser can neither inline nor leave out. */
  | { readonly kind: 'hidden'; readonly alias: Sql; readonly item: SelectItem }
  /** Keeps every row, and keeps the optimiser from moving a filter or a join below. */
  | { readonly kind: 'barrier'; readonly alias: Sql; readonly isCorrelated: boolean }
  /** A LEFT JOIN to the answers of a lookup. */
  | { readonly kind: 'lookup'; readonly table: Sql; readonly on: Sql }
  /** A subquery that no later column may be moved into. `columns` follow its `*`, and `clauses` its WHERE. */
  | { readonly kind: 'wrap'; readonly alias: Sql; readonly columns: Sql; readonly clauses: Sql };

export interface Rendered {
  readonly from: Sql;
  readonly where: readonly Sql[];
}

export function clausesOf({ from, where }: Rendered): Sql {
  return where.length === 0 ? duck`FROM ${from}` : duck`FROM ${from} WHERE ${joinSql(where, ' AND ')}`;
}

export function selectList(items: Iterable<SelectItem>): Sql {
  return joinSql([...items].map(({ column, sql }) => duck`${sql} AS ${column}`));
}

export function renderStep(input: Rendered, step: Step): Rendered {
  switch (step.kind) {
    case 'filter':
      return { from: input.from, where: [...input.where, step.condition] };
    case 'match':
      return { from: duck`(${input.from} ${step.type} JOIN ${step.table} ON ${step.on})`, where: input.where };
    case 'lookup':
      return { from: duck`(${input.from} LEFT JOIN ${step.table} ON ${step.on})`, where: input.where };
    case 'add':
      return {
        from: duck`(SELECT *, ${selectList(step.items.values())} ${clausesOf(input)}) ${step.alias}`,
        where: [],
      };
    case 'hidden': {
      // DuckDB's optimiser does not inline the result of an unnest. A list of one item leaves the rows as they are.
      const { column, sql } = step.item;
      return { from: duck`(SELECT *, unnest([${sql}]) AS ${column} ${clausesOf(input)} ) ${step.alias}`, where: [] };
    }
    case 'barrier': {
      // An OFFSET holds the whole query to one thread. A sample does not, but DuckDB allows none in a correlated subquery.
      const rows = duck`SELECT * ${clausesOf(input)}`;
      const from = step.isCorrelated
        ? duck`(${rows} OFFSET 0) ${step.alias}`
        : duck`(${rows}) ${step.alias} TABLESAMPLE system(100 PERCENT)`;
      return { from, where: [] };
    }
    case 'wrap':
      return { from: duck`(SELECT *${step.columns} ${clausesOf(input)} ${step.clauses}) ${step.alias}`, where: [] };
  }
}

/** The steps without the computed columns that are not `needed`. The columns that the rest read are added to that set. */
export function neededSteps(steps: readonly Step[], needed: Set<string>): Step[] {
  const kept: Step[] = [];
  for (const given of steps.toReversed()) {
    const step =
      given.kind === 'add'
        ? { ...given, items: new Map([...given.items].filter(([name]) => needed.has(name))) }
        : given;
    if (step.kind === 'add' ? step.items.size === 0 : step.kind === 'hidden' && !needed.has(step.item.column.text))
      continue;
    kept.unshift(step);
    for (const name of clausesOf(renderStep({ from: EMPTY, where: [] }, step)).columns) needed.add(name);
  }
  return kept;
}
