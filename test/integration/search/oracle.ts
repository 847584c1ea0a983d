// Random search queries, each with its meaning and its BM25 worked out here from the tables' texts.
import type { Random } from '../differential/random.js';
import { WORDS } from './support.js';

export type Scores = Map<number, number>;

export interface Field {
  readonly weight: number;
  readonly texts: readonly { readonly id: number; readonly words: readonly string[] }[];
}

export interface Sample {
  readonly text: string;
  scores(fields: readonly Field[]): Scores;
}

/** The scores for a word, a phrase, or a pattern that counts as one word. */
export function bm25({ texts, weight }: Field, term: string | RegExp): Scores {
  const average = texts.reduce((sum, { words }) => sum + words.length, 0) / texts.length;
  const tests = typeof term === 'string' ? term.split(' ').map((word) => new RegExp(`^${word}$`)) : [term];
  const idf = tests
    .map((each) => texts.filter(({ words }) => words.some((word) => each.test(word))).length)
    .reduce((sum, n) => sum + Math.log(1 + (texts.length - n + 0.5) / (n + 0.5)), 0);
  return new Map(
    texts.flatMap(({ id, words }) => {
      const tf = words.filter((_, at) => tests.every((each, step) => each.test(words[at + step] ?? ''))).length;
      return tf === 0 ? [] : [[id, (weight * idf * tf * 2.2) / (tf + 1.2 * (0.25 + (0.75 * words.length) / average))]];
    }),
  );
}

export function either(...all: Scores[]): Scores {
  const ids = all.flatMap((scores) => [...scores.keys()]);
  return new Map(ids.map((id) => [id, all.reduce((sum, scores) => sum + (scores.get(id) ?? 0), 0)]));
}

export const where = (scores: Scores, keeps: (id: number, score: number) => boolean) =>
  new Map([...scores].filter(([id, score]) => keeps(id, score)));

export const ranked = (scores: Scores) => [...scores].sort((a, b) => b[1] - a[1] || a[0] - b[0]);

export function spelled(words: string): Sample {
  return { text: `"${words}"`, scores: (fields) => either(...fields.map((field) => bm25(field, words))) };
}

export function pattern(text: string, fits: RegExp): Sample {
  const inField = (field: Field) => {
    const words = [...new Set(field.texts.flatMap(({ words }) => words))].filter((word) => fits.test(word));
    return words.length > 512 ? bm25(field, fits) : either(...words.map((word) => bm25(field, word)));
  };
  return { text, scores: (fields) => either(...fields.map(inField)) };
}

const OPERATORS = {
  AND: (a: Scores, b: Scores) => where(either(a, b), (id) => a.has(id) && b.has(id)),
  OR: (a: Scores, b: Scores) => either(a, b),
  NOT: (a: Scores, b: Scores) => where(a, (id) => !b.has(id)),
};

export function combined(operator: keyof typeof OPERATORS, operands: readonly Sample[]): Sample {
  return {
    text: `(${operands.map(({ text }) => text).join(` ${operator} `)})`,
    scores: (fields) => operands.map(({ scores }) => scores(fields)).reduce(OPERATORS[operator]),
  };
}

export function doubled({ text, scores }: Sample): Sample {
  return {
    text: `(${text})^2`,
    scores: (all) => scores(all.map((field) => ({ ...field, weight: 2 * field.weight }))),
  };
}

export function randomSample(random: Random, depth = 0): Sample {
  const word = () => random.pick([...WORDS, ...WORDS.slice(0, 2)]);
  const number = random.pick([13, 21, 100, 204]);
  const terms = [
    () => spelled(word()),
    () => spelled(word()),
    () => spelled(`u${number}`),
    () => spelled(`${word()} ${word()}`),
    (start = word().slice(0, 2)) => pattern(`${start}*`, new RegExp(`^${start}`)),
    () => pattern(`u${number}?`, new RegExp(`^u${number}.$`)),
    (end = word().slice(1)) => pattern(`/.${end}s?/`, new RegExp(`^.${end}s?$`)),
    () => pattern('u1*', /^u1/),
  ];
  const pair = (operator: keyof typeof OPERATORS) => () =>
    combined(operator, [randomSample(random, depth + 1), randomSample(random, depth + 1)]);
  const groups = [pair('AND'), pair('OR'), pair('NOT'), () => doubled(randomSample(random, depth + 1))];
  return random.pick(depth === 0 ? groups : depth === 1 ? [...terms, ...groups, ...groups] : terms)();
}
