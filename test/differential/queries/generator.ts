// Random queries that have exactly one right answer: every order that matters is total, and equal keys are identical.

import type { Question } from '../../../equiv/answer.js';
import { at } from '../../../kernels/value.js';
import { ZONES } from '../contest.js';
import { Random } from '../random.js';
import { canonical, Expressions, type Scope, type Term } from './expressions.js';
import { COLUMNS, TABLES, type Type } from './schema.js';

interface Relation {
  readonly sql: string;
  readonly terms: readonly Term[];
  /** Expressions that tell all rows apart, if there are any. */
  readonly unique?: readonly string[];
}

type Level = Pick<Scope, 'outer' | 'nesting'>;

const JOINS = ['JOIN', 'JOIN', 'LEFT JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN', 'CROSS JOIN'];
const SET_OPERATIONS = ['UNION', 'UNION ALL', 'UNION ALL', 'INTERSECT', 'INTERSECT ALL', 'EXCEPT', 'EXCEPT ALL'];

class Generator {
  readonly expressions: Expressions;
  private readonly ctes: { readonly name: string; readonly types: readonly Type[] }[] = [];
  private aliases = 0;

  constructor(private readonly random: Random) {
    this.expressions = new Expressions(
      random,
      (types, outer, nesting, single) =>
        single ? this.single(types, { outer, nesting }) : this.query(types, { outer, nesting }),
      random.pick([1, 1, 2, 3]),
    );
  }

  statement(): { sql: string; ordered: boolean } {
    const { random } = this;
    const level = { outer: [], nesting: random.pick([0, 1, 1, 1, 2]) };
    const definitions = random.some(0, random.chance(0.25) ? 2 : 0, (index) => {
      const types = this.types();
      const sql = `w${index} AS ${random.pick(['', '', 'MATERIALIZED '])}(${this.query(types, { outer: [], nesting: 0 })})`;
      this.ctes.push({ name: `w${index}`, types });
      return sql;
    });
    const ordered = random.chance(0.3);
    const body = ordered ? this.sorted(this.types(), level) : this.query(this.types(), level);
    return { sql: definitions.length > 0 ? `WITH ${definitions.join(', ')} ${body}` : body, ordered };
  }

  private types(): Type[] {
    return this.random.some(1, 3, () => this.expressions.type());
  }

  private query(types: readonly Type[], level: Level): string {
    return this.random.chance(0.15) ? this.sorted(types, level) : this.unsorted(types, level, false);
  }

  /** At most one row. */
  private single(types: readonly Type[], level: Level): string {
    if (this.random.chance(0.3)) return this.sorted(types, level, 'LIMIT 1');
    const from = this.from(level);
    const measures = types.map((type) => this.expressions.measure(type, from.terms));
    return `SELECT ${measures.join(', ')} FROM ${from.sql}${this.where({ ...level, terms: from.terms })}`;
  }

  private sorted(types: readonly Type[], level: Level, limit?: string): string {
    const { random } = this;
    const positions = random.shuffled(types.map((_, index) => index + 1));
    const order = positions.map((position) => position + this.expressions.direction()).join(', ');
    const limits = ['', 'LIMIT 3', 'LIMIT 10', 'LIMIT 5 OFFSET 2', 'OFFSET 3', 'FETCH FIRST 2 ROWS WITH TIES'];
    const body = random.chance(0.15)
      ? this.select(types, level, true, `DISTINCT ON (${positions[0]}) `)
      : this.unsorted(types, level, true);
    return `${body} ORDER BY ${order} ${limit ?? random.pick(limits)}`;
  }

  private unsorted(types: readonly Type[], level: Level, exact: boolean): string {
    const { random } = this;
    if (random.chance(0.1)) {
      const inner = { ...level, nesting: Math.max(level.nesting - 1, 0) };
      const arms = random.some(2, 3, () => `(${this.select(types, inner, true)})`);
      return arms.reduce((left, right) => `${left} ${random.pick(SET_OPERATIONS)} ${right}`);
    }
    return random.chance(0.12) ? this.select(types, level, true, 'DISTINCT ') : this.select(types, level, exact);
  }

  private select(types: readonly Type[], level: Level, exact: boolean, distinct = ''): string {
    const { random, expressions } = this;
    const from = this.from(level);
    const rows = { ...level, terms: from.terms };
    const where = this.where(rows);
    const { scope, clauses, unique } = random.chance(0.35)
      ? this.grouping(rows)
      : { ...from, scope: rows, clauses: '' };
    const windowed = random.chance(0.2);
    const targets = types.map((type, index) => {
      const sql =
        windowed && random.chance(0.6) ? expressions.window(type, scope, unique) : expressions.term(scope, type).sql;
      return `${exact ? canonical({ sql, type }) : sql} AS c${index}`;
    });
    return `SELECT ${distinct}${targets.join(', ')} FROM ${from.sql}${where}${clauses}`;
  }

  private where(scope: Scope): string {
    const conditions = this.random.some(0, this.random.chance(0.3) ? 2 : 1, () => this.expressions.condition(scope));
    if (scope.outer.length > 0 && this.random.chance(0.6)) conditions.push(this.equality(scope.terms, scope.outer));
    return conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
  }

  private grouping(rows: Scope): { scope: Scope; clauses: string; unique?: readonly string[] } {
    const { random, expressions } = this;
    const keys = random.some(0, 3, () => {
      const term = random.chance(0.6) ? random.pick(rows.terms) : expressions.term({ ...rows, outer: [], nesting: 0 });
      return { ...term, sql: canonical(term) };
    });
    const list = keys.map(({ sql }) => sql);
    // PostgreSQL 15 itself gives plan-dependent answers for expressions among grouping sets.
    const sets = list.length > 0 && list.every((sql) => /^\w+\.\w+$/.test(sql)) && random.chance(0.4);
    const by = sets
      ? random.pick([`ROLLUP (${list})`, `CUBE (${list})`, `GROUPING SETS ((${list}), (${list[0]}), ())`])
      : list.join(', ') || '()';
    const marks: Term[] = sets && rows.outer.length === 0 ? [{ sql: `GROUPING(${list})`, type: 'int4' }] : [];
    const scope = { ...rows, terms: [...keys, ...marks], grouped: rows.terms };
    const having = random.chance(0.3) ? ` HAVING ${expressions.condition(scope)}` : '';
    return { scope, clauses: ` GROUP BY ${by}${having}`, unique: sets ? undefined : list };
  }

  private equality(left: readonly Term[], right: readonly Term[]): string {
    const pairs = left.flatMap((a) => right.filter((b) => a.type === b.type).map((b) => `${a.sql} = ${b.sql}`));
    return pairs.length > 0 ? this.random.pick(pairs) : 'true';
  }

  private from(level: Level): Relation {
    const joins = this.random.pick(level.outer.length > 0 ? [0, 0, 0, 1] : [0, 0, 0, 1, 1, 2]);
    let relation = this.relation(level);
    for (let count = 0; count < joins; count++) relation = this.join(relation, level);
    return relation;
  }

  private join(left: Relation, level: Level): Relation {
    const { random } = this;
    const kind = random.pick(JOINS);
    const lateral = !/RIGHT|FULL/.test(kind) && random.chance(0.3);
    const right = lateral ? this.lateral(left, level) : this.relation(level);
    const terms = [...left.terms, ...right.terms];
    const equality = this.equality(left.terms, right.terms);
    const conditions = kind === 'FULL JOIN' || random.chance(lateral ? 0.2 : 0.85) ? [equality] : [];
    if (random.chance(0.35) && (kind !== 'FULL JOIN' || equality !== 'true')) {
      conditions.push(this.expressions.condition({ ...level, terms }));
    }
    const on = kind === 'CROSS JOIN' ? '' : ` ON ${conditions.join(' AND ') || 'true'}`;
    const unique = left.unique && right.unique && [...left.unique, ...right.unique];
    return { sql: `${left.sql} ${kind} ${lateral ? 'LATERAL ' : ''}${right.sql}${on}`, terms, unique };
  }

  private lateral(left: Relation, { outer, nesting }: Level): Relation {
    if (this.random.chance(0.7)) return this.derived({ outer: [...outer, ...left.terms], nesting });
    const scope = { terms: left.terms, outer, nesting: 0 };
    const call = this.random.chance(0.5)
      ? `unnest(${this.expressions.term(scope, '_int4').sql})`
      : `generate_series(1, ${this.expressions.term(scope, 'int4').sql} % 4)`;
    return this.named(`${call} WITH ORDINALITY`, ['int4', 'int8']);
  }

  private relation(level: Level): Relation {
    const { random } = this;
    if (this.ctes.length > 0 && random.chance(0.5)) {
      const { name, types } = random.pick(this.ctes);
      return this.named(name, types);
    }
    if (level.nesting > 0 && random.chance(0.25)) return this.derived(level);
    const alias = `t${++this.aliases}`;
    // A char(n) ignores trailing blanks, which would make equal keys of values that differ.
    const terms = COLUMNS.map(([name, type, declared]) => ({
      sql: `${alias}.${name}${declared?.startsWith('char') ? '::text' : ''}`,
      type,
    }));
    return { sql: `${random.pick(TABLES)} ${alias}`, terms, unique: [`${alias}.id`] };
  }

  private derived({ outer, nesting }: Level): Relation {
    const types: Type[] = ['int4', ...this.types()];
    return this.named(`(${this.query(types, { outer, nesting: Math.max(nesting - 1, 0) })})`, types);
  }

  private named(sql: string, types: readonly Type[]): Relation {
    const alias = `t${++this.aliases}`;
    const names = types.map((_, index) => `c${index}`);
    const terms = types.map((type, index) => ({ sql: `${alias}.${at(names, index)}`, type }));
    return { sql: `${sql} ${alias} (${names})`, terms };
  }
}

export function generateQuery(seed: number): Question {
  const random = new Random(`query ${seed}`);
  const generator = new Generator(random);
  const { sql: draft, ordered } = generator.statement();
  // Some expressions are drawn and then left out, and PostgreSQL refuses a parameter that is never used.
  const used = [...new Set(draft.match(/\$\d+/g))];
  const sql = draft.replace(/\$\d+/g, (name) => `$${used.indexOf(name) + 1}`);
  const params = used.map((name) => generator.expressions.params[Number(name.slice(1)) - 1]);
  return { sql, ordered, params, settings: random.chance(0.2) ? [`TimeZone = '${random.pick(ZONES)}'`] : [] };
}
