// A recipe says in DuckDB SQL how a sidecar is made from a table's rows. Each of its columns is named by a digest of
// what it holds, so a query can use a stored column exactly when it would have written the same SQL itself.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { columnRef, duck, joinSql, type Sql, sqlName, storedSql } from '../kernels/sql.js';
import { conform, storedValue } from '../kernels/storage.js';
import { at, encoding, mapParts, partsOf, type Rows, type Value } from '../kernels/value.js';
import type { NamedColumn } from '../mirror/leaf.js';
import { type PgType, pgType } from '../protocol/type.js';

/** The table that a recipe reads: its inputs, each row's `address`, and its `side`. */
export const INPUT_TABLE: Sql = sqlName('input_rows');

/** The values of `side`: whether a row is a stored group, is to be added to those, or subtracted from them. */
export const STORED = 0;
export const ADDED = 1;
export const REMOVED = -1;

const name = z.string().regex(/^v\d+$/);
const sql = z.string().transform(storedSql);
const aggregated = z.object({ name, call: sql });
export type Aggregated = z.infer<typeof aggregated>;

const state = z.discriminatedUnion('merge', [
  z.object({ merge: z.literal('count'), value: aggregated }),
  /** Bits cannot be subtracted, so this state keeps those of removed rows. */
  z.object({ merge: z.literal('bit_or'), value: aggregated }),
  /** `terms` tells when the sum becomes NULL again. `mass`, the sum of floats' magnitudes, bounds its rounding error. */
  z.object({ merge: z.literal('sum'), value: aggregated, terms: aggregated, mass: aggregated.optional() }),
  /** The stored extreme is right until its `witness`, the address of one row that has that value, is removed. */
  z.object({ merge: z.literal(['min', 'max']), value: aggregated, witness: aggregated }),
]);
export type State = z.infer<typeof state>;

const input = z.object({ name: z.string(), type: pgType, encoding });
export type Input = z.infer<typeof input>;

/** A kind may store further members of its own in a recipe. */
export const recipe = z.looseObject({
  id: name,
  /** The name of its `SidecarKind`. */
  kind: z.string(),
  inputs: z.array(input),
  /** The columns that hold the items of the arrays and maps which the recipe unnests. */
  expansions: z.array(name),
  /** The clauses from FROM on. They read the input table, and compute the columns that the keys and states read. */
  clauses: sql,
  keys: z.array(name),
  states: z.array(state),
  /** The ids of the recipes that it was combined from, if any. */
  members: z.array(name).optional(),
});
export type Recipe = z.infer<typeof recipe>;

/** A column name in the translator's form, `v` and a number, made from 96 bits of the content's digest. */
export function digestName(content: string): string {
  return `v${BigInt(`0x${createHash('sha256').update(content).digest('hex').slice(0, 24)}`)}`;
}

/** The ids of the wishes that a sidecar of this recipe fulfils. */
export function idsServedBy({ id, members }: Recipe): readonly string[] {
  return members ?? [id];
}

/** Each run asks for the inputs of the same recipes many times, and a digest is slow to make. */
const INPUT_VALUES: WeakMap<Input, Value> = new WeakMap();

/** An input as the recipe's SQL reads it. */
export function inputValue(given: Input): Value {
  const known = INPUT_VALUES.get(given);
  if (known) return known;
  const { name: column, type, encoding: held } = given;
  const identity = JSON.stringify([column, type.oid, type.typmod, type.collation?.oid, Object.entries(held).sort()]);
  const value = mapParts(storedValue(type, held, 'c'), (part) => columnRef(digestName(identity + part.text)));
  INPUT_VALUES.set(given, value);
  return value;
}

function isSameType(a: PgType, b: PgType): boolean {
  return a.oid === b.oid && a.typmod === b.typmod && a.collation?.oid === b.collation?.oid;
}

/** The columns that hold the recipe's keys. */
export function keysOf({ keys }: Recipe): readonly Sql[] {
  return keys.map(columnRef);
}

/** The columns that are stored for one state. */
export function columnsOf(each: State): readonly Aggregated[] {
  switch (each.merge) {
    case 'count':
    case 'bit_or':
      return [each.value];
    case 'sum':
      return [each.value, each.terms, ...(each.mass ? [each.mass] : [])];
    default:
      return [each.value, each.witness];
  }
}

/** The values of `rows` that the recipe reads, in its encodings. Undefined if one is missing or does not fit. */
export function conformed(
  { inputs }: Recipe,
  columns: readonly NamedColumn[],
  rows: Rows,
): readonly Value[] | undefined {
  const values = inputs.flatMap((wanted) => {
    const position = columns.findIndex((column) => column.name === wanted.name);
    const value = rows.values[position];
    return (value && isSameType(value.type, wanted.type) && conform(value, wanted.encoding)) || [];
  });
  return values.length === inputs.length ? values : undefined;
}

/** Rows in the recipe's encodings, to be added or subtracted. Their table also has the column `address`. */
export interface SignedRows extends Rows {
  readonly side: typeof ADDED | typeof REMOVED;
}

/** `SELECT items` over what the recipe computes from all the given rows. */
export function selectOver({ inputs, clauses }: Recipe, inputRows: readonly SignedRows[], items: readonly Sql[]): Sql {
  const names = inputs.flatMap((each) => partsOf(inputValue(each)));
  const selects = inputRows.map(({ from, values, side }, arm) => {
    // A union takes its names from its first arm, and DuckDB's parser is slow enough to make the others' count.
    const named = (sql: Sql, name: Sql): Sql => (arm === 0 ? duck`${sql} AS ${name}` : sql);
    const parts = values.flatMap(partsOf).map((part, index) => named(part, at(names, index)));
    return duck`SELECT ${[duck`address`, named(duck`${side}`, duck`side`), ...parts]} FROM ${from}`;
  });
  return duck`WITH ${INPUT_TABLE} AS (${joinSql(selects, ' UNION ALL ')}) SELECT ${items} ${clauses}`;
}

/** Converts rows to the recipe's encodings. The caller has made sure, with `conformed`, that they fit. */
export function signedRowsOf(
  wanted: Recipe,
  columns: readonly NamedColumn[],
  rows: readonly Rows[],
  side: SignedRows['side'],
): readonly SignedRows[] {
  return rows.map((each) => {
    const values = conformed(wanted, columns, each);
    if (!values) throw new RangeError('rows do not fit the recipe of a sidecar');
    return { from: each.from, values, side };
  });
}
