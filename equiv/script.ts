// Splitting a file of SQL into statements, as psql does.

export interface Token {
  /** In lower case. A string or a quoted name keeps its quotes, so it never equals a keyword. */
  readonly text: string;
  /** Where it starts in its statement. */
  readonly at: number;
  /** How many parentheses are around it. */
  readonly depth: number;
}

export interface ScriptStatement {
  readonly line: number;
  readonly sql: string;
  /** Without comments. */
  readonly tokens: readonly Token[];
}

const LETTER = 'A-Za-z_\\u0080-\\uffff';
const BLANK = /\s+|--[^\r\n]*/y;
const TOKEN = new RegExp(
  [
    // A string that continues on the next line keeps its escapes.
    /[eE]'(?:[^'\\]+|\\[\s\S]|''|'[ \t]*[\r\n]\s*')*'?/.source,
    /'[^']*'?|"[^"]*"?|\\[^\r\n]*/.source,
    `\\$(?:[${LETTER}][${LETTER}\\d]*)?\\$`,
    `[${LETTER}][${LETTER}\\d$]*|[\\s\\S]`,
  ].join('|'),
  'y',
);
const END_OF_COPY_DATA = /^\\\.$/gm;

function endOf(pattern: RegExp, text: string, from: number): number | undefined {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** Comments nest. One that never ends is left for PostgreSQL to report. */
function endOfComment(text: string, from: number): number | undefined {
  if (!text.startsWith('/*', from)) return undefined;
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  let depth = 0;
  for (const mark of text.matchAll(marks)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return mark.index + 2;
  }
  return undefined;
}

function endOfToken(text: string, from: number): number {
  if (text.startsWith('/*', from)) return text.length;
  const end = endOf(TOKEN, text, from) ?? text.length;
  if (text[from] !== '$' || end === from + 1) return end;
  const closing = text.indexOf(text.slice(from, end), end);
  return closing < 0 ? text.length : closing + end - from;
}

/** The statement's tokens with one space between each two, for patterns of keywords. */
export function wordsOf(tokens: readonly Token[]): string {
  return tokens.map(({ text }) => (/^(e?'|"|\$.)/.test(text) ? '?' : text)).join(' ');
}

/** Whether a semicolon here is part of a `BEGIN ATOMIC … END`. */
function isInRoutineBody(tokens: readonly Token[]): boolean {
  const body = tokens.findIndex(({ text }, at) => text === 'atomic' && tokens[at - 1]?.text === 'begin');
  if (tokens[0]?.text !== 'create' || body < 0) return false;
  const count = (word: string): number => tokens.slice(body).filter(({ text }) => text === word).length;
  return count('end') <= count('case');
}

/** A psql command, such as `\timing`, ends the statement before it and is a statement of one token. */
export function splitScript(text: string): ScriptStatement[] {
  const statements: ScriptStatement[] = [];
  let tokens: Token[] = [];
  let [position, start, last, depth, line, counted] = [0, 0, 0, 0, 1, 0];
  const finish = (): void => {
    if (tokens.length === 0) return;
    line += text.slice(counted, start).match(/\r\n?|\n/g)?.length ?? 0;
    statements.push({ line, sql: text.slice(start, last), tokens });
    if (/^\\?copy .*\bfrom stdin\b/.test(wordsOf(tokens))) {
      position = endOf(END_OF_COPY_DATA, text, position) ?? text.length;
    }
    [tokens, depth, counted] = [[], 0, start];
  };

  while (position < text.length) {
    const from = position;
    const skipped = endOf(BLANK, text, from) ?? endOfComment(text, from);
    position = skipped ?? endOfToken(text, from);
    if (skipped !== undefined) continue;

    const token = text.slice(from, position).toLowerCase();
    if (token === ';' && !isInRoutineBody(tokens)) {
      finish();
      continue;
    }
    if (token.startsWith('\\')) finish();
    if (tokens.length === 0) start = from;
    if (token === ')') depth--;
    tokens.push({ text: token, at: from - start, depth });
    last = position;
    if (token === '(') depth++;
    if (token.startsWith('\\')) finish();
  }
  finish();
  return statements;
}
