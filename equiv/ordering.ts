// What a query's text says about the order of its rows, and where it leaves PostgreSQL a choice.
import { type ScriptStatement, type Token, wordsOf } from './script.js';

const LIMITS = new Set(['limit', 'offset', 'fetch']);

/** The tokens of the outermost query, which may stand in parentheses, and where it ends. */
function outermost({ sql, tokens }: ScriptStatement): { readonly own: readonly Token[]; readonly end: number } {
  const depth = Math.min(...new Set(tokens.filter(({ text }) => text !== '(' && text !== ')').map((t) => t.depth)));
  const own = tokens.filter((token, at) => token.depth === depth && !['.', 'as'].includes(tokens[at - 1]?.text ?? ''));
  return { own, end: (depth > 0 ? tokens.at(-depth)?.at : undefined) ?? sql.length };
}

export function isOrdered(statement: ScriptStatement): boolean {
  return /\border by\b/.test(wordsOf(outermost(statement).own));
}

/** The query with every column added to its ORDER BY, so that only equal rows tie. */
export function withTiesBroken(statement: ScriptStatement, columns: number, direction: 'ASC' | 'DESC'): string {
  const { own, end } = outermost(statement);
  const at = own.find(({ text }) => LIMITS.has(text))?.at ?? end;
  const keys = Array.from({ length: columns }, (_, index) => `${index + 1} ${direction}`).join(', ');
  return `${statement.sql.slice(0, at)}${isOrdered(statement) ? ',' : ' ORDER BY'} ${keys} ${statement.sql.slice(at)}`;
}

const CHOICES: readonly (readonly [RegExp, string])[] = [
  [/\b(limit|offset|fetch)\b/, 'LIMIT or OFFSET may keep different rows, unless its ORDER BY ends in a unique key'],
  [/\bdistinct on\b/, 'DISTINCT ON may keep different rows, unless its ORDER BY ends in a unique key'],
  [
    /\b(string|array|jsonb?|jsonb?_object)_agg \(/,
    'an aggregate may collect values in a different order, unless it has an ORDER BY that ends in a unique key',
  ],
  [
    /\b(row_number|ntile|lag|lead|(first|last|nth)_value) \(|\bover\b.*\brows\b/,
    'a window may put tied rows in a different order, unless its ORDER BY ends in a unique key',
  ],
];

/** The constructs in the query that can have more than one right answer. */
export function choicesIn({ tokens }: ScriptStatement): string[] {
  const words = wordsOf(tokens);
  return CHOICES.filter(([pattern]) => pattern.test(words)).map(([, sentence]) => sentence);
}
