// The only place where a user's text enters DuckDB SQL.

export function quote(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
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
