// The text that declares a sidecar: a select list over the table, and perhaps `FROM` functions that unnest its columns.
// The parser only splits it. What the items mean is for PostgreSQL to say, which gets their original text.
import { parse, type Statement } from 'pgsql-ast-parser';

export interface Declaration {
  /** The flag of `sift add` that gave it. */
  readonly option: 'rollup' | 'paths' | 'hll';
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
