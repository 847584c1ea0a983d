// Turns a program into the hits of each segment of one leaf.
import { doubleLiteral, duck, joinSql, quote, type Sql } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import type { Bm25 } from './bm25.js';
import { frequencyColumn, lengthColumn } from './common.js';
import type { Corpus, Segment } from './corpus.js';
import { type Hits, intersection, listed, MOST_JOINS, NO_SCORE, summed, union } from './hits.js';
import { type Clause, isLiteral, type Term, termsIn } from './program.js';
import { isAmong } from './tables.js';

/** The hits in each segment, or undefined where no row matches. */
export type HitsBySegment = readonly (Hits | undefined)[];

/** The rows that have all the words, of which the last is the rarest. Gives the positions of each as `p0`, `p1` and so on. */
function havingAll(postings: Sql, words: readonly string[]): Sql {
  const postingsOf = (some: readonly string[]): Sql => duck`(FROM ${postings} WHERE ${isAmong(some)})`;
  const listOf = (text: Sql, index: number): Sql => duck`CAST(string_split(${text}, ' ') AS INTEGER[]) AS p${index}`;
  if (words.length <= MOST_JOINS) {
    const joins = words.slice(1).map((word, index) => duck`JOIN ${postingsOf([word])} w${index + 1} USING (place)`);
    const positions = words.map((_, index) => listOf(duck`w${index}.positions`, index));
    return duck`(SELECT place, w0.address, w0.length, ${joinSql(positions, ',')} FROM ${postingsOf(words.slice(0, 1))} w0 ${joinSql(joins, ' ')})`;
  }
  const positions = words.map((word, index) => listOf(duck`min(positions) FILTER (${isAmong([word])})`, index));
  return duck`(SELECT place, min(address) AS address, min(length) AS length, ${joinSql(positions, ',')}
    FROM ${postingsOf(words)} SEMI JOIN ${postingsOf(words.slice(-1))} USING (place)
    GROUP BY place HAVING count(*) = ${words.length})`;
}

/** Gives `place`, `address`, `length`, and the phrase's `frequency`. `words` are its distinct ones. */
function occurrences(postings: Sql, phrase: readonly string[], words: readonly string[]): Sql {
  const lists = phrase.map((word) => duck`p${words.indexOf(word)}`);
  const [first, later] = [at(lists, 0), lists.slice(1)];
  const follows = later.map((positions, index) => duck`list_contains(${positions}, start + ${index + 1})`);
  const starts = duck`list_filter(${first}, lambda start: ${joinSql(follows, ' AND ')})`;
  return duck`(SELECT place, address, length, len(${starts}) AS frequency FROM ${havingAll(postings, words)})`;
}

interface Weighted {
  readonly phrase: readonly string[];
  readonly weight: number;
}

/** Finds terms in the segments of one field. */
class FieldSearch {
  constructor(
    private readonly corpus: Corpus,
    private readonly bm25: Bm25 | undefined,
  ) {}

  /** The rows that have any of the terms. The corpus has counted the words that they spell out. */
  async anyOf(terms: readonly Term[]): Promise<readonly HitsBySegment[]> {
    const phrases: Weighted[] = [];
    const broad: HitsBySegment[] = [];
    for (const term of terms) {
      const { weight } = term;
      const expansion = await this.corpus.expand(term);
      if (expansion.kind === 'broad') broad.push(await this.asOneWord(weight, expansion.conditions));
      else phrases.push(...expansion.phrases.map((phrase) => ({ phrase, weight })));
    }
    return [this.corpus.segments.map((segment, index) => this.phrasesIn(segment, index, phrases)), ...broad];
  }

  private phrasesIn(segment: Segment, index: number, phrases: readonly Weighted[]): Hits | undefined {
    const most = ({ phrase }: Weighted): number => Math.min(...phrase.map((word) => this.corpus.having(word, index)));
    const hits: Hits[] = [];
    const words: Weighted[] = [];
    for (const each of phrases.filter((one) => most(one) > 0)) {
      const own =
        each.phrase.length > 1 ? this.phrase(segment, each, most(each)) : this.common(segment, each, most(each));
      if (own) hits.push(own);
      else words.push(each);
    }
    if (words.length > 0) hits.push(listed(this.words(segment, words), total(words.map(most))));
    return union(hits);
  }

  private async asOneWord(weight: number, conditions: readonly Sql[]): Promise<HitsBySegment> {
    const { corpus, bm25 } = this;
    const items = 'place, min(address) AS address, sum(frequency) AS frequency, min(length) AS length';
    const merged = corpus.segments.map(
      ({ postings }, index) => duck`(SELECT ${items} FROM ${postings} WHERE ${at(conditions, index)} GROUP BY place)`,
    );
    const counts = bm25 ? await corpus.havingAny(conditions) : conditions.map(() => Infinity);
    const factor = doubleLiteral(bm25?.factor(weight, [total(counts)]) ?? 0);
    return merged.map((rows, index) => listed(this.select(factor, rows), at(counts, index)));
  }

  private factor({ phrase, weight }: Weighted): Sql {
    const having = phrase.map((word) => this.corpus.having(word));
    return doubleLiteral(this.bm25?.factor(weight, having) ?? 0);
  }

  private select(factor: Sql, from: Sql): Sql {
    return duck`SELECT place, address, ${this.bm25?.sql(factor, duck`frequency`, duck`length`) ?? NO_SCORE} AS score FROM ${from}`;
  }

  private phrase({ postings }: Segment, each: Weighted, most: number): Hits {
    const words = [...new Set(each.phrase)].sort((a, b) => this.corpus.having(b) - this.corpus.having(a));
    return listed(
      this.select(this.factor(each), duck`${occurrences(postings, each.phrase, words)} WHERE frequency > 0`),
      most,
    );
  }

  private common({ common }: Segment, each: Weighted, most: number): Hits | undefined {
    const position = common?.words.indexOf(at(each.phrase, 0)) ?? -1;
    if (!common || position < 0) return undefined;
    const frequency = frequencyColumn(common.field, position);
    const score = this.bm25?.sql(this.factor(each), frequency, lengthColumn(common.field)) ?? NO_SCORE;
    return { kind: 'counted', table: common.table, frequency, score, most };
  }

  private words({ postings }: Segment, words: readonly Weighted[]): Sql {
    const where = duck`WHERE ${isAmong(words.flatMap(({ phrase }) => phrase))}`;
    if (words.length === 1) return this.select(this.factor(at(words, 0)), duck`${postings} ${where}`);
    const factors = words.map((each) => duck`(${quote(at(each.phrase, 0))}, ${this.factor(each)})`);
    const from = duck`${postings} JOIN (VALUES ${factors}) factors (word, factor) USING (word)`;
    return summed([this.select(duck`factor`, duck`${from} ${where}`)]);
  }
}

/** Each of `corpora` is one field, and has the same parts in the same order. */
export async function findHits(corpora: readonly Corpus[], root: Clause): Promise<HitsBySegment> {
  const fields: FieldSearch[] = [];
  for (const [field, corpus] of corpora.entries()) {
    const literals = termsIn(root).filter((term) => term.field === field && isLiteral(term));
    await corpus.count(literals.flatMap(({ text }) => text.split(' ')));
    fields.push(new FieldSearch(corpus, await corpus.bm25()));
  }

  const { segments } = at(corpora, 0);
  const inSegment = (all: readonly HitsBySegment[], segment: number): readonly Hits[] =>
    all.flatMap((found) => found[segment] ?? []);
  const findEach = async (clauses: readonly Clause[]): Promise<HitsBySegment[]> => {
    const found: HitsBySegment[] = [];
    for (const clause of clauses) found.push(await find(clause));
    return found;
  };
  const findAny = async (clauses: readonly Clause[]): Promise<HitsBySegment> => {
    const found = await findEach(clauses.filter(({ kind }) => kind !== 'term'));
    const terms = clauses.filter((clause) => clause.kind === 'term');
    for (const [field, search] of fields.entries()) {
      found.push(...(await search.anyOf(terms.filter((term) => term.field === field))));
    }
    return segments.map((_, segment) => union(inSegment(found, segment)));
  };
  const find = async (clause: Clause): Promise<HitsBySegment> => {
    if (clause.kind !== 'all') return findAny(clause.kind === 'term' ? [clause] : clause.wanted);
    const [wanted, unwanted] = [await findEach(clause.wanted), await findEach(clause.unwanted)];
    return segments.map((_, segment) => {
      const here = inSegment(wanted, segment);
      return here.length < wanted.length ? undefined : intersection(here, inSegment(unwanted, segment));
    });
  };
  return find(root);
}
