// Recognises the regular expressions for which PostgreSQL and RE2 also agree on what each part of the pattern matches.
//
// PostgreSQL prefers the longest match for the whole and then for each part, and RE2 takes as much as it can for each
// piece in turn. Take a sequence of greedy pieces that each repeat one class of characters. Of two ways to match it, the
// later of their ends for each piece is a third way. So one way ends every piece last, and both engines choose that one.
// The same holds with an optional group of fixed length, if every way to match reaches that group at the same place.
import { isPortable, tokensOf } from './regex.js';

/** One class of characters and how often it may repeat, or an optional group, which has no `characters`. */
interface Piece {
  readonly characters?: RegExp;
  readonly least: number;
  readonly isFixed: boolean;
}

export interface ReplaceablePattern {
  readonly groups: number;
  readonly matchesEmpty: boolean;
  /** Whether a match may leave one of the groups out. */
  readonly hasOptionalGroup: boolean;
}

/** With one character for all those outside ASCII, which a pattern of ASCII does not tell apart. */
const CHARACTERS: readonly string[] = [...Array.from({ length: 128 }, (_, code) => String.fromCharCode(code)), 'é'];
const REPEATED = /^(\\.|\[.*\]|.)(?:([*+?])|\{(\d+)(,\d*)?\})?$/s;

/** Undefined for a lazy quantifier. */
function pieceOf(token: string): Piece | undefined {
  const [, atom, sign, least = '1', most] = REPEATED.exec(token) ?? [];
  if (atom === undefined) return undefined;
  return {
    characters: new RegExp(atom, 's'),
    least: sign === '*' || sign === '?' ? 0 : Number(least),
    isFixed: sign === undefined && most === undefined,
  };
}

/** Whether each piece can end at only one place, because what must follow it is nothing that it could take itself. */
function isUnambiguous(pieces: readonly Piece[]): boolean {
  return pieces.every(({ characters: own, isFixed }, index) => {
    const { characters: next, least = 0 } = pieces[index + 1] ?? {};
    return isFixed || (own && next && least > 0 && !CHARACTERS.some((each) => own.test(each) && next.test(each)));
  });
}

/** Undefined unless both engines find the same matches and groups. Classes such as `\w` agree only on printable ASCII. */
export function replaceablePattern(pattern: string): ReplaceablePattern | undefined {
  if (!/^\p{ASCII}*$/u.test(pattern) || !isPortable(pattern)) return undefined;
  const tokens = tokensOf(pattern);
  const inner = tokens.slice(tokens[0] === '^' ? 1 : 0, tokens.at(-1) === '$' ? -1 : undefined);
  const pieces: Piece[] = [];
  /** For each group that is open, how many pieces and how many tokens came before it. */
  const open: (readonly [pieces: number, tokens: number])[] = [];
  let hasOptionalGroup = false;
  for (const [position, token] of inner.entries()) {
    if (token.startsWith('(')) open.push([pieces.length, position]);
    else if (token === ')') open.pop();
    else if (token === ')?') {
      const [start = 0, opening] = open.pop() ?? [];
      const group = pieces.splice(start);
      hasOptionalGroup ||= inner.slice(opening, position).includes('(');
      if (!group.some(({ least }) => least > 0) || !group.every(({ isFixed }) => isFixed) || !isUnambiguous(pieces))
        return undefined;
      pieces.push({ least: 0, isFixed: false });
    } else {
      const piece = /^[|^$)]/.test(token) ? undefined : pieceOf(token);
      if (!piece) return undefined;
      pieces.push(piece);
    }
  }
  return {
    groups: inner.filter((token) => token === '(').length,
    matchesEmpty: pieces.every(({ least }) => least === 0),
    hasOptionalGroup,
  };
}

/** PostgreSQL's replacement text as RE2 spells it. Undefined if it has an escape that RE2 would refuse. */
export function replacementFor({ groups }: ReplaceablePattern, replacement: string): string | undefined {
  let isPlain = true;
  const written = replacement.replace(/\\(.?)/gs, (whole, escaped: string) => {
    isPlain &&= escaped === '&' || escaped === '\\' || (/[1-9]/.test(escaped) && Number(escaped) <= groups);
    return escaped === '&' ? '\\0' : whole;
  });
  return isPlain ? written : undefined;
}
