// Random expressions of a given type.
import { sqlLiteral } from '../contest.js';
import type { Random } from '../random.js';
import { CANONICAL, CONTRADICTIONS, FOR_ANY_TYPE, FORMS, MEASURES, OPERATORS } from './forms.js';
import { type Type, VALUES } from './schema.js';

export interface Term {
  readonly sql: string;
  readonly type: Type;
}

export interface Scope {
  readonly terms: readonly Term[];
  /** The columns of the queries around this one. */
  readonly outer: readonly Term[];
  /** Above a grouping: the columns that aggregates may read. `terms` are then the keys. */
  readonly grouped?: readonly Term[];
  /** How many more levels of subquery may follow. */
  readonly nesting: number;
}

/** Writes a query with columns c0, c1 and so on, which may read `outer`. */
export type Subquery = (types: readonly Type[], outer: readonly Term[], nesting: number, single?: boolean) => string;

const COMMON: readonly Type[] = ['int4', 'int4', 'int4', 'int8', 'numeric', 'numeric', 'text', 'text', 'text', 'date'];
const TYPES = [...COMMON, ...(Object.keys(VALUES) as Type[])];

export function canonical({ sql, type }: Term): string {
  return CANONICAL[type]?.(sql) ?? sql;
}

export class Expressions {
  readonly params: (string | null)[] = [];
  /** What has been written in each scope, and so may be written there again. */
  private readonly written = new WeakMap<Scope, Term[]>();

  constructor(
    private readonly random: Random,
    private readonly subquery: Subquery,
    /** The greatest depth of an expression. */
    private readonly depth: number,
    /** The chance that a type, column, constant or expression is one that stands nearby already. */
    private readonly repetition: number,
  ) {}

  type(): Type {
    return this.random.pick(TYPES);
  }

  /** From `least` to `most` results of `make`, some of them repeated. */
  list<T>(least: number, most: number, make: () => T): T[] {
    const items: T[] = [];
    return this.random.some(least, most, () => {
      const item = items.length > 0 && this.random.chance(this.repetition) ? this.random.pick(items) : make();
      items.push(item);
      return item;
    });
  }

  term(scope: Scope, type = this.type()): Term {
    return { sql: this.of(type, scope, this.random.below(this.depth + 1)), type };
  }

  condition(scope: Scope): string {
    return this.of('bool', scope, 1 + this.random.below(this.depth));
  }

  /** A condition that no row meets. */
  contradiction({ terms }: Scope): string {
    const integers = terms.filter(({ type }) => type === 'int4');
    if (integers.length === 0) return 'false';
    return `(${this.random.pick(CONTRADICTIONS).replaceAll('<n>', this.random.pick(integers).sql)})`;
  }

  direction(): string {
    return this.random.pick(['', '', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST']);
  }

  measure(type: Type, columns: readonly Term[], forms = MEASURES[type]): string {
    // An aggregate that read only outer columns would belong to the outer query.
    const scope = { terms: columns, outer: [], nesting: 0 };
    const call = this.fill(this.random.pick(forms), this.type(), scope, this.random.below(2));
    return this.random.chance(0.2) ? `${call} FILTER (WHERE ${this.condition(scope)})` : call;
  }

  private of(type: Type, scope: Scope, depth: number): string {
    const earlier = this.written.get(scope)?.filter((term) => term.type === type) ?? [];
    if (earlier.length > 0 && this.random.chance(this.repetition)) return this.random.pick(earlier).sql;
    const sql = this.fresh(type, scope, depth);
    this.written.set(scope, [...(this.written.get(scope) ?? []), { sql, type }]);
    return sql;
  }

  private fresh(type: Type, scope: Scope, depth: number): string {
    const { random } = this;
    if (depth === 0) return this.leaf(type, scope);
    if (scope.nesting > 0 && random.chance(type === 'bool' ? 0.25 : 0.1)) return this.sublink(type, scope);
    const generic = FORMS[type].length === 0 || random.chance(type === 'bool' ? 0.08 : 0.25);
    const form = random.pick(generic ? FOR_ANY_TYPE : FORMS[type]);
    return `(${this.fill(form, generic ? type : this.type(), scope, depth - 1)})`;
  }

  /** The form with an expression in place of each operand. `any` is the type of `<T>`. */
  fill(form: string, any: Type, scope: Scope, depth: number): string {
    let last = '';
    return form.replace(/<(\w+)>|\[(numeric|float8|interval)\]/g, (_, loose?: string, exact?: string) => {
      if (loose === 'same') return last;
      const type = loose === 'T' ? any : ((loose ?? exact) as Type);
      const sql = this.of(type, scope, this.random.chance(0.6) ? depth : 0);
      last = `(${exact ? canonical({ sql, type }) : sql})`;
      return last;
    });
  }

  /** A column, an aggregate, a constant or a parameter. */
  leaf(type: Type, { terms, outer, grouped }: Scope): string {
    const { random } = this;
    const fitting = (random.chance(0.25) && outer.length > 0 ? outer : terms).filter((term) => term.type === type);
    if (grouped && (fitting.length === 0 || random.chance(0.5))) return this.measure(type, grouped);
    if (fitting.length > 0 && random.chance(0.85)) return random.pick(fitting).sql;
    const value = random.chance(0.08) ? null : random.pick(VALUES[type]);
    return random.chance(0.2) ? `$${this.params.push(value)}::${type}` : sqlLiteral(value, type);
  }

  private sublink(type: Type, scope: Scope): string {
    const { random } = this;
    const visible = random.chance(0.3) ? [] : [...scope.outer, ...(scope.grouped ? [] : scope.terms)];
    const query = (types: readonly Type[], single = false) => this.subquery(types, visible, scope.nesting - 1, single);
    if (type === '_int4') return `ARRAY(SELECT c0 FROM (${query(['int4'])}) elements ORDER BY 1)`;
    if (type !== 'bool' || random.chance(0.1)) return `(${query([type], true)})`;
    if (random.chance(0.4)) return `(${random.pick(['', 'NOT '])}EXISTS (${query(['int4'])}))`;
    const types = random.some(1, random.chance(0.3) ? 2 : 1, () => this.type());
    const quantified = `${random.pick(OPERATORS)} ${random.pick(['ANY', 'ALL'])}`;
    const row = types.map((each) => this.leaf(each, scope)).join(', ');
    return `((${row}) ${random.pick(['IN', 'NOT IN', quantified])} (${query(types)}))`;
  }
}
