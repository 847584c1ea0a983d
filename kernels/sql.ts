// The only place where a user's text enters DuckDB SQL.

export function quote(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

const DATA = '/*data*/';
const STRINGS = /(\/\*data\*\/)?'([^']*(?:''[^']*)*)'/g;

/** Like `quote`, for a text that differs from run to run and has no bearing on the plan. */
export function quoteData(text: string): string {
  return cast(DATA + quote(text), 'VARCHAR');
}

/** The statement with a parameter in place of each `quoteData`, so that its plan can be kept. */
export function withParameters(sql: string): { readonly sql: string; readonly texts: readonly string[] } {
  const texts: string[] = [];
  const lift = (string: string, mark: string | undefined, quoted: string): string =>
    mark ? `$${texts.push(quoted.replaceAll("''", "'"))}` : string;
  return { sql: sql.includes(DATA) ? sql.replace(STRINGS, lift) : sql, texts };
}

// A failing cast, because DuckDB treats error() as volatile and will not move or share what contains it.
const RAISE = "'inexact'::BOOLEAN";

/** `sql`, but raises for a row where `failure` is true. */
export function raiseIf(failure: string, sql: string): string {
  return `CASE WHEN (CASE WHEN ${failure} THEN ${RAISE} END) THEN NULL ELSE ${sql} END`;
}

/** Whether `sql` holds a check made by `raiseIf`. */
export function mayRaise(sql: string): boolean {
  return sql.includes(RAISE);
}

export function cast(sql: string, type: string): string {
  return `CAST(${sql} AS ${type})`;
}

/**
 * Computes `sql` once for a body that mentions it several times. Unlike a shared column this works inside a lambda,
 * and is not copied when DuckDB moves a filter. The body must not hold a subquery.
 */
export function bind(sql: string, name: string, body: (name: string) => string): string {
  return /^\w+$/.test(sql) ? body(sql) : `list_transform([${sql}], lambda ${name}: ${body(name)})[1]`;
}

/**
 * For a body that mentions its operands inside a lambda, where DuckDB allows no subquery. Sharing an operand takes it
 * out of the body, except in an outer join's condition, which has no place for one that reads both sides.
 */
export function closingOver(operands: readonly string[], body: (...operands: string[]) => string): string {
  if (!operands.some((sql) => sql.includes('(SELECT '))) return body(...operands);
  return bind(`row(${operands.join(', ')})`, 'operands', (row) =>
    body(...operands.map((_, index) => `${row}[${index + 1}]`)),
  );
}

/** When DuckDB 2.0 copies a plan, it takes a column that is repeated here for a repeated named argument, and fails. */
export function extremeOf(name: 'greatest' | 'least', operands: readonly (string | number)[]): string {
  return `${name}(${[...new Set(operands)].join(', ')})`;
}

/** Whether any or all of a list of booleans are true; NULL where a NULL among them leaves that open. */
export function quantify(quantifier: 'any' | 'all', list: string): string {
  const decisive = quantifier === 'any';
  return bind(
    list,
    'tests',
    (tests) => `CASE WHEN list_contains(${tests}, ${decisive}) THEN ${decisive}
      WHEN list_count(${tests}) = len(${tests}) THEN ${!decisive} END`,
  );
}

/** Only for views that people read. Queries use generated names. */
export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
