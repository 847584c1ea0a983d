// Narrows the texts of a top-N, a min or a max that only PostgreSQL can order, so that it has few values to rank.
import { boundPast, followsAlphabet, patternBeyond, usualRangeBeyond } from '../../kernels/alphabet.js';
import { duck, quote, type Sql } from '../../kernels/sql.js';
import { native, type Value } from '../../kernels/value.js';
import type { Measure } from '../plan.js';
import { materialise } from './lookup.js';
import { readsOuter, type Scope } from './scope.js';

/** With a larger limit, finding a bound would hold up the server. */
const MOST_WANTED = 2000n;
/** How many more texts than wanted are looked at for a bound, since the order of some will be open. */
const SPARE_TEXTS = 200;

/** PostgreSQL sorts this many rows in less time than it takes to narrow or to rank them. */
const FEW_ROWS = 1000;
/** How many ordinary texts are looked at, to learn how most of them start. */
const SAMPLED_TEXTS = 64;

/** Whether the scope has at most `FEW_ROWS` rows. It costs a query, so the scope must not be correlated. */
export function leavesFewRows({ emitter, fromClause }: Scope): boolean {
  const select = duck`SELECT 1 FROM ${fromClause.table()} LIMIT 1 OFFSET ${FEW_ROWS}`;
  return emitter.lookupRunner.texts(emitter.statement(select)).length === 0;
}

/** A test that holds only for texts which surely lie past the first `count`, by what kernels/alphabet.ts knows of the order. */
function distanceTest({ emitter, fromClause }: Scope, text: Sql, descending: boolean, count: number): Sql | undefined {
  const textsWhere = (clauses: Sql): readonly string[] =>
    emitter.lookupRunner.texts(emitter.statement(duck`SELECT ${text} FROM ${fromClause.table()} WHERE ${clauses}`));
  // The order of bytes is only a guess at the first texts. A poor one leaves more rows to rank.
  const guess = descending ? duck`${text} < '{' ORDER BY 1 DESC` : duck`${text} >= '0' ORDER BY 1`;
  const most = 2 * count + SPARE_TEXTS;
  const texts = textsWhere(duck`${guess} LIMIT ${most}`);
  const bound = texts.length === most ? boundPast(texts, count, descending) : undefined;
  const pattern = bound === undefined ? undefined : patternBeyond(bound, descending);
  if (bound === undefined || pattern === undefined) return undefined;
  const matches = duck`regexp_matches(${text}, ${quote(pattern)})`;
  // Two comparisons take a fraction of the pattern's time, and settle most rows.
  const range = usualRangeBeyond(bound, descending, textsWhere(duck`${text} IS NOT NULL LIMIT ${SAMPLED_TEXTS}`));
  return range
    ? duck`CASE WHEN ${text} >= ${quote(range.from)} AND ${text} < ${quote(range.before)} THEN true ELSE ${matches} END`
    : matches;
}

function isCorrelated({ fromClause, outer }: Scope, sql: Sql): boolean {
  return readsOuter(outer, duck`${sql} ${fromClause.clauses()}`);
}

/** Leaves at least the first `wanted` rows by this key, and their ties. */
export function narrowBeforeRanking(scope: Scope, key: Value, descending: boolean, wanted: bigint): void {
  const { emitter, fromClause } = scope;
  if (isCorrelated(scope, key.sql)) return;
  // Ranks would otherwise be looked up in one side of the join, for all its rows and not only for those that are left.
  if (fromClause.isJoin || fromClause.isReduced) materialise(emitter, fromClause);
  const isText = key.type.name === 'text' || key.type.name === 'varchar';
  if (!isText || !followsAlphabet(key.type.collation) || wanted === 0n || wanted > MOST_WANTED || leavesFewRows(scope))
    return;
  const isDistant = distanceTest(scope, fromClause.asColumn(key.sql), descending, Number(wanted));
  if (!isDistant) return;
  fromClause.filter(duck`(${isDistant} IS NOT TRUE)`);
  materialise(emitter, fromClause);
}

/**
 * The argument of a measure over all the scope's rows. For a min or max, it is NULL in rows that cannot hold the result.
 * `filter` is the measure's own.
 */
export function narrowArgument(
  scope: Scope,
  { signature, collation }: Measure,
  value: Value,
  filter: Sql | undefined,
): Value {
  const isExtreme = signature === 'min(text)' || signature === 'max(text)';
  if (!isExtreme || !followsAlphabet(collation) || scope.fromClause.isReduced) return value;
  const counted = filter ? duck`CASE WHEN ${filter} THEN ${value.sql} END` : value.sql;
  if (isCorrelated(scope, counted)) return value;
  const text = scope.fromClause.asColumn(counted);
  const isDistant = distanceTest(scope, text, signature === 'max(text)', 1);
  return isDistant ? native(value.type, duck`CASE WHEN NOT ${isDistant} THEN ${text} END`) : value;
}
