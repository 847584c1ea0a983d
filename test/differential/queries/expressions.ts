// Random expressions of a given type.
import { sqlLiteral } from '../contest.js';
import type { Random } from '../random.js';
import { CANONICAL, FOR_ANY_TYPE, FORMS, FRAMES, MEASURES, OPERATORS, ROW_FRAMES, ROW_FUNCTIONS } from './forms.js';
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

  constructor(
    private readonly random: Random,
    private readonly subquery: Subquery,
    /** The greatest depth of an expression. */
    private readonly depth: number,
  ) {}

  type(): Type {
    return this.random.pick(TYPES);
  }

  term(scope: Scope, type = this.type()): Term {
    return { sql: this.of(type, scope, this.random.below(this.depth + 1)), type };
  }

  condition(scope: Scope): string {
    return this.of('bool', scope, 1 + this.random.below(this.depth));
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

  /** `unique` are expressions that tell all rows apart, if there are any. */
  window(type: Type, outside: Scope, unique: readonly string[] | undefined): string {
    const { random } = this;
    const scope = { ...outside, nesting: 0 };
    const keys = random.some(0, 2, () => this.term(scope).sql);
    const partition = keys.length > 0 ? `PARTITION BY ${keys.join(', ')} ` : '';
    const order = `ORDER BY ${this.term(scope).sql}${this.direction()}`;
    const forms = MEASURES[type].filter((form) => !/DISTINCT|ORDER/.test(form));
    if (unique && random.chance(0.5)) {
      const call = random.pick([
        this.fill(random.pick(ROW_FUNCTIONS), type, scope, 0),
        ...(type === 'int8' ? ['row_number()', 'row_number()'] : type === 'int4' ? ['ntile(3)'] : []),
      ]);
      return `${call} OVER (${partition}${[order, ...unique].join(', ')} ${random.pick(ROW_FRAMES)})`;
    }
    if (type === 'int8' && random.chance(0.4))
      return `${random.pick(['rank', 'dense_rank'])}() OVER (${partition}${order})`;
    const frame = random.pick([
      order,
      `${order} ${random.pick(FRAMES)}`,
      `ORDER BY ${this.leaf('int4', scope)}${this.direction()} RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING`,
    ]);
    if (forms.length === 0) return this.term(scope, type).sql;
    return `${this.measure(type, scope.terms, forms)} OVER (${partition}${random.chance(0.3) ? '' : frame})`;
  }

  private of(type: Type, scope: Scope, depth: number): string {
    const { random } = this;
    if (depth === 0) return this.leaf(type, scope);
    if (scope.nesting > 0 && random.chance(type === 'bool' ? 0.25 : 0.1)) return this.sublink(type, scope);
    const generic = FORMS[type].length === 0 || random.chance(type === 'bool' ? 0.08 : 0.25);
    const form = random.pick(generic ? FOR_ANY_TYPE : FORMS[type]);
    return `(${this.fill(form, generic ? type : this.type(), scope, depth - 1)})`;
  }

  private fill(form: string, any: Type, scope: Scope, depth: number): string {
    let last = '';
    return form.replace(/<(\w+)>|\[(numeric|float8|interval)\]/g, (_, loose?: string, exact?: string) => {
      if (loose === 'same') return last;
      const type = loose === 'T' ? any : ((loose ?? exact) as Type);
      const sql = this.of(type, scope, this.random.chance(0.6) ? depth : 0);
      last = `(${exact ? canonical({ sql, type }) : sql})`;
      return last;
    });
  }

  private leaf(type: Type, { terms, outer, grouped }: Scope): string {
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
