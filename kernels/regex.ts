// Recognises the regular expressions that match the same texts in PostgreSQL and in RE2, which DuckDB uses. The engines
// can still disagree on which part of a text matches, which is the concern of regex-replace.ts.

const LONGEST_PATTERN = 1000;
const LARGEST_BOUND = 255;

const ESCAPE = String.raw`\\[ -/:-@\[-^\x60{-~]|\\[dswnt]`;
const MEMBER = String.raw`[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|${ESCAPE}|[^\\\[\]\-]`;
const ATOM = String.raw`${ESCAPE}|\\[DSW]|\[\^?(?!\^)(?:${MEMBER})+-?\]|[^\\\[\](){}*+?|^$]`;
const QUANTIFIER = String.raw`(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??`;
const TOKEN: RegExp = new RegExp(String.raw`(?:${ATOM}|\))(?:${QUANTIFIER})?|\((?:\?:)?|[|^$]`, 'guy');

/** Whether the token's character ranges and repeat counts run upwards and stay within PostgreSQL's limit. */
function isAscending(token: string): boolean {
  const ranges = token.startsWith('[') ? [...token.matchAll(/(\w)-(\w)/g)] : [];
  const [, least = '0', most] = /\{(\d+),?(\d+)?\}\??$/.exec(token) ?? [];
  const bounds = Number(least) <= Number(most ?? least) && Number(most ?? least) <= LARGEST_BOUND;
  return bounds && ranges.every(([, from = '', to = '']) => from <= to);
}

/** Each is an atom or a closing parenthesis with its quantifier, an opening one, `|`, `^` or `$`. They stop at anything else. */
export function tokensOf(pattern: string): readonly string[] {
  return pattern.match(TOKEN) ?? [];
}

/**
 * Whether the pattern is valid and means the same to both engines. Classes such as `\w` agree only on printable ASCII.
 */
export function isPortable(pattern: string): boolean {
  if (pattern.length > LONGEST_PATTERN) return false;
  const tokens = tokensOf(pattern);
  let depth = 0;
  for (const token of tokens) {
    depth += Number(token.startsWith('(')) - Number(token.startsWith(')'));
    if (depth < 0 || !isAscending(token)) return false;
  }
  return depth === 0 && tokens.join('') === pattern;
}

/** Whether the pattern has `\d`, `\s`, `\w` or a negation of one. */
export function usesClasses(pattern: string): boolean {
  return /\\[dsw]/i.test(pattern);
}
