// Compares quotients and deviations without working out their digits. An exact numeric division takes DuckDB many steps,
// and some take JavaScript. So such a result also carries an estimate: a DOUBLE, with a bound on its error. A comparison
// goes by the estimates, and needs the exact values only for the rows where those lie too close together.
import { callEngine } from './exact/functions.js';
import type { CallSite, Comparison, ScalarKernel } from './kernel.js';
import { caseOf, cast, doubleLiteral, duck, type Sql } from './sql.js';
import { print } from './storage.js';
import { isDecimal } from './types/numeric.js';
import { type Approximation, type Estimate, fromParts, TEXT, type Value } from './value.js';

/** More than one step in doubles can lose, or PostgreSQL's rounding of a quotient to 16 digits, as a share of the result. */
export const ROUNDING: Sql = doubleLiteral(1e-14);

type Share = CallSite['share'];

/** Undefined unless the value has an estimate of its own. One that was copied along to another value does not count. */
function ownEstimate({ sql, estimate }: Value): Estimate | undefined {
  return estimate?.of === sql ? estimate : undefined;
}

export function withEstimate(value: Value, estimate: Omit<Estimate, 'of'> | undefined): Value {
  return { ...value, estimate: estimate && { ...estimate, of: value.sql } };
}

/** `to` with the estimate of `from`, which it must be equal to in every row. */
export function withEstimateOf(from: Value, to: Value): Value {
  const estimate = ownEstimate(from);
  return estimate ? withEstimate(to, estimate) : to;
}

/** Whether an estimate is worth having for what is computed from these values, and can be had. */
function takeEstimates(values: readonly Value[]): boolean {
  return values.every((value) => ownEstimate(value) || (isDecimal(value) && !value.sql.hasSubquery));
}

/** A number that took one step in doubles, from operands whose errors add `inherited` to its own. */
export function rounded(share: Share, sql: Sql, inherited: (value: Sql) => Sql = () => duck`0`): Approximation {
  const value = share(sql);
  return { value, error: share(duck`(${inherited(value)} + abs(${value}) * ${ROUNDING})`) };
}

function approximate(value: Value, share: Share): Approximation {
  const own = ownEstimate(value);
  if (own) return own.approximate(share);
  const double = cast(value.sql, 'DOUBLE');
  return { value: double, error: duck`(abs(${double}) * ${ROUNDING})` };
}

function exactText(value: Value): Sql {
  return ownEstimate(value)?.exact ?? print(value);
}

function needEngine(values: readonly Value[]): boolean {
  return values.some((value) => ownEstimate(value)?.exact);
}

/** One of numeric's operators, in doubles and on exact texts. */
export interface Operation {
  approximate(share: Share, ...operands: Approximation[]): Approximation;
  exact(...texts: Sql[]): Sql;
}

export const OPERATIONS = {
  add: {
    approximate: (share, a, b) => rounded(share, duck`(${a.value} + ${b.value})`, () => duck`${a.error} + ${b.error}`),
    exact: (a, b) => callEngine('numeric_add', a, b),
  },
  subtract: {
    approximate: (share, a, b) => rounded(share, duck`(${a.value} - ${b.value})`, () => duck`${a.error} + ${b.error}`),
    exact: (a, b) => callEngine('numeric_subtract', a, b),
  },
  multiply: {
    approximate: (share, a, b) =>
      rounded(
        share,
        duck`(${a.value} * ${b.value})`,
        () => duck`(abs(${a.value}) + ${a.error}) * ${b.error} + abs(${b.value}) * ${a.error}`,
      ),
    exact: (a, b) => callEngine('numeric_multiply', a, b),
  },
  divide: {
    // Where the divisor may be zero, the error is not finite.
    approximate: (share, a, b) =>
      rounded(
        share,
        duck`(${a.value} / ${b.value})`,
        (quotient) => duck`(${a.error} + abs(${quotient}) * ${b.error}) / greatest(abs(${b.value}) - ${b.error}, 0)`,
      ),
    exact: (a, b) => callEngine('numeric_divide', a, b),
  },
  negate: {
    approximate: (_, { value, error }) => ({ value: duck`(-${value})`, error }),
    exact: (a) => callEngine('numeric_subtract', duck`'0'`, a),
  },
  abs: {
    approximate: (_, { value, error }) => ({ value: duck`abs(${value})`, error }),
    exact: (a) => duck`ltrim(${a}, '-')`,
  },
} as const satisfies Record<string, Operation>;

/**
 * The operation's result with an estimate. `value` is what the kernel gave for it, if anything, and `isUnreliable` says
 * that its SQL is likely to overflow.
 */
export function estimated(
  site: CallSite,
  operation: Operation,
  args: readonly Value[],
  value: Value | undefined,
  isUnreliable = false,
): Value | undefined {
  if (site.arithmetic === 'unlimited' || !takeEstimates(args)) return value;
  // For each row of a table, a lookup is better than a call into JavaScript, unless the operands need one anyway.
  if (!value && site.rows === 'many' && args.every(isDecimal)) return undefined;
  const exact = !value || isUnreliable || needEngine(args) ? operation.exact(...args.map(exactText)) : undefined;
  const result = value ?? (exact && fromParts(site.type, TEXT, [exact]));
  const estimate: Omit<Estimate, 'of'> = {
    approximate: (share) => operation.approximate(share, ...args.map((arg) => approximate(arg, share))),
    exact,
  };
  return result && withEstimate(result, estimate);
}

/** Makes a kernel pass on the estimates of its arguments. */
export function keepingEstimates(operation: Operation, kernel: ScalarKernel): ScalarKernel {
  return (site, ...args) => {
    const value = kernel(site, ...args);
    return args.some(ownEstimate) ? estimated(site, operation, args, value) : value;
  };
}

/** The estimate of a value that is made NULL where `isNull` holds, if the value has one. */
export function estimateUnless(isNull: Sql, value: Value): Omit<Estimate, 'of'> | undefined {
  const own = ownEstimate(value);
  if (!own || isNull.hasSubquery) return undefined;
  const unless = (sql: Sql): Sql => duck`CASE WHEN ${isNull} THEN NULL ELSE ${sql} END`;
  return {
    approximate(share): Approximation {
      const { value: number, error } = own.approximate(share);
      return { value: share(unless(number)), error };
    },
    exact: own.exact && unless(own.exact),
  };
}

/** The estimate of a CASE with these conditions and results, of which the last is that of its ELSE. */
export function estimateOfChoice(
  conditions: readonly Sql[],
  results: readonly Value[],
): Omit<Estimate, 'of'> | undefined {
  if (!results.some(ownEstimate) || !takeEstimates(results) || conditions.some(({ hasSubquery }) => hasSubquery))
    return undefined;
  const choose = (sqls: readonly Sql[]): Sql => caseOf(conditions, sqls);
  return {
    approximate(share): Approximation {
      // A result may raise in the rows that do not reach it.
      const onlyFor = (branch: number, sql: Sql): Sql =>
        sql.isColumn ? sql : share(choose(results.map((_, index) => (index === branch ? sql : duck`NULL`))));
      const each = results.map((result, branch) => approximate(result, (sql) => onlyFor(branch, sql)));
      return {
        value: share(choose(each.map(({ value }) => value))),
        error: share(choose(each.map(({ error }) => error))),
      };
    },
    exact: needEngine(results) ? choose(results.map(exactText)) : undefined,
  };
}

/**
 * The comparison by estimates. Undefined if neither operand has one. `exactly` writes the comparison of the values
 * themselves.
 */
export function compareEstimates(
  { operator }: Comparison,
  site: CallSite,
  [a, b]: readonly [Value, Value],
  exactly: () => Sql | undefined,
): Sql | undefined {
  if (![a, b].some(ownEstimate) || !takeEstimates([a, b])) return undefined;
  const byEngine = needEngine([a, b]);
  // An equality may be a join's condition, which must stay one that DuckDB can hash.
  if (!byEngine && (operator === '=' || site.rows === 'few')) return undefined;
  const exact = byEngine
    ? duck`(${cast(callEngine('numeric_compare', exactText(a), exactText(b)), 'INTEGER')} ${operator} 0)`
    : exactly();
  if (!exact) return undefined;
  const [x, y] = [approximate(a, site.share), approximate(b, site.share)];
  const isClose = duck`abs(${x.value} - ${y.value}) <= ${x.error} + ${y.error}`;
  // A NULL operand can hide the endless error of a division by zero, for which the exact value raises.
  return duck`CASE WHEN ${isClose} OR isfinite(${x.error} + ${y.error}) IS NOT TRUE THEN ${exact}
    ELSE ${x.value} ${operator} ${y.value} END`;
}
