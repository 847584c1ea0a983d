import { Decline } from '../../kernels/decline.js';
import { cast } from '../../kernels/sql.js';
import { at, mapParts, native, type Value } from '../../kernels/value.js';
import type { AggregatePlan } from '../plan.js';
import { FromClause } from './from-clause.js';
import { keyOrRank } from './lookup.js';
import { type Accumulator, applyMeasure } from './measure.js';
import { define, readsOuter, type Scope } from './scope.js';

/** One GROUP BY under construction. */
export class Grouping implements Accumulator {
  readonly followsInput = true;
  private readonly keys: string[] = [];
  private readonly names: Map<string, string> = new Map();

  constructor(
    private readonly input: Scope,
    private readonly sets?: AggregatePlan['sets'],
  ) {}

  state(sql: string): string {
    const name = this.names.get(sql) ?? this.input.emitter.namer.column();
    this.names.set(sql, name);
    return name;
  }

  /** Groups by the value, and returns it as it comes out. */
  key(value: Value): Value {
    const sql = keyOrRank(this.input, value, 'equality');
    const column = this.input.source.name(sql);
    const key = this.sets && this.keys.includes(column) ? this.copyOf(column) : column;
    this.keys.push(key);
    return mapParts(value, (part) => {
      if (part === sql) return this.state(key);
      return this.state(this.sets ? `CASE WHEN grouping(${key}) = 0 THEN first(${part}) END` : `first(${part})`);
    });
  }

  /** Two keys with the same value can belong to different sets, and DuckDB tells keys apart by their columns. */
  private copyOf(column: string): string {
    const copy = this.input.emitter.namer.column();
    this.input.source.addTogether(new Map([[copy, column]]));
    return copy;
  }

  grouping(positions: readonly number[]): string {
    const keys = positions.map((position) => at(this.keys, position));
    return this.state(cast(`grouping(${keys.join(', ')})`, 'INTEGER'));
  }

  /** Which row is the first depends on the grouping set, so each set has its own call. */
  distinctBy(expressions: readonly string[]): (call: (first: string) => string) => string {
    // A lookup's check can be volatile, which PARTITION BY refuses.
    const keys = expressions.map((sql) => this.input.source.name(sql));
    const firstIn = (group: readonly string[]): string =>
      this.input.source.add(`(row_number() OVER (PARTITION BY ${[...group, ...keys].join(', ')}) = 1)`);
    if (!this.sets || this.keys.length === 0) {
      const first = firstIn(this.keys);
      return (call) => this.state(call(first));
    }
    const sets = this.sets.map((set) => ({
      when: this.keys.map((key, position) => `grouping(${key}) = ${set.includes(position) ? 0 : 1}`).join(' AND '),
      first: firstIn(set.map((position) => at(this.keys, position))),
    }));
    return (call) =>
      this.state(`CASE ${sets.map(({ when, first }) => `WHEN ${when} THEN ${call(first)}`).join(' ')} END`);
  }

  finish(): Scope {
    if (this.keys.length === 0) this.state('count(*)');
    const sets = this.sets?.map((set) => `(${set.map((position) => at(this.keys, position)).join(', ')})`);
    const by = sets && sets.join() !== '()' ? `GROUPING SETS (${sets.join(', ')})` : this.keys.join(', ');
    const items = new Map([...this.names].map(([sql, name]) => [name, sql]));
    const clauses = `${this.input.source.clauses()} ${by && `GROUP BY ${by}`}`;
    const isCorrelated = (): boolean => readsOuter(this.input.outer, `${[...items.values()]} ${clauses}`);
    // DuckDB can lose that row where the subquery has no others.
    if (by && sets?.includes('()') && isCorrelated()) {
      throw new Decline('unsupported', 'sift does not run grouping sets with a grand total in a correlated subquery');
    }
    const source = FromClause.select(this.input.emitter.namer, items, clauses);
    source.reduced = true;
    source.few = this.keys.length === 0 && !isCorrelated();
    return { ...this.input, source };
  }
}

export function emitAggregate(plan: AggregatePlan, input: Scope): FromClause {
  const { scalar } = input.emitter;
  const grouping = new Grouping(input, plan.sets);
  const outputs = [
    ...plan.keys.map(({ column, expr }) => ({ column, value: grouping.key(scalar(expr, input)) })),
    ...plan.carried.map(({ column, expr }) => ({
      column,
      value: mapParts(scalar(expr, input), (part) => grouping.state(`first(${part})`)),
    })),
    ...plan.groupings.map(({ column, keys }) => ({ column, value: native(column.type, grouping.grouping(keys)) })),
  ];
  const finishers = plan.measures.map((measure) => applyMeasure(measure, input, grouping));
  const after = grouping.finish();
  for (const { column, value } of outputs) define(after, column, value);
  for (const finish of finishers) finish(after);
  return after.source;
}
