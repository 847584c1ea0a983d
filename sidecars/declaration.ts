// The text that declares a sidecar: a select list over the table, and perhaps `FROM` functions that unnest its columns.
// The parser only splits it. What the items mean is for PostgreSQL to say, which gets their original text.
import { parse, type Statement } from 'pgsql-ast-parser';
import type { NamedColumn } from '../mirror/leaf.js';
import type { Query } from '../protocol/tree.js';
import type { DeclaredQuery } from './declared.js';
import type { RecipeShape } from './factor.js';
import type { Recipe } from './recipe.js';

export interface Declaration {
  /** The flag of `sift add` that gave it. */
  readonly option: string;
  readonly text: string;
}

/** A part of a declaration's text. */
export interface Span {
  readonly text: string;
  readonly start: number;
}

export interface SelectList {
  readonly items: readonly Span[];
  readonly from: Span | undefined;
}

/** SQL made of sift's own strings and of the user's spans, so that an error can be traced to a place in the user's text. */
export type SqlPieces = readonly (string | Span)[];

/** What a form has at hand to turn one declaration into a recipe. */
export interface BindContext {
  readonly items: readonly Span[];
  /** The items with commas between them. */
  readonly list: SqlPieces;
  /** The positions, from 1, of the items that hold no aggregate. */
  readonly keyPositions: readonly number[];
  /** The mirrored columns, each with the SQL that names it. There are none while a declaration is only being checked. */
  readonly columns: readonly (NamedColumn & { readonly sql: string })[];
  /** Has PostgreSQL analyse `SELECT list FROM table`, followed by `after`. Throws BadDeclaration. */
  analyse(list: SqlPieces, after?: string): Promise<DeclaredQuery>;
  /** The recipe of the sidecar that would answer the query. Throws Decline if there is none. */
  recipeOf(shape: RecipeShape, query: DeclaredQuery): Promise<Recipe>;
}

/** An option of a kind whose values are declarations. */
export interface DeclarationForm<Options = object> {
  /** The flag of `sift add`, without its dashes. It is stored as the `option` of each declaration. */
  readonly flag: string;
  /** Follows "For example:" in the message that refuses a declaration. */
  readonly example: string;
  textsIn(options: Options): readonly string[] | undefined;
  /** Throws BadDeclaration for a list that is wrong whatever its items mean. */
  checkList?(list: SelectList): void;
  /** What is wrong with one item, if anything. `query` selects that item alone. */
  itemFault(query: Query): string | undefined;
  /** Throws BadDeclaration or Decline. */
  bind(context: BindContext): Promise<Recipe>;
}

export class BadDeclaration extends Error {
  /** `position` is an index into the declaration's text. */
  constructor(
    message: string,
    readonly position: number,
  ) {
    super(message);
  }
}

const SELECT = 'SELECT ';

function syntaxError(list: string, error: unknown): BadDeclaration {
  const [, line, column] = /at line (\d+) col (\d+)/.exec(error instanceof Error ? error.message : '') ?? [];
  if (!line) return new BadDeclaration('syntax error at the end', list.length);
  const earlierLines = (SELECT + list).split('\n').slice(0, Number(line) - 1);
  const offset = earlierLines.reduce((sum, { length }) => sum + length + 1, Number(column) - 1);
  return new BadDeclaration('syntax error', Math.max(offset - SELECT.length, 0));
}

function spanOf(text: string, start: number, end: number): Span {
  const piece = text.slice(start, end);
  return { text: piece.trim(), start: start + piece.length - piece.trimStart().length };
}

function itemsOf(list: string): readonly Span[] | BadDeclaration {
  let statements: Statement[];
  try {
    statements = parse(SELECT + list, { locationTracking: true });
  } catch (error) {
    return syntaxError(list, error);
  }
  const [select] = statements;
  const columns = (select?.type === 'select' && select.columns) || [];
  const ends = columns.map((column) => (column._location?.end ?? 0) - SELECT.length);
  const clauses = Object.entries(select ?? {}).filter(
    ([key, value]) => value && !/^(type|columns|_location)$/.test(key),
  );
  if (columns.length === 0 || statements.length > 1 || clauses.length > 0) {
    return new BadDeclaration('expected only expressions, with commas between them', ends.at(-1) ?? 0);
  }
  const commas = ends.slice(0, -1).map((end) => list.indexOf(',', end));
  return [-1, ...commas].map((comma, index) => spanOf(list, comma + 1, commas[index] ?? list.length));
}

/** Throws BadDeclaration. */
export function splitDeclaration(text: string): SelectList {
  // The word also occurs inside items, as in extract(year FROM day), but then what comes before it is no list.
  for (const { index, 0: word } of text.matchAll(/\bfrom\b/gi)) {
    const items = itemsOf(text.slice(0, index));
    if (!(items instanceof BadDeclaration)) return { items, from: spanOf(text, index + word.length, text.length) };
  }
  const items = itemsOf(text);
  if (items instanceof BadDeclaration) throw items;
  return { items, from: undefined };
}

/** As it would be typed. */
export function describeDeclaration({ option, text }: Declaration): string {
  return `--${option} "${text.replace(/\s+/g, ' ')}"`;
}
