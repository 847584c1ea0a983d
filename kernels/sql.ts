// DuckDB SQL as an immutable value, which knows what it reads and what it can do, so that nobody searches its text.
//
//   const total = duck`(${price} * ${quantity})`;
//   total.columns    // the generated columns that `price` and `quantity` read
//   total.mayRaise   // whether either of them holds a `raiseIf`
//
// This is the only place where a user's text enters DuckDB SQL: through `quote`, `bound` or `identifier`. The type
// checker refuses a plain string in a `duck` template, and SQL that is used as a string throws.

/** Something that a piece of SQL names, and that its users need to find or to replace. */
export type Reference =
  /** A column that the translator has generated. */
  | { readonly kind: 'column'; readonly name: string }
  /** A table of an attached file. */
  | { readonly kind: 'table'; readonly catalog: string; readonly name: string }
  /** A value that can be sent apart from the statement, as a parameter. */
  | { readonly kind: 'value'; readonly value: string };

type Piece = string | Sql;

// Traits, as bits. The first three pass from each piece to all SQL that holds it.
const MAY_RAISE = 1;
const HAS_SUBQUERY = 2;
const HAS_REFERENCES = 4;
const IS_NAME = 8;

class Sql {
  constructor(
    /** With each bound value written out, so it runs as it is, and equal texts give equal results. */
    readonly text: string,
    /** The length of the text with each quoted string counted as one character: how much DuckDB has to plan. */
    readonly size: number = text.length,
    private readonly traits = 0,
    private readonly reference?: Reference,
    /** What it was put together from. They are kept only if there is a reference among them. */
    private readonly pieces?: readonly Piece[],
    /** The type that it is cast to, if it is a cast. */
    readonly castTo?: DuckType,
  ) {}

  /** `quoted` is how many characters of the plain strings lie inside quotes, and so do not count towards `size`. */
  static concat(pieces: readonly Piece[], quoted = 0, castTo?: DuckType): Sql {
    let text = '';
    let size = -quoted;
    let traits = 0;
    for (const piece of pieces) {
      if (typeof piece === 'string') {
        text += piece;
        size += piece.length;
      } else {
        text += piece.text;
        size += piece.size;
        traits |= piece.traits;
      }
    }
    return new Sql(text, size, traits & ~IS_NAME, undefined, traits & HAS_REFERENCES ? pieces : undefined, castTo);
  }

  /** Whether it holds a check made by `raiseIf`. DuckDB's own functions can raise too, as on an overflow. */
  get mayRaise(): boolean {
    return (this.traits & MAY_RAISE) !== 0;
  }

  /** Whether it holds an expression made by `subquery`. */
  get hasSubquery(): boolean {
    return (this.traits & HAS_SUBQUERY) !== 0;
  }

  /** Whether it is nothing but the name of a column, a table or a variable. */
  get isName(): boolean {
    return (this.traits & IS_NAME) !== 0;
  }

  get isEmpty(): boolean {
    return this.text === '';
  }

  /** Whether it is nothing but a generated column. Its text is then the column's name. */
  get isColumn(): boolean {
    return this.reference?.kind === 'column';
  }

  /** One for each mention, in no particular order. */
  get references(): readonly Reference[] {
    if (!this.pieces) return this.reference ? [this.reference] : [];
    const found: Reference[] = [];
    // A long CASE nests its guards too deeply for recursion.
    const pending = [this.pieces];
    for (let pieces = pending.pop(); pieces; pieces = pending.pop()) {
      for (const piece of pieces) {
        if (typeof piece === 'string') continue;
        if (piece.reference) found.push(piece.reference);
        else if (piece.pieces) pending.push(piece.pieces);
      }
    }
    return found;
  }

  /** The names of the generated columns that it reads or defines, one for each mention. */
  get columns(): readonly string[] {
    const names: string[] = [];
    for (const reference of this.references) if (reference.kind === 'column') names.push(reference.name);
    return names;
  }

  /** Use this in place of `===`, which compares objects. */
  equals(other: Sql | undefined): boolean {
    return this.text === other?.text;
  }

  /** The text with some references written differently. `replace` meets them in order, and gives undefined to keep one. */
  render(replace: (reference: Reference) => Sql | undefined): string {
    if (this.reference) return (replace(this.reference) ?? this).text;
    if (!this.pieces) return this.text;
    return this.pieces.reduce<string>(
      (text, each) => text + (typeof each === 'string' ? each : each.render(replace)),
      '',
    );
  }

  /**
   * The text with `$1`, `$2` and so on in place of the bound values, and those values. Each is cast to VARCHAR, since
   * DuckDB would otherwise expect the type that it is cast to next, and plan again for a value of any other.
   */
  parameterised(): { readonly text: string; readonly values: string[] } {
    const values: string[] = [];
    const text = this.render((each) =>
      each.kind === 'value' ? duck`$${values.push(each.value)}::VARCHAR` : undefined,
    );
    return { text, values };
  }

  /** Recipes are stored as JSON, and logs are written in it. `storedSql` reads it back. */
  toJSON(): string {
    return this.text;
  }

  [Symbol.toPrimitive](): never {
    throw new TypeError('SQL was used as a string; compose it with duck`…` or joinSql, or ask for its text');
  }
}

export type { Sql };

export const EMPTY: Sql = new Sql('');

/** A string whose value the type checker knows, such as `'min' | 'max'`. It is the program's own, and never a user's. */
type Literal<T> = T extends string ? (Record<never, never> extends Record<T, unknown> ? never : T) : T;

/** What a template takes. An array is written with commas between its items. */
type Part = Sql | readonly Sql[] | string | number | bigint | boolean;

/** For each template of the program, how many of its characters lie inside quotes. */
const QUOTED_LENGTHS: WeakMap<TemplateStringsArray, number> = new WeakMap();

function quotedLength(template: TemplateStringsArray): number {
  let length = QUOTED_LENGTHS.get(template);
  if (length !== undefined) return length;
  length = 0;
  for (const stretches of template.map((text) => text.split("'"))) {
    if (stretches.length % 2 === 0)
      throw new TypeError('a template has a part inside quotes; use quote() for the whole');
    for (const [index, stretch] of stretches.entries()) if (index % 2 === 1) length += stretch.length + 1;
  }
  QUOTED_LENGTHS.set(template, length);
  return length;
}

/** Tags a template of DuckDB SQL. Its parts are other SQL, lists of it, numbers, booleans and string literals. */
export function duck<const T extends readonly Part[]>(
  template: TemplateStringsArray,
  ...parts: T & { readonly [K in keyof T]: Literal<T[K]> }
): Sql {
  const pieces = new Array<Piece>(2 * parts.length + 1);
  pieces[0] = template[0] ?? '';
  for (let index = 0; index < parts.length; index++) {
    const part: Part | undefined = parts[index];
    pieces[2 * index + 1] = part instanceof Sql ? part : typeof part === 'object' ? joinSql(part) : String(part);
    pieces[2 * index + 2] = template[index + 1] ?? '';
  }
  return Sql.concat(pieces, quotedLength(template));
}

/** The items with a separator between them. No items give empty SQL. */
export function joinSql<const S extends Sql | string = ', '>(items: readonly Sql[], separator?: S & Literal<S>): Sql {
  if (items.length <= 1) return items[0] ?? EMPTY;
  const pieces: Piece[] = [];
  for (const item of items) pieces.push(item, separator ?? ', ');
  pieces.pop();
  return Sql.concat(pieces);
}

/** The items without those whose text repeats an earlier one's. */
export function distinctSql(items: readonly Sql[]): readonly Sql[] {
  return [...new Map(items.map((item) => [item.text, item])).values()];
}

function literalOf(text: string, reference?: Reference): Sql {
  const escaped = text.replaceAll("'", "''");
  return new Sql(`'${escaped}'`, 1 + escaped.length - text.length, reference ? HAS_REFERENCES : 0, reference);
}

/** Any text as a string literal. */
export function quote(text: string): Sql {
  return literalOf(text);
}

/**
 * Like `quote`, for a text that differs from run to run and has no bearing on the plan. A statement that is prepared
 * takes it as a parameter, so that DuckDB need not parse it, and the plan can serve the next run too.
 */
export function bound(value: string): Sql {
  return literalOf(value, { kind: 'value', value });
}

/** A finite number as a DOUBLE. DuckDB reads a number that has no exponent as an integer or a DECIMAL. */
export function doubleLiteral(value: number): Sql {
  return new Sql(value.toExponential());
}

/** A user's name in double quotes. Only views that people read need one; queries use generated names. */
export function identifier(name: string): Sql {
  return new Sql(`"${name.replaceAll('"', '""')}"`);
}

const PLAIN_NAME = /^[a-z_][\w.]*$/i;

function named(text: string, reference?: Reference): Sql {
  if (!PLAIN_NAME.test(text)) throw new TypeError('a generated name holds more than letters, digits and dots');
  return new Sql(text, text.length, IS_NAME | (reference ? HAS_REFERENCES : 0), reference);
}

/** The name of a function, table, stored column or variable that the program has chosen. Throws for any other text. */
export function sqlName(name: string): Sql {
  return named(name);
}

/** A generated column, which is among the `columns` of all SQL that it becomes part of. */
export function columnRef(name: string): Sql {
  return named(name, { kind: 'column', name });
}

/** A table of the file that is attached as `catalog`. */
export function tableIn(catalog: string, name: string): Sql {
  return named(`${catalog}.${name}`, { kind: 'table', catalog, name });
}

/** SQL that sift wrote earlier and kept in a file. Only its text was kept, so it is taken to do anything that SQL can. */
export function storedSql(text: string): Sql {
  return new Sql(text, text.length, MAY_RAISE | HAS_SUBQUERY);
}

const OPEN_SUBQUERY: Sql = new Sql('(', 1, HAS_SUBQUERY);

/** A SELECT in parentheses, as part of an expression. DuckDB allows no such expression inside a lambda. */
export function subquery(select: Sql): Sql {
  return Sql.concat([OPEN_SUBQUERY, select, ')']);
}

type ScalarType =
  | ('BOOLEAN' | 'SMALLINT' | 'INTEGER' | 'BIGINT' | 'HUGEINT' | 'FLOAT' | 'DOUBLE' | `DECIMAL(${number},${number})`)
  | ('VARCHAR' | 'JSON' | 'BIT' | 'UUID' | 'DATE' | 'TIME' | 'TIMESTAMP');

/** The DuckDB types that hold values. */
export type DuckType = ScalarType | `${ScalarType}[]`;

export function cast(sql: Sql, type: DuckType): Sql {
  return Sql.concat(['CAST(', sql, ' AS ', type, ')'], 0, type);
}

// This is a cast that fails. DuckDB treats its own error() as volatile, and will not move or share what contains it.
const RAISE: Sql = duck`'inexact'::BOOLEAN${new Sql('', 0, MAY_RAISE)}`;

/** `sql`, but the statement fails at a row where `failure` is true. */
export function raiseIf(failure: Sql, sql: Sql): Sql {
  return duck`CASE WHEN (CASE WHEN ${failure} THEN ${RAISE} END) THEN NULL ELSE ${sql} END`;
}

/** A CASE. `results` has one more item than `conditions`, for when none of those is true. */
export function caseOf(conditions: readonly Sql[], results: readonly Sql[]): Sql {
  const branches = results.map((result, index) => {
    const when = conditions[index];
    return when ? duck`WHEN ${when} THEN ${result}` : duck`ELSE ${result}`;
  });
  return duck`CASE ${joinSql(branches, ' ')} END`;
}

/**
 * `greatest` or `least` of the operands, with each named once. When DuckDB 2.0 copies a plan, it takes a column that is
 * repeated here for a repeated named argument, and fails.
 */
export function extremeOf(name: 'greatest' | 'least', operands: readonly Sql[]): Sql {
  return duck`${name}(${distinctSql(operands)})`;
}
