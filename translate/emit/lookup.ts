// What has no kernel is evaluated by PostgreSQL, once for each distinct input, and joined back as a mapping.
import { Decline } from '../../kernels/decline.js';
import type { Expansion } from '../../kernels/kernel.js';
import { duck, EMPTY, joinSql, raiseIf, type Sql, sqlName, subquery } from '../../kernels/sql.js';
import { distinguishable, keyOf, print, unify } from '../../kernels/storage.js';
import type { KeyNeed } from '../../kernels/types/codec.js';
import { at, mapParts, native, partsOf, type Rows, type Value } from '../../kernels/value.js';
import { BOOL, INT8 } from '../../protocol/builtins.js';
import type { Lookup } from '../../protocol/calls.js';
import type { NodeId } from '../../protocol/tree.js';
import type { Collation, PgType } from '../../protocol/type.js';
import { allOf, type FromClause, type SelectItem, selectList } from './from-clause.js';
import { adopt, guarded, placeFor, readsOuter, type Scope } from './scope.js';

/** The values of the subexpressions that DuckDB computes, by their ids. */
export type Inputs = ReadonlyMap<NodeId, Value>;

interface Asked {
  /** Undefined in an outer join's condition, for inputs from both its sides. */
  readonly place: FromClause | undefined;
  /** The columns of the table of distinct inputs, beside their number `n`, and the SQL for each in the query. */
  readonly keys: readonly Sql[];
  readonly matched: readonly Sql[];
  /** The inputs are those of rows that meet these conditions on outer rows, which DuckDB may apply later. */
  readonly correlation: readonly Sql[];
  readonly inputs: Sql;
  readonly answers: Rows;
}

/** The innermost scope that `sql` reads. */
function ownerOf(scope: Scope, sql: Sql): Scope {
  const reads = sql.columns.some((name) => scope.source.has(name));
  return !reads && scope.outer && readsOuter(scope.outer, sql) ? ownerOf(scope.outer, sql) : scope;
}

/** A correlated query can only run for the rows of the queries around it. */
function distinctRows(keys: Sql, clauses: Sql, outer: Scope | undefined): Sql {
  const select = duck`SELECT DISTINCT ${keys} ${clauses}`;
  if (!outer || !readsOuter(outer, select)) return select;
  return distinctRows(keys, duck`FROM ${outer.source.table()}, LATERAL (${select})`, outer.outer);
}

/** `extra` is one more input, numbered 0. */
function ask(scope: Scope, lookup: Lookup, given: readonly Value[], types: readonly PgType[], extra?: Value): Asked {
  const { lookupRunner, namer, statement } = scope.emitter;
  const local = [...given.map(({ type }) => type), ...types].find((type) => type.local);
  if (local) throw new Decline('type', `values of type ${local.name} cannot leave PostgreSQL`);
  const exact = given.map((value) => mapParts(distinguishable(value), (part) => guarded(scope, part)));
  const read = joinSql(exact.flatMap(partsOf));
  const owner = ownerOf(scope, read);
  const place = placeFor(owner, read);

  const items = new Map<string, SelectItem>();
  const named = (part: Sql): Sql => {
    const column = place ? place.asColumn(part) : namer.column();
    items.set(column.text, { column, sql: place ? column : part });
    return column;
  };
  const values = exact.map((value) => mapParts(value, named));
  const keys = [...items.values()].map(({ column }) => column);
  if (place?.isReduced && !readsOuter(owner.outer, place.clauses())) {
    place.replaceWith(duck`${lookupRunner.materialise(statement(duck`SELECT * ${place.clauses()}`))} ${namer.table()}`);
  }
  const clauses = place?.clauses() ?? duck`FROM (SELECT ${selectList(items.values())} ${owner.source.clauses()})`;
  const domain = keys.length === 0 ? duck`SELECT 1` : distinctRows(joinSql(keys), clauses, owner.outer);
  const inputs = lookupRunner.collectInputs(statement(duck`SELECT row_number() OVER () AS n, * FROM (${domain})`));
  const known = lookup.kind === 'rank' ? duck`WHERE ${at(values, 0).sql} IS NOT NULL` : EMPTY;
  const more = extra ? duck` UNION ALL SELECT 0, ${print(extra)}` : EMPTY;
  const lines = duck`SELECT ${[sqlName('n'), ...values.map(print)]} FROM ${inputs} ${known}${more}`;
  const correlation = place?.conditions().filter((condition) => readsOuter(owner.outer, condition)) ?? [];
  return {
    place,
    keys,
    matched: [...items.values()].map(({ sql }) => sql),
    correlation,
    inputs,
    answers: lookupRunner.ask(lookup, lines, [INT8, BOOL, ...types]),
  };
}

/** Joins a row of `results` to each row of the place. The first result says whether the others are known. */
function attach(scope: Scope, asked: Asked, results: readonly Value[], clauses = EMPTY): readonly Value[] {
  const { place, keys, matched, inputs, answers } = asked;
  const from = duck`${inputs} LEFT JOIN ${answers.from} ON n = ${at(answers.values, 0).sql}`;
  const wanted = [...results, ...keys.map((key) => native(BOOL, key))];
  const { source, values } = adopt(scope.emitter.namer, { from, values: wanted }, clauses);
  const matches = matched.map(
    (key, index) => duck`${key} IS NOT DISTINCT FROM ${at(values, results.length + index).sql}`,
  );
  const on = allOf(matches);
  place?.joinLookup(source, on);
  return place
    ? values
    : values.map((value) => mapParts(value, (part) => subquery(duck`SELECT ${part} ${source.clauses()} WHERE ${on}`)));
}

/** An input that PostgreSQL raised for is an error only if a row uses it. */
function checked({ emitter, outer }: Scope, { matched: [key], correlation }: Asked, known: Value, sql: Sql): Sql {
  // DuckDB plans an outer join by trying its filters on NULLs, unless they also read the other side.
  // It folds a column that has one value, too. Nothing folds random(), but nothing moves past it either.
  // In a correlated subquery it would also make DuckDB answer `NULL <> ALL` of no rows wrongly.
  const isHashed = emitter.arithmetic === 'narrow' || outer !== undefined;
  const unmatched = key === undefined ? duck`false` : duck`${isHashed ? duck`hash(${key})` : 'random()'} >= 0`;
  return raiseIf(joinSql([duck`coalesce(NOT ${known.sql}, ${unmatched})`, ...correlation], ' AND '), sql);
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
  const list = duck`list(row(${parts}) ORDER BY ${position}) FILTER (WHERE ${known})`;
  const grouped = [duck`(bool_and(${known}) IS NOT FALSE)`, list].map((sql) => native(BOOL, sql));
  const results = attach(scope, asked, grouped, duck`GROUP BY ${[sqlName('n'), ...asked.keys]}`);
  return {
    list: checked(scope, asked, at(results, 0), at(results, 1).sql),
    columns: (item) =>
      columns.map((value) =>
        mapParts(value, (part) => duck`${item}[${parts.findIndex((each) => each.equals(part)) + 1}]`),
      ),
  };
}

function askRanks(scope: Scope, value: Value, collation: Collation | undefined, extra?: Value): Asked {
  return ask(scope, { kind: 'rank', type: value.type.oid, collation: collation?.oid ?? 0 }, [value], [INT8], extra);
}

function rankOf(scope: Scope, asked: Asked): Sql {
  const results = attach(scope, asked, asked.answers.values.slice(1));
  return duck`CASE WHEN ${at(asked.matched, 0)} IS NOT NULL THEN ${checked(scope, asked, at(results, 0), at(results, 1).sql)} END`;
}

/** What DuckDB can group or sort by in the value's place: its own key, or else its rank among the others. */
export function keyOrRank(scope: Scope, value: Value, need: KeyNeed, collation?: Collation): Sql {
  const effective = collation ?? value.type.collation;
  return keyOf(value, need, effective) ?? rankOf(scope, askRanks(scope, value, effective));
}

/** What DuckDB can compare to learn whether the value sorts before a constant of its type. */
export function keysOrRanks(scope: Scope, value: Value, constant: Value): readonly [Sql, Sql] {
  const { collation } = value.type;
  const [own, other] = unify([value, constant]).map((each) => keyOf(each, 'order', collation));
  if (own !== undefined && other !== undefined) return [own, other];
  const asked = askRanks(scope, value, collation, constant);
  const { from, values } = asked.answers;
  return [
    rankOf(scope, asked),
    subquery(duck`SELECT ${at(values, 2).sql} FROM ${from} WHERE ${at(values, 0).sql} = 0`),
  ];
}

/** Some of them may belong to rows that a later join or filter drops. */
export function choicesOf(scope: Scope, sql: Sql, most: number): readonly string[] | undefined {
  const { lookupRunner, statement } = scope.emitter;
  const reached = guarded(scope, sql);
  const place = placeFor(scope, reached);
  if (!place) return undefined;
  const select = duck`SELECT DISTINCT ${reached} AS choice ${place.clauses()}`;
  if (readsOuter(scope.outer, select)) return undefined;
  const texts = lookupRunner.texts(
    statement(duck`FROM (${select}) WHERE choice IS NOT NULL ORDER BY 1 LIMIT ${most + 1}`),
  );
  return texts.length <= most ? texts : undefined;
}
