// A FROM clause under construction. Column names are unique within a fragment, so SQL never needs to qualify
// one, a correlated subquery just mentions it, and the names in an expression tell where it can be computed.

const NAME = /^v\d+$/;
const NAMES_AND_STRINGS = /'[^']*'|\bv\d+\b/g;

/**
 * To move a filter or an aggregate, or to make a subquery a join, DuckDB writes out each named expression wherever it is
 * used. That takes time and memory exponential in their depth, and cannot be interrupted. This bounds the characters.
 */
const LONGEST_WRITTEN_OUT = 20_000;

export function isName(sql: string): boolean {
  return NAME.test(sql);
}

export function namesIn(sql: string): readonly string[] {
  return (sql.match(NAMES_AND_STRINGS) ?? []).filter((found) => found[0] === 'v');
}

export class Namer {
  private last = 0;
  /** Of each column's expression, with those that it reads written out. A string counts as one character. */
  readonly lengths: Map<string, number> = new Map();

  lengthOf(sql: string): number {
    const counted = (found: string): number => (found[0] === 'v' ? (this.lengths.get(found) ?? 0) : 1 - found.length);
    return (sql.match(NAMES_AND_STRINGS) ?? []).reduce((sum, found) => sum + counted(found), sql.length);
  }

  /** `content` is what the column holds, for a namer that names equal contents alike. */
  column(_content?: string): string {
    return `v${++this.last}`;
  }

  table(): string {
    return `r${++this.last}`;
  }
}

export interface Join {
  readonly type: 'inner' | 'left' | 'full';
  readonly left: FromClause;
  readonly right: FromClause;
  readonly lateral: boolean;
  readonly on: string[];
}

export interface OrderItem {
  readonly name: string;
  readonly direction: string;
}

type Step =
  | { readonly kind: 'filter'; readonly condition: string }
  | { readonly kind: 'add'; readonly alias: string; readonly columns: Map<string, string> }
  | { readonly kind: 'attach'; readonly table: string; readonly on: string }
  | { readonly kind: 'wrap'; readonly alias: string; readonly columns: string; readonly clauses: string };

interface Rendered {
  readonly from: string;
  readonly where: readonly string[];
}

function clausesOf({ from, where }: Rendered): string {
  return where.length === 0 ? `FROM ${from}` : `FROM ${from} WHERE ${where.join(' AND ')}`;
}

export function orderBy(order: readonly OrderItem[]): string {
  return order.length === 0 ? '' : `ORDER BY ${order.map(({ name, direction }) => `${name} ${direction}`).join(', ')}`;
}

export class FromClause {
  /** The order that the rows are meant to have. It is applied only where something depends on it. */
  order: readonly OrderItem[] = [];
  /** Nothing may move into the sides of a fenced join. */
  fenced = false;
  /** Set where the rows are likely few and costly, and so worth keeping if they are read twice. */
  reduced = false;
  /** Set where the rows are known to be a handful. */
  few = false;
  /** The items that `expand` has named. */
  readonly expansions: string[] = [];
  private steps: Step[] = [];
  private readonly seals: Step[] = [];
  private readonly names: Set<string>;
  private readonly alias: string;

  constructor(
    private readonly namer: Namer,
    private core: string | Join,
    names: Iterable<string> = [],
  ) {
    this.names = new Set(names);
    this.alias = namer.table();
  }

  /** The rows of `SELECT items clauses`, where `items` maps new names to their expressions. */
  static select(namer: Namer, items: ReadonlyMap<string, string>, clauses: string): FromClause {
    for (const [name, sql] of items) namer.lengths.set(name, namer.lengthOf(sql));
    const list = [...items].map(([name, sql]) => `${sql} AS ${name}`).join(', ') || `1 AS ${namer.column()}`;
    return new FromClause(namer, `(SELECT ${list} ${clauses}) ${namer.table()}`, items.keys());
  }

  get join(): Join | undefined {
    return typeof this.core === 'string' ? undefined : this.core;
  }

  has(name: string): boolean {
    return this.names.has(name) || (this.join !== undefined && (this.join.left.has(name) || this.join.right.has(name)));
  }

  filter(condition: string): void {
    this.steps.push({ kind: 'filter', condition });
  }

  /** Keeps DuckDB from trying later expressions on the rows dropped so far: a fallback would tell what they hold. */
  seal(): void {
    this.hide();
    this.seals.push(...this.steps.slice(-1));
  }

  /** Like `filter`, for a condition that cannot raise. It goes below the seals, where it can skip row groups. */
  filterEarly(condition: string): void {
    const start = this.steps.findLastIndex((step) => step.kind !== 'filter' && !this.seals.includes(step));
    const seal = this.steps.findIndex((step, position) => position > start && this.seals.includes(step));
    this.steps.splice(seal < 0 ? this.steps.length : seal, 0, { kind: 'filter', condition });
  }

  conditions(): readonly string[] {
    return this.steps.flatMap((step) => (step.kind === 'filter' ? [step.condition] : []));
  }

  /** A column in the innermost of the last select lists that has what it reads. It is new unless they hold the same. */
  add(sql: string): string {
    const name = this.namer.column(sql);
    if (this.names.has(name)) return name;
    const length = this.namer.lengthOf(sql);
    if (length > LONGEST_WRITTEN_OUT) {
      // Nothing looks through an unnest.
      this.steps.push({
        kind: 'wrap',
        alias: this.namer.table(),
        columns: `, unnest([${sql}]) AS ${name}`,
        clauses: '',
      });
      this.names.add(name);
      return name;
    }
    this.namer.lengths.set(name, length);
    const reads = namesIn(sql);
    let layer: Map<string, string> | undefined;
    for (const step of this.steps.toReversed()) {
      if (step.kind !== 'add' || reads.some((name) => step.columns.has(name))) break;
      const same = [...step.columns].find(([, known]) => known === sql);
      if (same) return same[0];
      layer = step.columns;
    }
    if (!layer) {
      layer = new Map();
      this.steps.push({ kind: 'add', alias: this.namer.table(), columns: layer });
    }
    layer.set(name, sql);
    this.names.add(name);
    return name;
  }

  /** One more select list, with columns that the namer has just named. Unlike `add`, it never reuses or moves one. */
  addTogether(columns: ReadonlyMap<string, string>): void {
    if (columns.size === 0) return;
    this.steps.push({ kind: 'add', alias: this.namer.table(), columns: new Map(columns) });
    for (const [name, sql] of columns) {
      this.namer.lengths.set(name, this.namer.lengthOf(sql));
      this.names.add(name);
    }
  }

  /** The expression as one of this source's columns. */
  name(sql: string): string {
    return isName(sql) && this.has(sql) ? sql : this.add(sql);
  }

  /** Adds the columns of the one row of `table` that matches, or NULLs. */
  attach(table: FromClause, on: string): void {
    // The table has matches only for rows that pass the filters so far. DuckDB would feel free to join it first,
    // and to apply a filter on an earlier table last.
    const sinceAttached = this.steps.slice(this.steps.findLastIndex(({ kind }) => kind === 'attach'));
    if (sinceAttached[0]?.kind === 'attach' && sinceAttached.some(({ kind }) => kind === 'filter')) {
      this.hide();
    }
    this.steps.push({ kind: 'attach', table: table.table(), on });
    for (const name of table.names) this.names.add(name);
  }

  /** DuckDB's optimiser does not look through an OFFSET. */
  private hide(): void {
    this.steps.push({ kind: 'wrap', alias: this.namer.table(), columns: '', clauses: 'OFFSET 0' });
  }

  /** Repeats each row for the items of its list, and names the item and, if `numbered`, its position. */
  expand(list: string, numbered = false): { readonly item: string; readonly position: string } {
    const items = this.name(list);
    const item = this.namer.column(`item ${this.expansions.length} of ${items}`);
    const position = this.namer.column(`position of ${item}`);
    this.expansions.push(item);
    const number = numbered ? `generate_subscripts(${items}, 1)` : 'NULL';
    const columns = `, unnest(${items}) AS ${item}, ${number} AS ${position}`;
    this.steps.push({ kind: 'wrap', alias: this.namer.table(), columns, clauses: '' });
    this.names.add(item).add(position);
    this.few = false;
    return { item, position };
  }

  /** Keeps some rows by what the others are, with QUALIFY or LIMIT. */
  keep(clauses: string): void {
    this.steps.push({ kind: 'wrap', alias: this.namer.table(), columns: '', clauses });
    this.fenced = true;
    this.reduced = true;
  }

  /** From now on reads a table that holds the same rows and columns. */
  replace(table: string): void {
    for (const name of namesIn(this.clauses())) if (this.has(name)) this.names.add(name);
    this.core = table;
    this.steps = [];
    this.reduced = false;
  }

  /** `FROM … WHERE …` */
  clauses(): string {
    return clausesOf(this.render());
  }

  /** As one item of another FROM clause. */
  table(): string {
    const rendered = this.render();
    const bare = rendered.where.length === 0 && !this.join && this.steps.at(-1)?.kind !== 'attach';
    return bare ? rendered.from : `(SELECT * ${clausesOf(rendered)}) ${this.alias}`;
  }

  private render(): Rendered {
    const core = typeof this.core === 'string' ? { from: this.core, where: [] } : FromClause.renderJoin(this.core);
    return this.steps.reduce(FromClause.renderStep, core);
  }

  private static renderStep(input: Rendered, step: Step): Rendered {
    switch (step.kind) {
      case 'filter':
        return { from: input.from, where: [...input.where, step.condition] };
      case 'attach':
        return { from: `(${input.from} LEFT JOIN ${step.table} ON ${step.on})`, where: input.where };
      case 'add': {
        const columns = [...step.columns].map(([name, sql]) => `${sql} AS ${name}`).join(', ');
        return { from: `(SELECT *, ${columns} ${clausesOf(input)}) ${step.alias}`, where: [] };
      }
      case 'wrap':
        return { from: `(SELECT *${step.columns} ${clausesOf(input)} ${step.clauses}) ${step.alias}`, where: [] };
    }
  }

  /** Inner joins stay one flat FROM and WHERE, which DuckDB is free to reorder. */
  private static renderJoin({ type, left, right, lateral, on }: Join): Rendered {
    const side = (source: FromClause, flat: boolean): Rendered =>
      flat ? source.render() : { from: source.table(), where: [] };
    const [a, b] = [side(left, type !== 'full'), side(right, type === 'inner' && !lateral)];
    const second = lateral ? `LATERAL (SELECT * FROM ${b.from}) ${right.alias}` : b.from;
    const join = type === 'inner' ? `CROSS JOIN ${second}` : `${type} JOIN ${second} ON ${on.join(' AND ') || 'true'}`;
    return { from: `(${a.from} ${join})`, where: [...a.where, ...b.where] };
  }
}
