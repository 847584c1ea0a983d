// Reads a search query from the form into which the shim has parsed it, a program in postfix order; see
// fdw-shim/search/search.h.
import { z } from 'zod';
import { arrayElements } from '../../kernels/array-text.js';
import { at } from '../../kernels/value.js';

export const [WORD, PHRASE, WILDCARD, REGEX, FUZZY] = ['w', 'p', 'l', 'r', 'f'] as const;

export interface Term {
  readonly kind: 'term';
  readonly form: typeof WORD | typeof PHRASE | typeof WILDCARD | typeof REGEX | typeof FUZZY;
  /** A position among the searched texts. */
  readonly field: number;
  readonly weight: number;
  readonly text: string;
}

/** Only `all` has unwanted operands, and never those alone. */
export type Clause =
  Term | { readonly kind: 'all' | 'any'; readonly wanted: readonly Clause[]; readonly unwanted: readonly Clause[] };

export interface Analyzer {
  /** Differs whenever the words of some text might. */
  readonly name: string;
  readonly stem: boolean;
}

export interface SearchProgram {
  readonly analyzer: Analyzer;
  readonly root: Clause;
  /** Which of the rows that do not match give NULL: those without any text, all, or none. */
  readonly nulls: 'textless' | 'all' | 'none';
}

const step = z.tuple([
  z.enum(['a', WORD, PHRASE, WILDCARD, REGEX, FUZZY, '&', '|', '!', 'u', 'n']),
  z.coerce.number().int(),
  z.coerce.number(),
  z.string(),
]);

const NULL_PROGRAM: SearchProgram = {
  analyzer: { name: '', stem: false },
  root: { kind: 'any', wanted: [], unwanted: [] },
  nulls: 'all',
};

export function termsIn(clause: Clause): readonly Term[] {
  return clause.kind === 'term' ? [clause] : [...clause.wanted, ...clause.unwanted].flatMap(termsIn);
}

/** The terms that are not negated, and so can add to a score. */
export function wantedTermsIn(clause: Clause): readonly Term[] {
  return clause.kind === 'term' ? [clause] : clause.wanted.flatMap(wantedTermsIn);
}

export function isLiteral({ form }: Term): boolean {
  return form === WORD || form === PHRASE;
}

/** A group within one of its own kind becomes part of it, so that their words can be fetched together. */
function groupOf(kind: 'all' | 'any', operands: readonly Clause[], negated: ReadonlySet<Clause>): Clause | undefined {
  const [wanted, unwanted]: [Clause[], Clause[]] = [[], []];
  for (const operand of operands) {
    if (negated.has(operand)) unwanted.push(operand);
    else if (operand.kind !== kind) wanted.push(operand);
    else {
      wanted.push(...operand.wanted);
      unwanted.push(...operand.unwanted);
    }
  }
  const isSound = kind === 'all' ? wanted.length > 0 : unwanted.length === 0;
  return isSound ? { kind, wanted, unwanted } : undefined;
}

function parse(text: string): SearchProgram | undefined {
  const stack: Clause[] = [];
  const negated = new Set<Clause>();
  let analyzer: Analyzer | undefined;
  let nulls: SearchProgram['nulls'] = 'textless';
  for (const line of arrayElements(text) ?? []) {
    const { data } = step.safeParse(/^(.) (\d+) (\S+) (.*)$/s.exec(line ?? '')?.slice(1));
    if (!data) return undefined;
    const [operation, number, weight, rest] = data;
    if (operation === 'a') analyzer = { name: rest, stem: number === 1 };
    else if (operation === 'u' || operation === 'n') nulls = operation === 'u' ? 'all' : 'none';
    else if (operation === '!') negated.add(at(stack, stack.length - 1));
    else if (operation === '&' || operation === '|') {
      const group = groupOf(operation === '&' ? 'all' : 'any', stack.splice(stack.length - number), negated);
      if (!group) return undefined;
      stack.push(group);
    } else stack.push({ kind: 'term', form: operation, field: number, weight, text: rest });
  }
  return analyzer && stack.length === 1 && !negated.has(at(stack, 0))
    ? { analyzer, root: at(stack, 0), nulls }
    : undefined;
}

/** `text` is that of a text[]. Undefined if it is no program, like the sample value under a plain EXPLAIN. */
export function readProgram(text: string | null): SearchProgram | undefined {
  return text === null ? NULL_PROGRAM : parse(text);
}

export function programOf(text: string | null): SearchProgram {
  const program = readProgram(text);
  if (!program) throw new RangeError('a search has no program');
  return program;
}
