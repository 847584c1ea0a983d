// Expressions that are built on DuckDB's lambdas, which are its only way to name a value inside an expression.
import { duck, type Sql, sqlName } from './sql.js';

/**
 * Computes `sql` once, as the variable `name`, for a body that mentions it several times. Unlike `site.share`, this
 * works inside a lambda, and is not undone when DuckDB moves a filter. The body must not hold a subquery.
 */
export function evalOnce(sql: Sql, name: string, body: (value: Sql) => Sql): Sql {
  if (sql.isName) return body(sql);
  const variable = sqlName(name);
  return duck`list_transform([${sql}], lambda ${variable}: ${body(variable)})[1]`;
}

/**
 * For a body that mentions its operands inside a lambda, where DuckDB allows no subquery. If an operand holds one, the
 * operands are computed ahead of the body. `site.share` usually does that already, but it cannot in the condition of an
 * outer join, for a subquery that reads both sides.
 */
export function hoistSubqueries(operands: readonly Sql[], body: (...operands: Sql[]) => Sql): Sql {
  if (!operands.some(({ hasSubquery }) => hasSubquery)) return body(...operands);
  return evalOnce(duck`row(${operands})`, 'operands', (row) =>
    body(...operands.map((_, index) => duck`${row}[${index + 1}]`)),
  );
}

/** Whether any or all of a list of booleans are true. It is NULL where a NULL among them leaves that open. */
export function quantify(quantifier: 'any' | 'all', list: Sql): Sql {
  const decisive = quantifier === 'any';
  return evalOnce(
    list,
    'tests',
    (tests) => duck`CASE WHEN list_contains(${tests}, ${decisive}) THEN ${decisive}
      WHEN list_count(${tests}) = len(${tests}) THEN ${!decisive} END`,
  );
}
