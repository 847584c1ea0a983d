// What has no kernel is evaluated by PostgreSQL, once for each distinct input, and joined back as a mapping.
import { Decline } from '../../kernels/decline.js';
import type { Expansion } from '../../kernels/kernel.js';
import { raiseIf } from '../../kernels/sql.js';
import { distinguishable, keyOf, print, unify } from '../../kernels/storage.js';
import type { KeyNeed } from '../../kernels/types/codec.js';
import { at, mapParts, native, partsOf, type Rows, type Value } from '../../kernels/value.js';
import { BOOL, INT8 } from '../../protocol/builtins.js';
import type { Lookup } from '../../protocol/calls.js';
import type { NodeId } from '../../protocol/tree.js';
import type { Collation, PgType } from '../../protocol/type.js';
import { type FromClause, namesIn } from './from-clause.js';
import { adopt, guarded, placeFor, readsOuter, type Scope } from './scope.js';

/** The values of the subexpressions that DuckDB computes, by their ids. */
export type Inputs = ReadonlyMap<NodeId, Value>;

interface Asked {
  /** Undefined in an outer join's condition, for inputs from both its sides. */
  readonly place: FromClause | undefined;
  /** The columns of the table of distinct inputs, beside their number `n`, and the SQL for each in the query. */
  readonly keys: readonly string[];
  readonly matched: readonly string[];
  /** The inputs are those of rows that meet these conditions on outer rows, which DuckDB may apply later. */
  readonly correlation: readonly string[];
  readonly inputs: string;
  readonly answers: Rows;
}

/** The innermost scope that `sql` reads. */
function ownerOf(scope: Scope, sql: string): Scope {
  const reads = namesIn(sql).some((name) => scope.source.has(name));
  return !reads && scope.outer && readsOuter(scope.outer, sql) ? ownerOf(scope.outer, sql) : scope;
}

/** A correlated query can only run for the rows of the queries around it. */
function distinctRows(keys: string, clauses: string, outer: Scope | undefined): string {
  const select = `SELECT DISTINCT ${keys} ${clauses}`;
  if (!outer || !readsOuter(outer, select)) return select;
  return distinctRows(keys, `FROM ${outer.source.table()}, LATERAL (${select})`, outer.outer);
}

/** `extra` is one more input, numbered 0. */
function ask(scope: Scope, lookup: Lookup, given: readonly Value[], types: readonly PgType[], extra?: Value): Asked {
  const { lookupRunner, namer, statement } = scope.emitter;
  const local = [...given.map(({ type }) => type), ...types].find((type) => type.local);
  if (local) throw new Decline('type', `values of type ${local.name} cannot leave PostgreSQL`);
  const exact = given.map((value) => mapParts(distinguishable(value), (part) => guarded(scope, part)));
  const text = exact.flatMap(partsOf).join();
  const owner = ownerOf(scope, text);
  const place = placeFor(owner, text);

  const sqlOf = new Map<string, string>();
  const named = (part: string): string => {
    const key = place ? place.name(part) : namer.column();
    sqlOf.set(key, place ? key : part);
    return key;
  };
  const values = exact.map((value) => mapParts(value, named));
  const keys = [...sqlOf.keys()];
  if (place?.reduced && !readsOuter(owner.outer, place.clauses())) {
    place.replace(`${lookupRunner.materialise(statement(`SELECT * ${place.clauses()}`))} ${namer.table()}`);
  }
  const clauses =
    place?.clauses() ??
    `FROM (SELECT ${[...sqlOf].map(([key, sql]) => `${sql} AS ${key}`).join(', ')} ${owner.source.clauses()})`;
  const domain = keys.length === 0 ? 'SELECT 1' : distinctRows(keys.join(', '), clauses, owner.outer);
  const inputs = lookupRunner.collectInputs(statement(`SELECT row_number() OVER () AS n, * FROM (${domain})`));
  const known = lookup.kind === 'rank' ? `WHERE ${at(values, 0).sql} IS NOT NULL` : '';
  const more = extra ? ` UNION ALL SELECT 0, ${print(extra)}` : '';
  const lines = `SELECT ${['n', ...values.map(print)].join(', ')} FROM ${inputs} ${known}${more}`;
  const correlation = place?.conditions().filter((condition) => readsOuter(owner.outer, condition)) ?? [];
  return {
    place,
    keys,
    matched: [...sqlOf.values()],
    correlation,
    inputs,
    answers: lookupRunner.ask(lookup, lines, [INT8, BOOL, ...types]),
  };
}

/** Joins a row of `results` to each row of the place. The first result says whether the others are known. */
function attach(scope: Scope, asked: Asked, results: readonly Value[], clauses = ''): readonly Value[] {
  const { place, keys, matched, inputs, answers } = asked;
  const from = `${inputs} LEFT JOIN ${answers.from} ON n = ${at(answers.values, 0).sql}`;
  const wanted = [...results, ...keys.map((key) => native(BOOL, key))];
  const { source, values } = adopt(scope.emitter.namer, { from, values: wanted }, clauses);
  const matches = matched.map((key, index) => `${key} IS NOT DISTINCT FROM ${at(values, results.length + index).sql}`);
  const on = matches.join(' AND ') || 'true';
  place?.attach(source, on);
  return place
    ? values
    : values.map((value) => mapParts(value, (part) => `(SELECT ${part} ${source.clauses()} WHERE ${on})`));
}

/** An input that PostgreSQL raised for is an error only if a row uses it. */
function checked({ emitter, outer }: Scope, { matched: [key], correlation }: Asked, known: Value, sql: string): string {
  // DuckDB plans an outer join by trying its filters on NULLs, unless they also read the other side.
  // It folds a column that has one value, too. Nothing folds random(), but nothing moves past it either.
  // In a correlated subquery it would also make DuckDB answer `NULL <> ALL` of no rows wrongly.
  const opaque = emitter.arithmetic === 'narrow' || outer ? `hash(${key})` : 'random()';
  const unmatched = key === undefined ? 'false' : `${opaque} >= 0`;
  return raiseIf([`coalesce(NOT ${known.sql}, ${unmatched})`, ...correlation].join(' AND '), sql);
}

export function lookUpValue(scope: Scope, expr: NodeId, type: PgType, inputs: Inputs): Value {
  const asked = ask(scope, { kind: 'value', expr, inputs: [...inputs.keys()] }, [...inputs.values()], [type]);
  const results = attach(scope, asked, asked.answers.values.slice(1));
  const value = at(results, 1);
  return { ...value, sql: checked(scope, asked, at(results, 0), value.sql) };
}

export function lookUpRows(scope: Scope, range: NodeId, types: readonly PgType[], inputs: Inputs): Expansion {
  const lookup = { kind: 'rows', range, inputs: [...inputs.keys()] } as const;
  const asked = ask(scope, lookup, [...inputs.values()], [INT8, ...types]);
  const [known, position] = [at(asked.answers.values, 1).sql, at(asked.answers.values, 2).sql];
  const columns = asked.answers.values.slice(3);
  const parts = [position, ...columns.flatMap(partsOf)];
  const list = `list(row(${parts.join(', ')}) ORDER BY ${position}) FILTER (WHERE ${known})`;
  const grouped = [`(bool_and(${known}) IS NOT FALSE)`, list].map((sql) => native(BOOL, sql));
  const results = attach(scope, asked, grouped, `GROUP BY ${['n', ...asked.keys].join(', ')}`);
  return {
    list: checked(scope, asked, at(results, 0), at(results, 1).sql),
    columns: (item) => columns.map((value) => mapParts(value, (part) => `${item}[${parts.indexOf(part) + 1}]`)),
  };
}

function askRanks(scope: Scope, value: Value, collation: Collation | undefined, extra?: Value): Asked {
  return ask(scope, { kind: 'rank', type: value.type.oid, collation: collation?.oid ?? 0 }, [value], [INT8], extra);
}

function rankOf(scope: Scope, asked: Asked): string {
  const results = attach(scope, asked, asked.answers.values.slice(1));
  return `CASE WHEN ${at(asked.matched, 0)} IS NOT NULL THEN ${checked(scope, asked, at(results, 0), at(results, 1).sql)} END`;
}

/** What DuckDB can group or sort by in the value's place: its own key, or else its rank among the others. */
export function keyOrRank(scope: Scope, value: Value, need: KeyNeed, collation?: Collation): string {
  const effective = collation ?? value.type.collation;
  return keyOf(value, need, effective) ?? rankOf(scope, askRanks(scope, value, effective));
}

/** What DuckDB can compare to learn whether the value sorts before a constant of its type. */
export function keysOrRanks(scope: Scope, value: Value, constant: Value): readonly [string, string] {
  const { collation } = value.type;
  const [own, other] = unify([value, constant]).map((each) => keyOf(each, 'order', collation));
  if (own !== undefined && other !== undefined) return [own, other];
  const asked = askRanks(scope, value, collation, constant);
  const { from, values } = asked.answers;
  return [rankOf(scope, asked), `(SELECT ${at(values, 2).sql} FROM ${from} WHERE ${at(values, 0).sql} = 0)`];
}

/** Some of them may belong to rows that a later join or filter drops. */
export function choicesOf(scope: Scope, sql: string, most: number): readonly string[] | undefined {
  const { lookupRunner, statement } = scope.emitter;
  const reached = guarded(scope, sql);
  const place = placeFor(scope, reached);
  if (!place) return undefined;
  const select = `SELECT DISTINCT ${reached} AS choice ${place.clauses()}`;
  if (readsOuter(scope.outer, select)) return undefined;
  const texts = lookupRunner.texts(statement(`FROM (${select}) WHERE choice IS NOT NULL ORDER BY 1 LIMIT ${most + 1}`));
  return texts.length <= most ? texts : undefined;
}
